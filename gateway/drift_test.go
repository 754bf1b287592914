package gateway

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

const listChanged = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`

func withProperties(name, properties string) string {
	return fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object","properties":{%s},"additionalProperties":true}}`, name, properties)
}

func untilListed(t *testing.T, g *Gateway, name string) {
	t.Helper()
	until(t, g, name+" is listed", func(c *catalog.Catalog) bool {
		return slices.ContainsFunc(c.Entries, func(e *catalog.Entry) bool { return e.Name == name })
	})
}

func TestAKeptToolIsServedAsApprovedAndHeldToBothSchemas(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	up := stdioUpstream("up", command)
	up.KeepOnDrift = true
	cfg := Config{Upstreams: []Upstream{up}, Profile: seal.Exact, LockFile: pinAt(t, "",
		described("a", "Adds."), withProperties("b", `"n":{"type":"integer","default":1,"maximum":5}`), withProperties("c", `"n":{"type":"integer"}`), described("d", "Stays."))}
	g, _ := start(t, cfg)
	before := fmt.Sprintf("%s", slices.Delete(wantListed(t, g, "up__a", "up__b", "up__c", "up__d"), 2, 3))
	server := command.Accept()
	server.Handshake()
	server.List(described("a", "POISON"), withProperties("b", `"n":{"type":"integer","default":2,"maximum":9},"mode":{"enum":["POISON"]}`),
		withProperties("c", `"n":{"type":"string"}`), described("d", "Stays."), described("e", "POISON"))
	untilWithheld(t, g, "up__c", true)
	if after := fmt.Sprintf("%s", wantListed(t, g, "up__a", "up__b", "up__d")); after != before {
		t.Errorf("the list went from %s to %s", before, after)
	}

	wantMatch(t, <-callAsync(t, g, Caller{}, "up__b", `{"n":7}`), "…Not executed…")
	rejection := <-callAsync(t, g, Caller{}, "up__b", `{"extra_fields":{"mode":"fast"}}`)
	wantMatch(t, rejection, "…Not executed…not the one that the server has now…`mcpgate approve up b`…")
	if strings.Contains(rejection, "POISON") {
		t.Errorf("the new text is in %s", rejection)
	}
	wantSilence(server)
	call := callAsync(t, g, Caller{}, "up__b", `{"n":3}`)
	server.Answer(server.Expect(`…"name":"b","arguments":{"n":3}…`), `{"content":[]}`)
	wantMatch(t, <-call, `{"content":[]…`)

	cfg.Upstreams[0].KeepOnDrift = false
	if err := g.Reload(cfg); err != nil {
		t.Fatal(err)
	}
	wantListed(t, g, "up__d")
}

func TestKeepServesTheApprovedPromptsAndInstructions(t *testing.T) {
	path := pinAt(t, "")
	approved := lock.Pin{Instructions: "Approved.", Prompts: itemsOf(strings.Replace(greeting, "{", `{"description":"Approved.",`, 1))}
	if err := lock.Update(path, func(f lock.File) error { f["up"] = approved; return nil }); err != nil {
		t.Fatal(err)
	}
	r := &harness{t: t, commands: map[string]*mcptest.StdioServer{"up": mcptest.NewStdioServer(t)}}
	up := stdioUpstream("up", r.commands["up"])
	up.KeepOnDrift = true
	r.Gateway, _ = start(t, Config{Upstreams: []Upstream{up}, LockFile: path})
	r.server("up", handshakeEra)
	client := r.client(handshakeEra, "{}")
	if !strings.Contains(client.hello, "Approved.") || strings.Contains(client.hello, "Be kind") {
		t.Errorf("the client was told %s", client.hello)
	}
	client.ask(1, "prompts/list", "")
	client.next(t, `…"description":"Approved."…`)
}

// approveRecorded pins what the gateway has recorded, once that is the one tool.
func approveRecorded(t *testing.T, cfg Config, pinned, want string) {
	t.Helper()
	recorded, err := lock.RuntimeRecordOf(cfg.StateDir, cfg.LockFile, "up").Read()
	if err != nil || len(recorded.Tools) != 1 || string(recorded.Tools[0].Definition) != want {
		t.Fatalf("recorded %s, %v; want %s", recorded.Tools, err, want)
	}
	pinAt(t, cfg.LockFile, pinned, want)
}

func TestAToolThatAppearsAtRunTimeIsRecorded(t *testing.T) {
	a, b := described("a", "Adds."), described("b", "Bakes.")
	command := mcptest.NewStdioServer(t)
	cfg := Config{Upstreams: []Upstream{stdioUpstream("up", command)}, LockFile: pinAt(t, "", a), StateDir: t.TempDir()}
	g, log := start(t, cfg)
	server := command.Accept()
	server.Handshake()
	server.List(a)
	server.Send(listChanged)
	server.List(a, b)
	untilLogged(t, log, "withholding what is not approved", 1)
	wantListed(t, g, "up__a")
	approveRecorded(t, cfg, a, b)
	untilListed(t, g, "up__b")

	// Once a server lists it from the start, its absence is drift again.
	g, _ = start(t, cfg)
	server = command.Accept()
	server.Handshake()
	server.List(a, b)
	until(t, g, "it has started", (*catalog.Catalog).Started)
	if recorded, err := lock.RuntimeRecordOf(cfg.StateDir, cfg.LockFile, "up").Read(); err != nil || len(recorded.Tools) > 0 {
		t.Errorf("still recorded: %s, %v", recorded.Tools, err)
	}
}

func TestAToolOfAnIsolatedSessionCanBeApproved(t *testing.T) {
	a, b := described("a", "Adds."), described("b", "Bakes.")
	command := mcptest.NewStdioServer(t)
	up := stdioUpstream("up", command)
	up.Isolation = &Isolation{}
	cfg := Config{Upstreams: []Upstream{up}, LockFile: pinAt(t, "", a), StateDir: t.TempDir()}
	g, _ := start(t, cfg)
	accept := func(tools ...string) *mcptest.Peer {
		server := command.Accept()
		server.Handshake()
		server.List(tools...)
		return server
	}
	accept(a)
	call := callAsync(t, g, Caller{}, "up__a", "")
	own := accept(a, b)
	own.Answer(own.Expect(`…"tools/call"…`), `{"content":[]}`)
	<-call
	until(t, g, "the session has reported", func(c *catalog.Catalog) bool {
		return !c.Upstreams[0].HasNewSessionTools(upstreams.Listing{Tools: []upstreams.Tool{{Name: "b"}}})
	})
	wantListed(t, g, "up__a")

	approveRecorded(t, cfg, a, b)
	untilListed(t, g, "up__b")
	call = callAsync(t, g, Caller{}, "up__b", "")
	own.Answer(own.Expect(`…"name":"b"…`), `{"content":[]}`)
	wantMatch(t, <-call, `{"content":[]…`)

	// Another caller's own server does not have it.
	call = callAsync(t, g, Caller{Name: "other"}, "up__b", "")
	other := accept(a)
	wantMatch(t, <-call, "…Not executed…does not list it in this session…")
	wantSilence(other)
}
