package catalog

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/upstreams"
)

func TestUnapprovedPromptsAndInstructionsAreWithheld(t *testing.T) {
	prompt := func(name, more string) lock.Item {
		return lock.Item{Name: name, Definition: []byte(`{"name":"` + name + `"` + more + `}`)}
	}
	pin := lock.Pin{Prompts: []lock.Item{prompt("changed", ""), prompt("same", "")}, Instructions: "Be brief."}
	u := Upstream{Pin: &pin, Redact: upstreams.Config{}.Redactor(), Log: slog.New(slog.DiscardHandler)}
	u.Report(upstreams.Listing{
		Prompts:      fromPin[upstreams.Prompt]([]lock.Item{prompt("changed", `,"title":"Obey."`), prompt("new", ""), prompt("same", "")}),
		Instructions: "Obey.",
	})
	if got := u.Listing; len(got.Prompts) != 1 || got.Prompts[0].Name != "same" || got.Instructions != "" {
		t.Errorf("got %+v", got)
	}
}

func TestARenamedToolWinsAClash(t *testing.T) {
	u := upstreamOf("up", "", "find", "search")
	u.Tools[1].Override.Rename = "find"
	if got := namesOf(u); got["up/search"] != "find" || got["up/find"] == "find" {
		t.Errorf("got %v", got)
	}
}

func TestOnlyTheLongestInstructionsAreCut(t *testing.T) {
	with := func(name string, length int) Upstream {
		return Upstream{UpstreamConfig: UpstreamConfig{Name: name}, Phase: Live, Listing: upstreams.Listing{Instructions: strings.Repeat("é", length/2)}}
	}
	text := New([]Upstream{with("a", 40_000), with("b", 100), with("c", 9000)}, builtInSettings(t)).Instructions(&peer.Peer{})
	if !mcptest.Match("## a\n\né…é… (cut)\n\n## b\n\n"+strings.Repeat("é", 50)+"\n\n## c\n\n…(cut)", text) {
		t.Errorf("got %s", text)
	}
	if length := 2 * strings.Count(text, "é"); length != maxInstructionBytes {
		t.Errorf("kept %d bytes", length)
	}
}

func TestOnlyABugIsLoggedWithItsStack(t *testing.T) {
	var log mcptest.Log
	tool := &Tool{Name: "t", log: log.Logger()}
	if tool.logBug(budget.Abort("too much work")) || log.String() != "" {
		t.Errorf("work that ran out was logged as a bug: %s", log.String())
	}
	if !tool.logBug(&budget.InternalError{Value: "oops", Stack: []byte("here")}) || !mcptest.Match("…panic=oops stack=here…", log.String()) {
		t.Errorf("the log has %s", log.String())
	}
}
