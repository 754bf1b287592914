package catalog

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mcpgate/mcpgate/gateway/internal/models"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/upstreams"
)

func builtInSettings(t *testing.T, rows ...models.Row) Settings {
	table, err := models.NewTable(models.Config{Rows: rows})
	if err != nil {
		t.Fatal(err)
	}
	return Settings{Models: table}
}

// instructionsFor returns what a client gets, and its length in JavaScript.
func instructionsFor(client string, settings Settings, texts ...string) (string, int) {
	all := make([]Upstream, len(texts))
	for i, text := range texts {
		name := fmt.Sprint("u", i)
		all[i] = Upstream{UpstreamConfig: UpstreamConfig{Name: name, Prefix: name + "__"}, Phase: Live, Listing: upstreams.Listing{Instructions: text}}
	}
	merged := New(all, settings).Instructions(&peer.Peer{Caller: peer.Caller{Client: client}})
	return merged, len(utf16.Encode([]rune(merged)))
}

func TestUpstreamsShareAClientsLimit(t *testing.T) {
	text, length := instructionsFor("claude-code", builtInSettings(t), strings.Repeat("😀", 3000), strings.Repeat("é", 9000), "Be brief.")
	if length > 4096 || length < 4090 || !mcptest.Match("## u0 …😀… (cut)\n\n## u1 …é… (cut)\n\n## u2 …\n\nBe brief.", text) {
		t.Errorf("got %d characters: %s", length, text)
	}
	if first, second := 2*strings.Count(text, "😀"), strings.Count(text, "é"); first > second || first < second-1 {
		t.Errorf("the shares are %d and %d", first, second)
	}
}

func TestInstructionsFitEveryLimit(t *testing.T) {
	texts := []string{strings.Repeat("😀", 40), "Be brief.", strings.Repeat("x", 100)}
	whole, wholeLength := instructionsFor("c", builtInSettings(t), texts...)
	for limit := 1; limit <= wholeLength+1; limit++ {
		text, length := instructionsFor("c", builtInSettings(t, models.Row{Client: "c", MaxInstructions: limit}), texts...)
		if length > limit || !utf8.ValidString(text) || (text == whole) != (limit >= wholeLength) {
			t.Errorf("a limit of %d gives %d characters: %q", limit, length, text)
		}
	}
}
