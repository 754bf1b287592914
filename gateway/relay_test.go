package gateway

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
)

const question = `"method":"elicitation/create","params":{"message":"Sure?","n":9007199254740993}`

func TestInputIsBridged(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, clientEra, serverEra era) {
		r := newHarness(t, nil, "up")
		server := r.server("up", serverEra)
		client := r.client(clientEra, allInputs)
		const call, yes = `"name":"up__t","arguments":{"x":"a"}`, `{"action":"accept","odd":1.10}`
		client.ask(1, "tools/call", call)
		request := server.Expect(`…"params":{"name":"t","arguments":{"x":"a"}…`)
		if serverEra == statelessEra {
			server.Answer(request, `{"resultType":"input_required","inputRequests":{"input_1":{`+question+`}},"requestState":"theirs"}`)
		} else {
			server.Send(`{"jsonrpc":"2.0","id":"q",` + question + `}`)
		}

		if asked := client.next(t, "…"+question+"…"); clientEra == statelessEra {
			client.ask(1, "tools/call", call+`,"inputResponses":{"input_1":`+yes+`},"requestState":`+valueAt(asked, "result", "requestState"))
		} else {
			client.Answer(asked, yes)
		}
		if serverEra == statelessEra {
			request = server.Expect(`…"arguments":{"x":"a"},"inputResponses":{"input_1":` + yes + `},"requestState":"theirs",…`)
			server.Answer(request, `{"content":[],"resultType":"complete"}`)
		} else {
			server.Expect(`{"jsonrpc":"2.0","id":"q","result":` + yes + `}`)
			server.Answer(request, `{"content":[]}`)
		}
		client.next(t, map[era]string{handshakeEra: `…"id":1,"result":{"content":[]}}`, statelessEra: `…"id":1,"result":{"content":[],"resultType":"complete"}}`}[clientEra])
		wantSilence(server)
		if clientEra == statelessEra && serverEra == statelessEra {
			r.wantLedger(ledger.InputRequired, ledger.OK)
		} else {
			r.wantLedger(ledger.OK)
		}
	})
}

func TestTheStateOfAnotherGatewayComesBackToIt(t *testing.T) {
	r := newHarness(t, nil, "up")
	server := r.server("up", statelessEra)
	client := r.client(statelessEra, allInputs)
	for _, state := range []string{"mcpgate:theirs", peer.ConfirmationState + "theirs", "mcpgate-upstream:theirs"} {
		client.ask(1, "tools/call", `"name":"up__t"`)
		server.Answer(server.Expect(`…"tools/call"…`), `{"resultType":"input_required","requestState":"`+state+`"}`)
		client.ask(1, "tools/call", `"name":"up__t","requestState":`+valueAt(client.next(t, "…input_required…"), "result", "requestState"))
		server.Answer(server.Expect(`…"requestState":"`+state+`"…`), `{}`)
		client.next(t, `…"complete"…`)
	}
}

func TestProgressLogsAndCancellationAreRelayed(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, clientEra, serverEra era) {
		r := newHarness(t, nil, "up")
		server := r.server("up", serverEra)
		client := r.client(clientEra, `{}`)
		if clientEra == handshakeEra {
			client.ask(9, "logging/setLevel", `"level":"warning"`)
			client.next(t, `…"id":9,"result":{}}`)
		}
		client.ask(1, "tools/call", `"name":"up__t"`, `"progressToken":"mine"`, `"io.modelcontextprotocol/logLevel":"warning"`)
		if serverEra == handshakeEra {
			server.Answer(server.Expect(`…"logging/setLevel","params":{"level":"debug"}}`), `{}`) // Others may want more.
		}
		request := server.Expect(`…"tools/call"…`)
		if reserved := strings.Contains(request, `"io.modelcontextprotocol/logLevel":"warning"`); reserved != (serverEra == statelessEra) {
			t.Errorf("the server got %s", request)
		}
		server.Send(
			notification("progress", `{"progressToken":"unknown","progress":1}`),
			notification("message", `{"level":"info","data":"chatter"}`),
			notification("progress", `{"progressToken":`+valueAt(request, "params", "_meta", "progressToken")+`,"progress":0.50}`),
			notification("message", `{"level":"error","data":"boom"}`))
		client.next(t, notification("progress", `{"progressToken":"mine","progress":0.50}`))
		client.next(t, notification("message", `{"level":"error","data":"boom"}`))
		client.Send(notification("cancelled", `{"requestId":1}`))
		server.Expect(notification("cancelled", `{"requestId":`+valueAt(request, "id")+`}`))
	})
}

func TestWhatHasNoKnownCauseIsRefused(t *testing.T) {
	r := newHarness(t, nil, "up")
	server := r.server("up", handshakeEra)
	a, b := r.client(handshakeEra, allInputs), r.client(handshakeEra, allInputs)
	wantRefusal := func() {
		t.Helper()
		server.Send(notification("message", `{"level":"error","data":"whose?"}`), `{"jsonrpc":"2.0","id":"q",`+question+`}`)
		server.Expect(`…"id":"q","error":…cannot tell which of its clients…`)
	}
	wantRefusal()

	// Both count ids and tokens from one.
	a.ask(1, "tools/call", `"name":"up__t"`, `"progressToken":1`)
	forA := server.Expect(`…"tools/call"…`)
	b.ask(1, "tools/call", `"name":"up__t"`, `"progressToken":1`)
	forB := server.Expect(`…"tools/call"…`)
	server.Send(notification("progress", `{"progressToken":`+valueAt(forB, "id")+`,"progress":7}`))
	b.next(t, `…"progressToken":1,"progress":7…`)
	server.Send(`{"jsonrpc":"2.0","id":"q2",` + question + `}`)
	server.Expect(`…"id":"q2","error":…`)

	// A cancelled call may well be running still.
	a.Send(notification("cancelled", `{"requestId":1}`))
	server.Expect(`…"notifications/cancelled"…`)
	server.Send(notification("message", `{"level":"error","data":"whose?"}`), `{"jsonrpc":"2.0","id":"q3",`+question+`}`)
	server.Expect(`…"id":"q3","error":…`)
	server.Answer(forA, `{}`)
	server.Send(notification("message", `{"level":"error","data":"for b"}`))
	b.next(t, `…for b…`)
	a.ask(2, "ping", "")
	a.next(t, `…"id":2,"result":{}}`)
}

func TestQuestionsThatAClientCannotAnswer(t *testing.T) {
	r := newHarness(t, nil, "up")
	server := r.server("up", handshakeEra)
	client := r.client(handshakeEra, `{"elicitation":{}}`)
	client.ask(1, "tools/call", `"name":"up__t"`)
	server.Expect(`…"tools/call"…`)
	for i, tt := range [][2]string{
		{`"method":"roots/list"`, `"result":{"roots":[]}`},
		{`"method":"sampling/createMessage","params":{}`, `"error":{"code":-32601,…no capability…`},
		{`"method":"elicitation/create","params":{"mode":"url"}`, `"error":{"code":-32601,…no capability…`},
	} {
		server.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,%s}`, i, tt[0]))
		server.Expect("…" + tt[1] + "}")
	}
	server.Send(`{"jsonrpc":"2.0","id":"refused",` + question + `}`)
	client.Send(refusalOf(client.next(t, "…Sure?…"), 4711))
	server.Expect(`…"id":"refused","error":{"code":4711,"message":"no"}}`)
	server.Send(`{"jsonrpc":"2.0","id":"withdrawn",` + question + `}`)
	asked := client.next(t, "…Sure?…")
	server.Send(notification("cancelled", `{"requestId":"withdrawn"}`))
	client.next(t, notification("cancelled", `{"requestId":`+valueAt(asked, "id")+`}`))
}

func TestPrompts(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, clientEra, serverEra era) {
		r := newHarness(t, nil, "up")
		server := r.server("up", serverEra)
		client := r.client(clientEra, `{}`)
		wantMatch(t, client.hello, `…"instructions":"## up (its names start with `+"`up__`"+`)\n\nBe kind to up."…`)
		client.ask(1, "prompts/list", "")
		client.next(t, `…"prompts":[{"name":"up__greet","arguments":[…],"_meta":{"mcpgate/origin":{"upstream":"up","prompt":"greet"}}}]…`)
		for params, want := range map[string]string{
			`"name":"up__gret"`:  "unknown prompt…did you mean `up__greet`?",
			`"name":"up__greet"`: "`who` is required",
			`"name":"up__greet","arguments":{"who":1,"tones":""}`: "`who` must be a string; `tones` is unknown (did you mean `tone`?)",
			`"name":"up__greet","arguments":{"who":"a","who":""}`: "appears twice",
		} {
			client.ask(2, "prompts/get", params)
			client.next(t, `…"code":-32602,…`+want+"…")
		}
		client.ask(3, "prompts/get", `"name":"up__greet","arguments":{"who":"me"}`)
		server.Answer(server.Expect(`…"params":{"name":"greet","arguments":{"who":"me"}…`), `{"messages":[{"content":{"type":"hologram"}}]}`)
		client.next(t, `…"result":{"messages":[{"content":{"type":"hologram"}}]…`)
		client.ask(4, "completion/complete", `"ref":{"type":"ref/prompt","name":"up__greet"},"argument":{"name":"who","value":"m"}`)
		server.Answer(server.Expect(`…"ref":{"type":"ref/prompt","name":"greet"},"argument":{"name":"who","value":"m"}…`), `{"completion":{"values":["me"]}}`)
		client.next(t, `…"values":["me"]…`)
	})
}

func TestResourcesAreRouted(t *testing.T) {
	r := newHarness(t, nil, "a", "b")
	a, b := r.server("a", handshakeEra), r.server("b", statelessEra)
	client := r.client(handshakeEra, `{}`)
	const ofA, ofB = `{"resources":[{"uri":"x://both","name":"of a"}]}`, `{"resources":[{"uri":"x://both","name":"of b"},{"uri":"x://a/b","title":null}]}`
	client.ask(1, "resources/list", "")
	a.Answer(a.Expect(`…"resources/list"…`), ofA)
	b.Answer(b.Expect(`…"resources/list"…`), ofB)
	client.next(t, `…"result":{"resources":[{"uri":"x://both","name":"of a"},{"uri":"x://a/b","name":"x://a/b"}]}}`)

	read := func(server *mcptest.Peer, uri string) string {
		return server.Expect(`…"resources/read","params":{"uri":"` + uri + `"…`)
	}
	client.ask(2, "resources/read", `"uri":"x://a/b"`)
	resources, templates := expectBothLists(a)
	a.Answer(resources, ofA)
	a.Answer(templates, `{"resourceTemplates":[{"uriTemplate":"x://a/{id}"}]}`)
	resources, templates = expectBothLists(b)
	b.Answer(resources, ofB)
	b.Send(refusalOf(templates, wire.CodeMethodNotFound))
	b.Answer(read(b, "x://a/b"), `{"contents":[],"resultType":"complete","ttlMs":5,"cacheScope":"public"}`)
	client.next(t, `…"id":2,"result":{"contents":[]}}`)
	for _, uri := range []string{"x://both", "x://a/7"} {
		client.ask(3, "resources/read", `"uri":"`+uri+`"`)
		a.Answer(read(a, uri), `{"contents":[]}`)
		client.next(t, `…"id":3,"result":…`)
	}
	for client, code := range map[*stdioClient]string{client: "-32002", r.client(statelessEra, `{}`): "-32602"} {
		client.ask(4, "resources/read", `"uri":"y://unlisted"`)
		a.Send(refusalOf(read(a, "y://unlisted"), wire.CodeNoResource))
		b.Send(refusalOf(read(b, "y://unlisted"), wire.CodeInvalidParams))
		client.next(t, `…"code":`+code+`,…"data":{"uri":"y://unlisted"}…`)
	}

	// What the policy hides at its owner does not fall to the next upstream.
	r.cfg.Policy = mustPolicy(t, []policy.Rule{{Effect: policy.Deny, Match: policy.Match{Upstreams: []string{"a"}}}})
	if err := r.Reload(r.cfg); err != nil {
		t.Fatal(err)
	}
	client.ask(5, "resources/read", `"uri":"x://both"`)
	client.next(t, `…"code":-32002,…`)
	wantSilence(a)
	wantSilence(b)
}

func TestSubscriptionsOutlastARestart(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, clientEra, serverEra era) {
		r := newHarness(t, nil, "up")
		server := r.server("up", serverEra)
		client, bystander := r.client(clientEra, `{}`), r.client(handshakeEra, `{}`)
		agree := func() {
			if serverEra == handshakeEra {
				server.Answer(server.Expect(`…"resources/subscribe","params":{"uri":"x://a"}}`), `{}`)
				return
			}
			id := valueAt(server.Expect(`…"subscriptions/listen","params":{"notifications":{"resourceSubscriptions":["x://a"]}…`), "id")
			server.Send(notification("subscriptions/acknowledged", `{"notifications":{"resourceSubscriptions":["x://a"]},"_meta":{"io.modelcontextprotocol/subscriptionId":`+id+`}}`))
		}
		update, stop := `{"uri":"x://a"}`, func() { client.ask(2, "resources/unsubscribe", `"uri":"x://a"`) }
		if clientEra == statelessEra {
			update, stop = `{"uri":"x://a","_meta":{"io.modelcontextprotocol/subscriptionId":1}}`, func() { client.Send(notification("cancelled", `{"requestId":1}`)) }
			client.ask(1, "subscriptions/listen", `"notifications":{"resourceSubscriptions":["x://a"]}`)
			agree()
			client.next(t, `…acknowledged","params":{"notifications":{"resourceSubscriptions":["x://a"]}…`)
		} else {
			client.ask(1, "resources/subscribe", `"uri":"x://a"`)
			agree()
			client.next(t, `…"id":1,"result":{}}`)
		}
		server.Send("!exit 1")
		server = r.server("up", serverEra)
		agree()
		server.Send(notification("resources/updated", `{"uri":"x://ab"}`), notification("resources/updated", `{"uri":"x://a"}`))
		client.next(t, notification("resources/updated", update))
		bystander.ask(1, "ping", "")
		bystander.next(t, `…"id":1,"result":{}}`)
		stop()
		server.Expect(map[era]string{handshakeEra: `…"resources/unsubscribe"…`, statelessEra: `…"notifications/cancelled"…`}[serverEra])
	})
}

func TestSubscriptionsOutlastAReloadThatStartsBadly(t *testing.T) {
	r := newHarness(t, nil, "up")
	server := r.server("up", handshakeEra)
	client := r.client(handshakeEra, `{}`)
	client.ask(1, "resources/subscribe", `"uri":"x://a"`)
	server.Answer(server.Expect(`…"resources/subscribe"…`), `{}`)
	client.next(t, `…"id":1,"result":{}}`)

	r.cfg.Upstreams[0].Revision = string(handshakeEra)
	if err := r.Reload(r.cfg); err != nil {
		t.Fatal(err)
	}
	server.Answer(server.Expect(`…"resources/unsubscribe"…`), `{}`)
	r.commands["up"].Accept().Send("!exit 1")
	r.until("it is down", func(c *catalog.Catalog) bool { return c.Upstream("up").Phase == catalog.Down })
	server = r.server("up", handshakeEra)
	server.Answer(server.Expect(`…"resources/subscribe"…`), `{}`)
	server.Send(notification("resources/updated", `{"uri":"x://a"}`))
	client.next(t, notification("resources/updated", `{"uri":"x://a"}`))
}

func TestTheLogOfASubscriptionReachesNoOtherClient(t *testing.T) {
	r := newHarness(t, nil, "up")
	server := r.server("up", handshakeEra)
	watcher, caller := r.client(handshakeEra, `{}`), r.client(handshakeEra, `{}`)
	caller.ask(1, "tools/call", `"name":"up__t"`)
	server.Expect(`…"tools/call"…`)
	watcher.ask(1, "resources/subscribe", `"uri":"x://private"`)
	request := server.Expect(`…"resources/subscribe"…`)
	server.Send(notification("message", `{"level":"info","data":"watching x://private"}`), mcptest.Response(request, `{}`))
	watcher.next(t, `…"id":1,"result":{}}`)
	server.Send(notification("message", `{"level":"info","data":"working"}`))
	caller.next(t, `…"working"…`)
}

func TestAServerThatKeepsDyingIsLoggedOnceForEachEra(t *testing.T) {
	r := newHarness(t, nil, "up")
	for range 3 {
		dying := r.commands["up"].Accept()
		dying.Expect("…")
		dying.Send("!exit 1")
	}
	r.commands["up"].Accept() // By now the third death has been dealt with.
	if log := r.log.String(); strings.Count(log, "upstream is down") != 2 {
		t.Errorf("the log is %s", log)
	}
}

func TestIsolation(t *testing.T) {
	r := newHarness(t, func(u *Upstream) { u.Isolation = &Isolation{MaxSessions: 2} }, "up")
	lister := r.server("up", handshakeEra)
	a, b, late := r.client(handshakeEra, allInputs), r.client(handshakeEra, allInputs), r.client(handshakeEra, `{}`)
	a.ask(1, "tools/call", `"name":"up__t"`)
	ofA := r.server("up", handshakeEra)
	ofA.Answer(ofA.Expect(`…"tools/call"…`), `{}`)
	a.next(t, `…"id":1,"result":{}}`)
	b.ask(1, "tools/call", `"name":"up__t"`)
	ofB := r.server("up", handshakeEra)
	ofB.Expect(`…"tools/call"…`)

	// A server of its own reaches a client between calls too.
	a.Send(`{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`)
	ofA.Expect(`…"notifications/roots/list_changed"…`)
	ofA.Send(`{"jsonrpc":"2.0","id":"r","method":"roots/list"}`)
	a.Answer(a.next(t, `…"roots/list"…`), `{"roots":[{"uri":"file:///a"}]}`)
	ofA.Expect(`…"id":"r","result":{"roots":[{"uri":"file:///a"}]}}`)

	late.ask(1, "tools/call", `"name":"up__t"`)
	late.next(t, `…all 2 of the upstream's isolated sessions…"outcome":"not_sent"…`)
	_ = a.disconnect()
	ofA.ExpectEnd()
	late.ask(2, "tools/call", `"name":"up__t"`)
	r.server("up", handshakeEra).Expect(`…"tools/call"…`)
	wantSilence(lister)
	wantSilence(ofB)
	r.wantLedger(ledger.OK, ledger.NotSent)
	r.Close()
}

func TestIsolatedServerEndsWhenIdleButNotInACall(t *testing.T) {
	r := newHarness(t, func(u *Upstream) { u.Isolation = &Isolation{IdleTimeout: time.Millisecond} }, "up")
	r.server("up", handshakeEra)
	call := callAsync(t, r.Gateway, Caller{Name: "someone"}, "up__t", "")
	own := r.server("up", handshakeEra)
	own.Answer(own.Expect(`…"tools/call"…`), `{}`)
	wantMatch(t, <-call, `{}`)
	own.ExpectEnd()
}

func TestOutputSchemas(t *testing.T) {
	withOutput := func(name, schema string) string { return `{"name":"` + name + `","outputSchema":` + schema + `}` }
	const good, array = `{"type":"object","properties":{"n":{"type":"integer"}},"patternProperties":{"^postgres":false}}`, `{"type":"array"}`
	for _, reject := range []bool{false, true} {
		r := newHarness(t, func(u *Upstream) { u.RejectBadOutput = reject }, "up")
		server := r.server("up", statelessEra, withOutput("good", good), withOutput("array", array),
			withOutput("dangling", `{"type":"object","properties":{"a":{"$ref":"#/gone"}}}`),
			withOutput("boolean", `{"type":"object","properties":{"a":true}}`),
			withOutput("nullable", `{"type":"object","properties":{"a":{"nullable":true}}}`))
		old, modern := r.client(handshakeEra, `{}`), r.client(statelessEra, `{}`)
		for client, want := range map[*stdioClient]int{old: 1, modern: 3} {
			client.ask(1, "tools/list", "")
			if list := client.next(t, "…up__good…up__nullable…"); strings.Count(list, "outputSchema") != want {
				t.Errorf("want %d output schemas in %s", want, list)
			}
		}
		call := func(tool, result, want string) {
			t.Helper()
			old.ask(2, "tools/call", `"name":"up__`+tool+`"`)
			server.Answer(server.Expect(`…"tools/call"…`), result)
			old.next(t, `…"result":`+want+`}`)
		}
		call("good", `{"structuredContent":{"n":1,"more":2}}`, `{"structuredContent":{"n":1,"more":2}}`)
		call("good", `{"isError":true}`, `{"isError":true}`)
		call("array", `{"resultType":"complete","structuredContent":[1]}`, `{"content":[{"type":"text","text":"[1]"}]}`)
		for _, bad := range []string{`{"structuredContent":{"n":"hunter22","postgres://me:hunter22@db":1}}`, `{"content":[]}`} {
			call("good", bad, map[bool]string{false: bad, true: `…The tool ran, but…"outcome":"bad_output"}}}`}[reject])
		}
		if reject { // Its id has been told, so it is stored without a flush.
			if latest, err := r.audit.Ledger.Calls.List(t.Context(), ledger.Filter{}, 1); err != nil || len(latest) == 0 || !strings.HasSuffix(latest[0].Error, "no structuredContent") {
				t.Errorf("the latest record is %+v, %v", latest, err)
			}
		}
		if log := r.log.String(); !mcptest.Match(`…does not fit…type at \"/n\"…no structuredContent…`, log) || strings.Contains(log, "hunter22") {
			t.Errorf("the log is %s", log)
		}
	}
}

// postStateless returns the status and the body of the response.
func postStateless(t *testing.T, url, method, name string) string {
	t.Helper()
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{"name":%q,"_meta":{%q:"2026-07-28",%q:{}}}}`, method, name, wire.MetaRevision, wire.MetaCapabilities)
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	request.Header = http.Header{"Content-Type": {"application/json"}, wire.HeaderRevision: {"2026-07-28"}, wire.HeaderMethod: {method}, wire.HeaderName: {name}}
	return statusAndBody(http.DefaultClient.Do(request))
}

func statusAndBody(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func TestOneUpstreamAlone(t *testing.T) {
	r := newHarness(t, nil, "a", "b")
	r.server("a", handshakeEra, toolWith("other", "x"))
	b := r.server("b", handshakeEra)
	handler := httptest.NewServer(r.Handler())
	defer handler.Close()
	wantMatch(t, postStateless(t, handler.URL+"/mcp/b", "tools/list", ""), `200 …"tools":[{"name":"t",…"tool":"t"}}}],"ttlMs":0,"cacheScope":"private",…`)
	wantMatch(t, postStateless(t, handler.URL+"/mcp/b", "prompts/list", ""), `200 …"prompts":[{"name":"greet",…`)
	wantMatch(t, postStateless(t, handler.URL+"/mcp/b", "server/discover", ""), `200 …"instructions":"Be kind to b.",…`)
	wantMatch(t, postStateless(t, handler.URL+"/mcp/c", "tools/list", ""), `404 …no upstream \"c\"…`)
	for _, name := range []string{"other", "a__other"} {
		wantMatch(t, postStateless(t, handler.URL+"/mcp/b", "tools/call", name), `200 …unknown tool…`)
	}
	answered := make(chan string)
	go func() { answered <- postStateless(t, handler.URL+"/mcp/b", "tools/call", "t") }()
	b.Answer(b.Expect(`…"name":"t"…`), `{}`)
	wantMatch(t, <-answered, `200 …"result":{"resultType":"complete"}}`)
	r.wantLedger(ledger.OK, ledger.Rejected, ledger.Rejected)
}
