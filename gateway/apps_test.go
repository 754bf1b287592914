package gateway

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
)

const (
	appHost    = `{"extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}`
	appPage    = `{"resourceUri":"ui://app/page.html"}`
	forAppOnly = `{"visibility":["app"]}`
)

// toolWithUI has an optional argument, which a strict contract makes required.
func toolWithUI(name, ui string) string {
	return fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object","properties":{"n":{"type":"integer"}}},"_meta":{"ui":%s}}`, name, ui)
}

// startApps has the upstream "a" with an app, and "b" with the given tools.
func startApps(t *testing.T, in era, tweak func(*Config), others ...string) (r *harness, a, b *mcptest.Peer) {
	r = &harness{t: t, commands: map[string]*mcptest.StdioServer{}, cfg: Config{Profile: seal.Strict, StateDir: t.TempDir()}}
	for _, name := range []string{"a", "b"} {
		r.commands[name] = mcptest.NewStdioServer(t)
		r.cfg.Upstreams = append(r.cfg.Upstreams, stdioUpstream(name, r.commands[name]))
	}
	if tweak != nil {
		tweak(&r.cfg)
	}
	r.Gateway, r.log = start(t, r.cfg)
	a = r.server("a", in, toolWithUI("show", appPage), toolWithUI("poll", forAppOnly), toolWithUI("think", `{"visibility":["model"]}`))
	b = r.server("b", in, others...)
	r.until("all have started", (*catalog.Catalog).Started)
	return r, a, b
}

// wantVisibility compares each listed tool's name and visibility.
func (p *stdioClient) wantVisibility(t *testing.T, want string) {
	t.Helper()
	p.ask(1, "tools/list", "")
	var list struct {
		Result struct {
			Tools []struct {
				Name string
				Meta struct{ UI struct{ Visibility []string } } `json:"_meta"`
			}
		}
	}
	if err := json.Unmarshal([]byte(p.next(t, `…"result":…`)), &list); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, tool := range list.Result.Tools {
		got = append(got, fmt.Sprint(tool.Name, tool.Meta.UI.Visibility))
	}
	wantMatch(t, strings.Join(got, " "), want)
}

func (p *stdioClient) wantRefused(t *testing.T, tool, arguments, pattern string) {
	t.Helper()
	p.ask(1, "tools/call", fmt.Sprintf(`"name":%q,"arguments":%s`, tool, arguments))
	p.next(t, pattern)
}

func (p *stdioClient) wantReaches(t *testing.T, server *mcptest.Peer, tool, arguments, sent string) {
	t.Helper()
	p.ask(1, "tools/call", fmt.Sprintf(`"name":%q,"arguments":%s`, tool, arguments))
	server.Answer(server.Expect(`…"tools/call"…`+sent+`…`), `{"content":[{"type":"text","text":"done"}]}`)
	p.next(t, `…"done"…`)
}

func TestAnAppCallsItsOwnServer(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, server era) {
		r, a, b := startApps(t, server, nil, toolWith("poll", "x"), toolWith("wipe", "x"))
		host, plain := r.client(client, appHost), r.client(client, `{}`)
		wantMatch(t, host.hello, `…"io.modelcontextprotocol/ui":{…`)
		host.wantVisibility(t, "a__show[model] a__think[model] b__poll[model] b__wipe[model] show[app] poll[app]")
		plain.wantVisibility(t, "a__show[] a__think[model] b__poll[] b__wipe[]")
		wantListed(t, r.Gateway, "a__show", "a__think", "b__poll", "b__wipe")

		host.wantReaches(t, a, "poll", `{}`, `"name":"poll","arguments":{}`)
		host.wantReaches(t, a, "show", `{}`, `"name":"show","arguments":{}`)
		host.wantReaches(t, a, "a__show", `{"n":null}`, `"name":"show","arguments":{}`)
		host.wantRefused(t, "poll", `{"other":1}`, `…"isError":true…`)
		host.wantRefused(t, "think", `{}`, "…unknown tool…")
		host.wantRefused(t, "wipe", `{"x":"y"}`, "…unknown tool…")
		plain.wantRefused(t, "poll", `{}`, "…unknown tool…")
		wantSilence(a)
		wantSilence(b)
	})
}

func TestWithoutAnAppAHostIsServedAsAnyClient(t *testing.T) {
	r := newHarness(t, nil, "up")
	r.server("up", handshakeEra)
	host := r.client(handshakeEra, appHost)
	if strings.Contains(host.hello, "extensions") {
		t.Errorf("the handshake has %s", host.hello)
	}
	host.wantVisibility(t, "up__t[]")
	host.wantRefused(t, "t", `{"x":"y"}`, "…unknown tool…")
}

func TestServersAreToldOfApps(t *testing.T) {
	newHarness(t, nil, "up").commands["up"].Accept().Expect(`…"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}…`)
}

func TestTwoAppsWithOneURIAndOneName(t *testing.T) {
	r, a, b := startApps(t, handshakeEra, nil, toolWithUI("draw", appPage), toolWithUI("poll", forAppOnly))
	host := r.client(handshakeEra, appHost)
	host.wantRefused(t, "poll", `{}`, "…/mcp/NAME (/mcp/a or /mcp/b)…")
	host.ask(1, "tools/list", "")
	host.next(t, `…"ui://mcpgate/a/app/page.html"…"ui://mcpgate/b/app/page.html"…`)
	for name, server := range map[string]*mcptest.Peer{"a": a, "b": b} {
		uri := `"uri":"ui://mcpgate/` + name + `/app/page.html"`
		host.ask(1, "resources/read", uri)
		server.Answer(server.Expect(`…"resources/read"…"uri":"ui://app/page.html"…`), `{"contents":[{"uri":"ui://app/page.html","text":"page"}]}`)
		host.next(t, "…"+uri+`,"text":"page"…`)
	}
}

func TestAnAppCannotReachAnAppThatIsNotOpen(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, server era) {
		r, a, b := startApps(t, server, nil, toolWithUI("draw", `{"resourceUri":"ui://other/page.html"}`), toolWithUI("wipe", forAppOnly))
		host := r.client(client, appHost)
		host.wantReaches(t, a, "a__show", `{"n":null}`, `"name":"show"`)
		host.wantReaches(t, a, "poll", `{}`, `"name":"poll"`)

		// Neither of the first two, which the app of "a" can send, opens the other app.
		host.ask(1, "resources/read", `"uri":"ui://other/page.html"`)
		b.Answer(b.Expect(`…"resources/read"…`), `{"contents":[]}`)
		host.next(t, `…"contents"…`)
		host.wantRefused(t, "draw", `{}`, "…only other upstreams' apps…/mcp/b…")
		host.wantRefused(t, "wipe", `{}`, "…only other upstreams' apps…/mcp/b…")
		host.wantRefused(t, "b__wipe", `{"n":null}`, "…only other upstreams' apps…")
		r.client(handshakeEra, appHost).wantReaches(t, b, "wipe", `{}`, `"name":"wipe"`) // This client has opened none.

		host.wantReaches(t, b, "b__draw", `{"n":null}`, `"name":"draw"`)
		host.wantReaches(t, b, "wipe", `{}`, `"name":"wipe"`)
		host.wantReaches(t, a, "poll", `{}`, `"name":"poll"`)
	})
}

func TestAnAppStaysOpenWhenAnotherUpstreamGetsOne(t *testing.T) {
	r, a, b := startApps(t, handshakeEra, func(c *Config) { c.Upstreams[1].Curation.Exclude = []string{"draw"} }, toolWithUI("draw", appPage))
	host := r.client(handshakeEra, appHost)
	host.wantReaches(t, a, "a__show", `{"n":null}`, `"name":"show"`)
	r.cfg.Upstreams[1].Curation.Exclude = nil
	if err := r.Reload(r.cfg); err != nil {
		t.Fatal(err)
	}
	host.wantReaches(t, b, "b__draw", `{"n":null}`, `"name":"draw"`)
	host.wantReaches(t, a, "poll", `{}`, `"name":"poll"`)
}

func TestAnAppsCallNeverFallsToAnotherUpstream(t *testing.T) {
	for name, tweak := range map[string]func(*Config){
		"excluded":   func(c *Config) { c.Upstreams[0].Curation.Exclude = []string{"poll"} },
		"no toolset": func(c *Config) { c.Toolsets, c.Toolset = map[string][]string{"b": {"b__*"}}, "b" },
	} {
		t.Run(name, func(t *testing.T) {
			r, _, b := startApps(t, handshakeEra, tweak, toolWithUI("poll", appPage))
			r.client(handshakeEra, appHost).wantRefused(t, "poll", `{}`, "…/mcp/NAME (/mcp/b)…")
			wantSilence(b)
		})
	}
}

func TestThePolicyAndToolsetsBoundAnApp(t *testing.T) {
	rules := mustPolicy(t, []policy.Rule{{Effect: policy.Deny, Match: policy.Match{Tools: []string{"poll"}}}, {Effect: policy.Allow}})
	for name, tweak := range map[string]func(*Config){
		"policy": func(c *Config) { c.Policy = rules },
		"toolset": func(c *Config) {
			c.Toolsets, c.Toolset = map[string][]string{"some": {"a__show", "a__think", "b__*"}}, "some"
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, a, _ := startApps(t, handshakeEra, tweak)
			host := r.client(handshakeEra, appHost)
			host.wantVisibility(t, "a__show[model] a__think[model] b__t[model] show[app]")
			host.wantRefused(t, "poll", `{}`, "…unknown tool…")
			wantSilence(a)
		})
	}
}

func TestSearchKeepsAnAppsToolsFromTheModel(t *testing.T) {
	r, a, _ := startApps(t, handshakeEra, func(c *Config) { c.ToolSearch, c.Profile = ToolSearchOn, seal.Exact })
	host := r.client(handshakeEra, appHost)
	host.wantVisibility(t, "search_tools[model] call_tool[model] a__show[model] show[app] poll[app]")
	host.ask(1, "tools/call", `"name":"search_tools","arguments":{"query":"poll show"}`)
	if found := host.next(t, "…a__show…"); strings.Contains(found, "__poll") {
		t.Errorf("search found %s", found)
	}
	host.wantRefused(t, "call_tool", `{"name":"poll"}`, "…unknown_tool…")
	host.wantRefused(t, "call_tool", `{"name":"a__poll"}`, "…unknown_tool…")
	host.wantReaches(t, a, "poll", `{}`, `"name":"poll"`)
}

func TestAnAppAndTheModelShareANameWithoutAPrefix(t *testing.T) {
	r, a, b := startApps(t, handshakeEra, func(c *Config) {
		c.Upstreams[0].Prefix, c.Upstreams[1].Prefix = new(""), new("")
	}, toolWith("wipe", "x"))
	host := r.client(handshakeEra, appHost)
	host.wantVisibility(t, "show[] think[model] wipe[model] poll[app]")
	host.wantReaches(t, a, "show", `{}`, `"arguments":{}`)
	host.wantReaches(t, a, "show", `{"n":null}`, `"arguments":{}`)
	host.wantRefused(t, "show", `{"n":"many"}`, `…"isError":true…`)
	wantSilence(b)
}

func TestAToolForAnAppCostsAModelNoTokens(t *testing.T) {
	r, _, _ := startApps(t, handshakeEra, nil)
	statuses, err := r.Status(t.Context(), Caller{})
	if err != nil || len(statuses[0].Tools) != 3 {
		t.Fatal(statuses, err)
	}
	for _, tool := range statuses[0].Tools {
		if tool.State != ToolServed || (tool.Tokens == 0) != (tool.Name == "poll") {
			t.Errorf("got %+v", tool)
		}
	}
	wantMatch(t, strings.Join(statuses[0].Notes, "; "), "poll is for its server's app…")
}
