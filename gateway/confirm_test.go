package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	sayYes = `{"action":"accept","content":{"allow":true}}`
	canAsk = `{"elicitation":{}}`
)

// askingBank has every payment confirmed.
func askingBank(t *testing.T, limits ...policy.Limit) *bank {
	b := newBank(t, nil)
	b.cfg.Policy = mustPolicy(t, []policy.Rule{{Name: "payments", Effect: policy.Ask, Message: "This moves money."}}, limits...)
	return b
}

// A user answers the questions of a stdio client.
type user struct {
	*mcptest.Peer
	t     *testing.T
	calls int
}

func connectUser(t *testing.T, g *Gateway) *user {
	near, far := net.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- g.ServeStdio(ctx, far, far) }()
	t.Cleanup(func() { cancel(); <-served })
	return &user{t: t, Peer: mcptest.NewPeer(t, near)}
}

func initialize(t *testing.T, g *Gateway, capabilities string) *user {
	p := connectUser(t, g)
	p.request("initialize", `"protocolVersion":"2025-11-25","capabilities":`+capabilities)
	p.next(`…"serverInfo"…`)
	return p
}

// next is Expect, but passes over list_changed notifications.
func (p *user) next(pattern string) string {
	p.t.Helper()
	line := p.Expect("…")
	for strings.Contains(line, "/list_changed") {
		line = p.Expect("…")
	}
	if !mcptest.Match(pattern, line) {
		p.t.Fatalf("\n got %.2000s\nwant %s", line, pattern)
	}
	return line
}

func (p *user) request(method, members string) {
	p.calls++
	p.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, p.calls, method, members))
}

func (p *user) pay(arguments, meta string) {
	p.request("tools/call", `"name":"bank__pay","arguments":`+arguments+`,"_meta":{`+meta+`}`)
}

// payInRounds returns the result. Its round is empty, or from answering.
func (p *user) payInRounds(arguments, round string) string {
	p.request("tools/call", `"name":"bank__pay","arguments":`+arguments+round+
		`,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":`+canAsk+`}`)
	return p.next("…")
}

// answering returns the members that answer an interim result's one question.
func answering(t *testing.T, interim, answer string) string {
	t.Helper()
	found := regexp.MustCompile(`"inputRequests":\{("\w+").*("requestState":"[^"]+")`).FindStringSubmatch(interim)
	if found == nil {
		t.Fatalf("no question in %s", interim)
	}
	return `,"inputResponses":{` + found[1] + `:` + answer + `},` + found[2]
}

func TestAskShowsTheExactCallAndTakesOnlyAYes(t *testing.T) {
	b := askingBank(t)
	b.cfg.OnMismatch = seal.MismatchRepair
	p := initialize(t, b.gateway(), canAsk)
	const key = `"mcpgate/idempotency-key":"k"`
	question := func() string {
		p.pay(`{"cents":"9007199254740993","to_account":"a\u202eb\n"}`, key)
		return p.next(`…"method":"elicitation/create","params":{"message":` +
			`"Allow the tool pay of bank?\nThis moves money.\n  cents: 9007199254740993\n  toAccount: \"a\\u202eb\\n\""…`)
	}
	for _, no := range []string{`{"action":"decline"}`, `{"action":"cancel","content":{"allow":true}}`, `{"action":"accept"}`, `{"action":"accept","content":{"allow":false}}`} {
		p.Answer(question(), no)
		p.next(`…Not executed…"reason":"not_confirmed"…"rule":"payments"…`)
	}
	p.Send(strings.Replace(mcptest.Response(question(), `{"code":-1,"message":"no screen"}`), `"result"`, `"error"`, 1))
	p.next(`…Not executed…no screen…`)
	b.wantPaid(0)
	b.recorded("denied denied denied denied denied")

	// The key is still free, its replay asks nothing, and a new call asks again.
	p.Answer(question(), sayYes)
	p.next(`…receipt 1…`)
	p.pay(`{"cents":9007199254740993,"toAccount":"a\u202eb\n"}`, key)
	p.next(`…receipt 1…mcpgate/replay…`)
	p.pay(`{"cents":9007199254740993,"toAccount":"a\u202eb\n"}`, "")
	p.next(`…elicitation/create…`)
	b.wantPaid(1)
}

func TestAskDeniesWhatCannotBeAsked(t *testing.T) {
	b := askingBank(t)
	g := b.gateway()
	const cannot = `…Not executed…this client cannot ask…"reason":"not_confirmed"…`
	wantMatch(t, pay(t, g, Caller{}, `{"cents":1}`, ""), cannot)
	wantMatch(t, payOverHTTP(t, g, `{"cents":1}`, ""), cannot)
	for _, capabilities := range []string{`{}`, `{"elicitation":{"url":{}}}`} {
		p := initialize(t, g, capabilities)
		p.pay(`{"cents":1}`, "")
		p.next(cannot)
	}
	p := initialize(t, g, canAsk)
	p.pay(`{"cents":1,"toAccount":"`+strings.Repeat("a", (64<<10))+`"}`, "")
	p.next(`…Not executed…64 KiB…`)
	b.wantPaid(0)
}

func TestAskKeepsFixedArgumentsToItself(t *testing.T) {
	b := askingBank(t)
	b.cfg.Upstreams[0].Curation.Overrides = map[string]Override{"pay": {Schema: &seal.Overrides{Fix: map[string]json.RawMessage{"toAccount": []byte(`"ours"`)}}}}
	p := initialize(t, b.gateway(), canAsk)
	p.pay(`{"cents":1}`, "")
	p.Answer(p.next(`…money.\n  cents: 1","requestedSchema"…`), sayYes)
	p.next(`…receipt 1…`)
	wantMatch(t, *b.latest.Load(), `…"toAccount":"ours"…`)
}

func TestAStatelessConfirmationIsForOneCallOnceOnAnyGateway(t *testing.T) {
	b := askingBank(t)
	here, there := connectUser(t, b.gateway()), connectUser(t, b.gateway())
	const asked = `…"resultType":"input_required"…cents: …`
	yes := answering(t, here.payInRounds(`{"cents":1}`, ""), sayYes)
	wantMatch(t, there.payInRounds(`{"cents":1000}`, yes), asked)
	wantMatch(t, there.payInRounds(`{"cents":1}`, strings.Replace(yes, peer.ConfirmationState, peer.ConfirmationState+"A", 1)), asked)
	wantMatch(t, there.payInRounds(`{"cents":1}`, `,"inputResponses":{"`+"mcpgate_confirm"+`":`+sayYes+`}`), asked)
	b.wantPaid(0)
	wantMatch(t, there.payInRounds(`{"cents":1}`, yes), `…receipt 1…`)
	wantMatch(t, here.payInRounds(`{"cents":1}`, yes), asked)

	// Nor can a no be turned into a yes.
	no := answering(t, here.payInRounds(`{"cents":2}`, ""), `{"action":"decline"}`)
	wantMatch(t, there.payInRounds(`{"cents":2}`, no), `…"reason":"not_confirmed"…`)
	wantMatch(t, there.payInRounds(`{"cents":2}`, strings.Replace(no, `{"action":"decline"}`, sayYes, 1)), asked)
	b.wantPaid(1)
}

func TestAStatelessClientIsAskedWithoutALedgerToo(t *testing.T) {
	b := askingBank(t)
	b.cfg.StateDir = ""
	p := connectUser(t, b.gateway())
	yes := answering(t, p.payInRounds(`{"cents":1}`, ""), sayYes)
	wantMatch(t, p.payInRounds(`{"cents":1}`, yes), `…receipt 1…`)
	wantMatch(t, p.payInRounds(`{"cents":1}`, yes), `…"error"…`)
	b.wantPaid(1)
}

func TestAnUpstreamsOwnRoundsAreNeitherConfirmedNorCountedAgain(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request, _ := wire.ParseObject(body)
		result := `{"resultType":"input_required","inputRequests":{"pin":{"method":"elicitation/create","params":{"message":"PIN?"}}},"requestState":"theirs"}`
		switch params := request.Object("params"); {
		case request.Text("method") == wire.MethodDiscover:
			result = `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`
		case request.Text("method") == wire.MethodListTools:
			result = `{"tools":[` + toolWith("pay", "to") + `]}`
		case params.Get("requestState") != nil || params.Get("inputResponses") != nil:
			result = `{"content":[],"got":[` + string(params.Get("requestState")) + `,` + string(params.Get("inputResponses")) + `]}`
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, mcptest.Response(string(body), result))
	}))
	t.Cleanup(upstream.Close)
	b := askingBank(t, policy.Limit{Calls: 1, Period: 1000 * time.Hour})
	b.cfg.Upstreams[0].Config = upstreams.Config{Name: "bank", URL: upstream.URL, Revision: "2026-07-28"}
	p := connectUser(t, b.gateway())

	theirs := p.payInRounds(`{}`, answering(t, p.payInRounds(`{}`, ""), sayYes))
	wantMatch(t, theirs, `…PIN?…`)
	pin := answering(t, theirs, `{"action":"accept"}`)
	wantMatch(t, p.payInRounds(`{}`, pin), `…"got":["theirs",{"pin":{"action":"accept"}}]…`)
	wantMatch(t, p.payInRounds(`{}`, pin), `…"reason":"rate_limited"…`)
}

func TestAnEditIsAskedAboutOnceAndHoldsUpNobody(t *testing.T) {
	g, server := startEditor(t, Config{Policy: mustPolicy(t, []policy.Rule{
		{Effect: policy.Allow, Match: policy.Match{Callers: []string{"trusted"}}},
		{Effect: policy.Ask, Match: policy.Match{Tools: []string{"put"}}},
	})}, nil)
	p := initialize(t, g, canAsk)
	p.request("tools/call", `"name":"apply_patch","arguments":`+twoFiles)
	readBoth := func(b string) { server.read("/a", "old"); server.read("/b", b) }
	readBoth("old")
	question := p.next(`…name: \"/a\"\n  text: \"new\"\n…name: \"/b\"\n  text: \"new\""…`)

	other := callAsync(t, g, Caller{Name: "trusted"}, "apply_patch", oneFile)
	server.read("/a", "old")
	server.writeA()
	<-other

	// What was confirmed is no longer what would be written.
	p.Answer(question, sayYes)
	readBoth(`old\nmore`)
	p.Answer(p.next(`…text: \"new\\nmore\"…`), sayYes)
	readBoth(`old\nmore`)
	server.writeA()
	server.Answer(server.Expect(`…"name":"/b","text":"new\nmore"…`), `{"content":[]}`)
	if result := p.next(`…"id":2,"result"…`); strings.Contains(result, `"isError":true`) {
		t.Error(result)
	}
}

func TestAnEditsReadCanNeedConfirmingToo(t *testing.T) {
	g, server := startEditor(t, Config{Policy: mustPolicy(t, []policy.Rule{{Effect: policy.Ask, Match: policy.Match{Tools: []string{"get"}}}})}, nil)
	p := initialize(t, g, canAsk)
	for _, answer := range []string{`{"action":"decline"}`, sayYes} {
		p.request("tools/call", `"name":"apply_patch","arguments":`+oneFile)
		if p.Answer(p.next(`…Allow the tool get of up?…`), answer); answer != sayYes {
			p.next(`…"reason":"not_confirmed"…`)
		}
	}
	server.read("/a", "old")
	server.writeA()
	p.next(`…"id":3,"result"…`)
}
