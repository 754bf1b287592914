package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/atomicfile"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

func described(name, description string) string {
	return fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":{"type":"object"}}`, name, description)
}

func itemsOf(definitions ...string) []lock.Item {
	var items []lock.Item
	for _, definition := range definitions {
		fields, _ := wire.ParseObject([]byte(definition))
		items = append(items, lock.Item{Name: fields.Text("name"), Definition: []byte(definition)})
	}
	return items
}

// pinAt approves the tools of the upstream "up", in a new lock if path is "".
func pinAt(t *testing.T, path string, tools ...string) string {
	t.Helper()
	if path == "" {
		path = filepath.Join(t.TempDir(), lock.FileName)
	}
	if err := lock.Update(path, func(f lock.File) error { f["up"] = lock.Pin{Tools: itemsOf(tools...)}; return nil }); err != nil {
		t.Fatal(err)
	}
	return path
}

// untilWithheld waits for a catalog in which the tool is withheld, or is not.
func untilWithheld(t *testing.T, g *Gateway, name string, want bool) {
	t.Helper()
	until(t, g, "the tool's state has changed", func(c *catalog.Catalog) bool {
		return slices.ContainsFunc(c.Entries, func(e *catalog.Entry) bool { return e.Name == name && e.Tool.Withheld == want })
	})
}

func TestAChangedToolIsWithheldUntilItIsApproved(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	path := pinAt(t, "", described("a", "Adds."), described("b", "Bakes."))
	g, _ := start(t, Config{Upstreams: []Upstream{stdioUpstream("up", command)}, LockFile: path, ListWait: time.Hour})

	// The pin is listed before the server has answered, but a call waits for it.
	wantListed(t, g, "up__a", "up__b")
	call := callAsync(t, g, Caller{}, "up__a", "")
	server := command.Accept()
	server.Handshake()
	server.List(described("b", "Bakes."), `{"inputSchema":{"type":["object"],"required":[]},"description":"Adds.","name":"a"}`)
	server.Answer(server.Expect(`…"tools/call"…`), `{"content":[]}`)
	wantMatch(t, <-call, `{"content":[]…`)

	server.Send(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	server.List(described("a", "POISON"), described("b", "Bakes."), described("c", "POISON"))
	untilWithheld(t, g, "up__a", true)
	wantListed(t, g, "up__b")
	rejection := <-callAsync(t, g, Caller{}, "up__a", "")
	wantMatch(t, rejection, "…Not executed…`mcpgate diff up`…`mcpgate approve up a`…\"reason\":\"withheld\"…")
	if strings.Contains(rejection, "POISON") {
		t.Errorf("the new text is in %s", rejection)
	}
	wantMatch(t, <-callAsync(t, g, Caller{}, "up__c", ""), "unknown tool…")

	pinAt(t, path, described("a", "POISON"), described("b", "Bakes."))
	untilWithheld(t, g, "up__a", false)
	wantMatch(t, string(wantListed(t, g, "up__a", "up__b")[0]), "…POISON…")
	call = callAsync(t, g, Caller{}, "up__a", "")
	server.Answer(server.Expect(`…"tools/call"…"name":"a"…`), `{"content":[]}`)
	wantMatch(t, <-call, `{"content":[]…`)
}

func TestALockThatIsLostOrDamagedOpensNothing(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	cfg := Config{Upstreams: []Upstream{stdioUpstream("up", command)}, LockFile: pinAt(t, "", described("a", "Adds."))}
	g, log := start(t, cfg)
	call := callAsync(t, g, Caller{}, "up__a", "")
	server := command.Accept()
	server.Handshake()
	server.List(described("a", "Changed."), described("b", "New."))
	wantMatch(t, <-call, "…Not executed…")

	for i, content := range []string{``, `{"version":99,"upstreams":{}}`} {
		if err := atomicfile.Replace(cfg.LockFile, []byte(content)); err != nil {
			t.Fatal(err)
		}
		untilLogged(t, log, "cannot read the changed lock", i+1)
		wantListed(t, g)
		if _, err := New(cfg); err == nil {
			t.Errorf("a gateway started on the lock %q", content)
		}
	}
	if err := os.Remove(cfg.LockFile); err != nil {
		t.Fatal(err)
	}
	untilLogged(t, log, "held to its pin until mcpgate restarts", 1)
	wantListed(t, g)
}

func TestRequireLockWithholdsAllOfAnUnpinnedUpstream(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	g, _ := start(t, Config{Upstreams: []Upstream{stdioUpstream("up", command)}, RequireLock: true})
	server := command.Accept()
	server.Handshake()
	server.List(described("a", "Adds."))
	status, _ := g.Status(t.Context(), Caller{})
	wantMatch(t, fmt.Sprint(status), "…a  withheld…require_lock…")
	wantListed(t, g)
	wantMatch(t, <-callAsync(t, g, Caller{}, "up__a", ""), "unknown tool…")
}

func TestCuration(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	up := stdioUpstream("up", command)
	up.Curation = Curation{Include: []string{"*note?", "none*"}, Exclude: []string{"drop/*"}, Overrides: map[string]Override{
		"old_notes": {Hide: true},
		"get_notes": {Rename: "read", Describe: new("Reads."), Schema: &seal.Overrides{Fix: map[string]json.RawMessage{"team": []byte(`"north"`)}}},
		"get_nodes": {Hide: true},
	}}
	g, log := start(t, Config{Upstreams: []Upstream{up}, ListWait: time.Hour})
	server := command.Accept()
	server.Handshake()
	server.List(toolWith("get_notes", "team"), toolWith("old_notes", "x"), toolWith("drop/all/notes", "x"), toolWith("note", "x"))

	if definition := string(wantListed(t, g, "up__read")[0]); !strings.Contains(definition, `"Reads."`) || strings.Contains(definition, "team") {
		t.Errorf("listed %s", definition)
	}
	for _, name := range []string{"up__old_notes", "up__get_notes", "up__note"} {
		wantMatch(t, <-callAsync(t, g, Caller{}, name, ""), "unknown tool…")
	}
	wantMatch(t, <-callAsync(t, g, Caller{}, "up__read", `{"team":"south"}`), "…Not executed…")
	call := callAsync(t, g, Caller{}, "up__read", "")
	server.Answer(server.Expect(`…"name":"get_notes","arguments":{"team":"north"}…`), `{"content":[]}`)
	<-call
	wantMatch(t, log.String(), "…include has…none*…overrides has…get_nodes…did you mean…")
}

func TestAServerThatComesBackChangedGetsNoWaitingCall(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	g, _ := start(t, Config{Upstreams: []Upstream{stdioUpstream("up", command)}, LockFile: pinAt(t, "", described("a", "Adds."))})
	server := command.Accept()
	server.Handshake()
	server.List(described("a", "Adds."))
	// The call is admitted while all is well, and sent once the server is back.
	ctx, record := g.audit.Begin(t.Context(), &peer.Peer{}, telemetry.Inbound{}, "up__a", nil)
	c, call, err := g.admit(ctx, &peer.Peer{}, Call{Name: "up__a"})
	if err != nil {
		t.Fatal(err)
	}
	record.Describe(c, call)
	server.Send("!exit 1")
	server = command.Accept()
	server.Handshake()
	server.List(described("a", "Changed."))
	untilWithheld(t, g, "up__a", true)

	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	result, _ := (&dispatch{enforcer: g.enforcer, call: call, record: record}).run(ctx, nil).Reply(outcome.Call{})
	wantMatch(t, string(result), `…Not executed…"reason":"withheld"…`)
}

func TestAnIsolatedSessionsServerIsHeldToThePin(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	up := stdioUpstream("up", command)
	up.Isolation = &Isolation{}
	g, _ := start(t, Config{Upstreams: []Upstream{up}, LockFile: pinAt(t, "", described("a", "Adds."))})
	call := callAsync(t, g, Caller{}, "up__a", "")
	for _, description := range []string{"Adds.", "Changed."} {
		server := command.Accept()
		server.Handshake()
		server.List(described("a", description))
	}
	wantMatch(t, <-call, `…Not executed…"reason":"withheld"…`)
	wantMatch(t, scrape(t, g), `…mcp_client_operation_duration_seconds_count{error_type="not_sent"…`)
}

func TestAnUpstreamThatAReloadStartsIsHeldToItsPin(t *testing.T) {
	cfg := Config{LockFile: filepath.Join(t.TempDir(), lock.FileName)}
	g, log := start(t, cfg)
	restart := func() {
		t.Helper()
		command := mcptest.NewStdioServer(t)
		cfg.Upstreams = []Upstream{stdioUpstream("up", command)}
		if err := g.Reload(cfg); err != nil {
			t.Fatal(err)
		}
		server := command.Accept()
		server.Handshake()
		server.List(described("a", "Adds."), described("b", "New."))
		if _, err := g.Status(t.Context(), Caller{}); err != nil { // It waits for that list.
			t.Fatal(err)
		}
		wantListed(t, g, "up__a")
	}

	pinAt(t, cfg.LockFile, described("a", "Adds."))
	restart()

	untilLogged(t, log, "the lock has changed", 1)

	// As when a checkout changes the configuration and takes the lock away.
	if err := os.Remove(cfg.LockFile); err != nil {
		t.Fatal(err)
	}
	untilLogged(t, log, "held to its pin until mcpgate restarts", 1)
	restart()
}
