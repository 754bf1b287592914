package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// In these tests a scripted server must expect each line that it is sent, so
// wantSilence proves its count of calls. TestMain finds goroutines left over.

const (
	notSent        = `…failed, not sent: …did not run…"outcome":"not_sent"…`
	outcomeUnknown = `…failed, outcome unknown: …may or may not have run…"outcome":"unknown"…`
)

func (r *harness) call(name, x string) <-chan string {
	return callAsync(r.t, r.Gateway, Caller{}, name, `{"x":"`+x+`"}`)
}

func (r *harness) wantServed(server *mcptest.Peer, name string) {
	r.t.Helper()
	call := r.call(name, "fine")
	server.Answer(server.Expect(`…"x":"fine"…`), `{}`)
	wantMatch(r.t, <-call, `{}`)
}

func TestChildThatDiesIsRestarted(t *testing.T) {
	r := newHarness(t, nil, "up")
	server := r.server("up", handshakeEra)
	cutOff := r.call("up__t", "first")
	server.Expect(`…"first"…`)
	server.Send("!spawn", "!detach")
	grandchild, other := r.commands["up"].Accept(), r.commands["up"].Accept()
	server.Send("!stderr out of memory", "!exit 9")
	wantMatch(t, <-cutOff, outcomeUnknown)
	grandchild.ExpectEnd()
	other.ExpectEnd()

	server = r.server("up", handshakeEra)
	wantSilence(server)
	r.until("it is back", func(c *catalog.Catalog) bool { return c.Upstreams[0].Phase == catalog.Live })
	r.wantServed(server, "up__t")
	wantMatch(t, r.log.String(), "…exit status 9…out of memory…")
	r.wantLedger(ledger.Unknown, ledger.OK)
	wantMatch(t, scrape(t, r.Gateway), `…mcp_client_session_duration_seconds_count{error_type="connection_lost",mcpgate_upstream="up",network_transport="pipe"} 1…`)
}

// A sessionLosingServer server is an HTTP upstream of the handshake era.
type sessionLosingServer struct {
	session, calls atomic.Int32
	refusal        func(http.ResponseWriter)
}

func (f *sessionLosingServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	switch request := string(body); {
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case strings.Contains(request, `"initialize"`):
		w.Header().Set("Mcp-Session-Id", fmt.Sprint(f.session.Add(1)))
		fmt.Fprint(w, mcptest.Response(request, `{"protocolVersion":"2025-03-26"}`))
	case r.Header.Get("Mcp-Session-Id") != fmt.Sprint(f.session.Load()):
		f.refusal(w)
	case strings.Contains(request, `"tools/list"`):
		fmt.Fprint(w, mcptest.Response(request, `{"tools":[`+toolWith("t", "x")+`]}`))
	case strings.Contains(request, `"tools/call"`):
		if f.calls.Add(1); strings.Contains(request, "crash") {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, mcptest.Response(request, `{}`))
	}
}

func sessionUnknown(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) }

func atURL(url string) func(*Upstream) {
	return func(u *Upstream) { u.Config = upstreams.Config{Name: u.Name, URL: url} }
}

func TestForgottenSessionIsOpenedAgain(t *testing.T) {
	for name, refusal := range map[string]func(http.ResponseWriter){
		"404": sessionUnknown,
		"400": func(w http.ResponseWriter) {
			http.Error(w, `{"jsonrpc":"2.0","error":{"code":-32000,"message":"Bad Request: No valid session ID provided"},"id":null}`, http.StatusBadRequest)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := &sessionLosingServer{refusal: refusal}
			site := httptest.NewServer(f)
			t.Cleanup(site.Close)
			r := newHarness(t, atURL(site.URL), "up")
			wantMatch(t, <-r.call("up__t", ""), `{}`)
			f.session.Add(1)
			wantMatch(t, <-r.call("up__t", ""), `{}`)
			wantMatch(t, <-r.call("up__t", "crash"), outcomeUnknown)
			if f.calls.Load() != 3 || f.session.Load() != 3 {
				t.Errorf("%d calls ran, and the last session is %d", f.calls.Load(), f.session.Load())
			}
			r.wantLedger(ledger.OK, ledger.OK, ledger.Unknown)
		})
	}
}

func TestUpstreamThatWasDownJoinsLater(t *testing.T) {
	f, up := &sessionLosingServer{refusal: sessionUnknown}, atomic.Bool{}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if up.Load() {
			f.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(site.Close)
	r := newHarness(t, atURL(site.URL), "up")
	old, modern := r.client(handshakeEra, `{}`), r.client(statelessEra, `{}`)
	modern.ask(1, "subscriptions/listen", `"notifications":{"toolsListChanged":true}`)
	modern.Expect(`…acknowledged…`)
	wantListed(t, r.Gateway)
	up.Store(true)
	old.Expect(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	modern.Expect(notification("tools/list_changed", `{"_meta":{"io.modelcontextprotocol/subscriptionId":1}}`))
	if wantMatch(t, <-r.call("up__t", ""), `{}`); f.calls.Load() != 1 {
		t.Errorf("%d calls ran", f.calls.Load())
	}
	r.wantLedger(ledger.OK)
}

func TestTimeoutAndCeiling(t *testing.T) {
	for want, limits := range map[string][2]time.Duration{"timeout": {time.Second, time.Hour}, "max_timeout": {time.Hour, time.Second}} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			r := newHarness(t, func(u *Upstream) { u.Timeout, u.MaxTimeout = limits[0], limits[1] }, "up")
			server := r.server("up", handshakeEra)
			call := r.call("up__t", "slow")
			id := valueAt(server.Expect(`…"slow"…`), "id")
			server.Expect(notification("cancelled", `{"requestId":`+id+`}`))
			wantMatch(t, <-call, `…outcome unknown: …within 1s, the upstream's `+want+`.…`)
			wantSilence(server)
			r.wantLedger(ledger.Unknown)
		})
	}
}

func TestQueueIsBounded(t *testing.T) {
	r := newHarness(t, func(u *Upstream) { u.MaxConcurrent, u.MaxQueue = 1, 1 }, "up")
	server := r.server("up", handshakeEra)
	first := r.call("up__t", "first")
	running := server.Expect(`…"first"…`)
	// Of two more, one finds room to wait.
	waiting, other := r.call("up__t", "later"), r.call("up__t", "later")
	var refused string
	select {
	case refused = <-other:
	case refused = <-waiting:
		waiting = other
	}
	wantMatch(t, refused, notSent)
	wantMatch(t, refused, "…busy, with 1 requests running and 1 waiting…")
	wantSilence(server)
	server.Answer(running, `{}`)
	server.Answer(server.Expect(`…"later"…`), `{}`)
	wantMatch(t, <-first+<-waiting, `{}{}`)
	wantSilence(server)
	r.wantLedger(ledger.OK, ledger.OK, ledger.NotSent)
}

func TestResultIsCapped(t *testing.T) {
	r := newHarness(t, func(u *Upstream) { u.MaxResultBytes = 100 }, "up")
	server := r.server("up", handshakeEra)
	call := r.call("up__t", "big")
	server.Answer(server.Expect(`…"big"…`), `{"text":"`+strings.Repeat("x", 100)+`"}`)
	wantMatch(t, <-call, "…outcome unknown: the answer is larger than the limit of 100 bytes…")
	r.wantServed(server, "up__t")
	r.wantLedger(ledger.Unknown, ledger.OK)
}

func TestChildThatDoesNotReadBlocksNobodyElse(t *testing.T) {
	r := newHarness(t, nil, "stalled", "well")
	stalled, well := r.server("stalled", handshakeEra), r.server("well", handshakeEra)
	stalled.Send("!stop-reading")
	stalled.Expect("ok")
	stuck := r.call("stalled__t", strings.Repeat("x", 2<<20))
	stalled.Expect("stop-reading")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	result, _ := r.CallTool(ctx, Caller{}, Call{Name: "stalled__t"})
	wantMatch(t, string(result), notSent)
	r.wantServed(well, "well__t")
	stalled.Send("!exit 1")
	wantMatch(t, <-stuck, outcomeUnknown)
	r.wantLedger(ledger.NotSent, ledger.OK, ledger.Unknown)
}

func TestSlowClientBlocksNobodyElse(t *testing.T) {
	r := newHarness(t, nil, "up")
	server := r.server("up", handshakeEra)
	slow := r.client(handshakeEra, `{}`)
	slow.ask(1, "tools/call", `"name":"up__t"`, `"progressToken":1`)
	request := server.Expect(`…"tools/call"…`)
	const notes = 300
	note := notification("progress", `{"progressToken":`+valueAt(request, "id")+`,"message":"`+strings.Repeat("x", 100<<10)+`"}`)
	server.Send(slices.Repeat([]string{note}, notes)...)
	server.Answer(request, `{}`)
	r.wantServed(server, "up__t")
	heard := 0
	for !strings.Contains(slow.Expect("…"), `"result"`) {
		heard++
	}
	if heard == 0 || heard >= notes {
		t.Errorf("%d of %d notes were kept for it", heard, notes)
	}
	r.wantLedger(ledger.OK, ledger.OK)
}

func TestEndlessCursorBlocksNobodyElse(t *testing.T) {
	r := newHarness(t, nil, "endless", "well")
	endless, well := r.commands["endless"].Accept(), r.server("well", handshakeEra)
	endless.Handshake()
	for _, cursor := range []string{"1", "2", "1"} {
		page := endless.Expect(`…"tools/list"…`)
		r.wantServed(well, "well__t")
		endless.Answer(page, `{"tools":[`+toolWith("t", "x")+`],"nextCursor":"`+cursor+`"}`)
	}
	endless.ExpectEnd()
	wantListed(t, r.Gateway, "well__t")
	wantMatch(t, r.log.String(), "…repeats a cursor…")
	r.wantLedger(ledger.OK, ledger.OK, ledger.OK)
}

func TestAReloadChecksWhatIsRecorded(t *testing.T) {
	g, _ := start(t, Config{})
	if err := g.Reload(Config{Ledger: LedgerConfig{RecordArguments: "None"}}); err == nil || !strings.Contains(err.Error(), "choose from none") {
		t.Errorf("got %v", err)
	}
}

func TestReload(t *testing.T) {
	r := newHarness(t, nil, "same", "changed", "removed")
	same, changed, removed := r.server("same", handshakeEra), r.server("changed", handshakeEra), r.server("removed", handshakeEra)
	before := r.client(handshakeEra, `{}`)
	inChanged, inRemoved := r.call("changed__t", "old"), r.call("removed__t", "old")
	ofChanged, ofRemoved := changed.Expect(`…"old"…`), removed.Expect(`…"old"…`)

	next := r.cfg
	next.Profile, next.Upstreams = "loose", slices.Clone(r.cfg.Upstreams[:2])
	if err := r.Reload(next); err == nil {
		t.Fatal("a bad configuration was taken")
	}
	wantListed(t, r.Gateway, "same__t", "changed__t", "removed__t")
	next.Profile, next.Upstreams[0].Prefix, next.Upstreams[1].Args = seal.Strict, new("s_"), []string{"--new"}
	if err := r.Reload(next); err != nil {
		t.Fatal(err)
	}
	before.Expect(`…/list_changed"}`)
	wantListed(t, r.Gateway, "s_t", "changed__t")
	successor := r.server("changed", handshakeEra)
	r.wantServed(successor, "changed__t")
	r.wantServed(same, "s_t")

	untilLogged(t, r.log, "stopping a replaced upstream", 2)
	changed.Answer(ofChanged, `{}`)
	removed.Answer(ofRemoved, `{}`)
	wantMatch(t, <-inChanged+<-inRemoved, `{}{}`)
	changed.ExpectEnd()
	removed.ExpectEnd()

	// Only under strict does null stand for absent.
	before.ask(1, "tools/call", `"name":"s_t","arguments":{"x":null}`)
	before.next(t, "…Not executed…")
	handler := httptest.NewServer(r.Handler())
	defer handler.Close()
	if list := postStateless(t, handler.URL+"/mcp", "tools/list", ""); !strings.Contains(list, "s_t") || strings.Contains(list, "null") {
		t.Errorf("a stateless client got %s", list)
	}
	r.until("it has started", (*catalog.Catalog).Started)
	r.client(handshakeEra, `{}`).ask(1, "tools/call", `"name":"s_t","arguments":{"x":null}`)
	same.Expect(`…"arguments":{}}}`)
	r.wantLedger(ledger.OK, ledger.OK, ledger.OK, ledger.OK, ledger.Rejected)
	r.Close()
	if err := r.Reload(next); err == nil {
		t.Error("a closed gateway was reloaded")
	}
}

func TestDrain(t *testing.T) {
	r := newHarness(t, nil, "up")
	r.drainTimeout = time.Minute
	handler := httptest.NewServer(r.Handler())
	defer handler.Close()
	probe := func(path string) string { return statusAndBody(http.Get(handler.URL + path)) }
	wantMatch(t, probe("/healthz")+probe("/readyz"), "200 ok\n503 starting\n")
	server := r.server("up", handshakeEra)
	answered := make(chan string)
	go func() { answered <- postStateless(t, handler.URL+"/mcp", "tools/call", "up__t") }()
	request := server.Expect(`…"tools/call"…`)
	wantMatch(t, probe("/readyz"), "200 ready\n")

	drained := r.drain()
	wantMatch(t, probe("/healthz")+probe("/readyz"), "200 ok\n503 shutting down\n")
	wantMatch(t, postStateless(t, handler.URL+"/mcp", "tools/call", "up__t"), "503 …not sent: the gateway is shutting down…")
	wantSilence(server)
	select {
	case <-drained:
		t.Fatal("the drain left a call behind")
	default:
	}
	server.Answer(request, `{}`)
	wantMatch(t, <-answered, `200 …"result":…`)
	<-drained
	r.wantLedger(ledger.OK)
}

func TestDrainWaitsForACallThatWaitsForItsClient(t *testing.T) {
	r := newHarness(t, nil, "up")
	r.drainTimeout = time.Minute
	server, client := r.server("up", handshakeEra), r.client(statelessEra, allInputs)
	client.ask(1, "tools/call", `"name":"up__t"`)
	request := server.Expect(`…"tools/call"…`)
	server.Send(`{"jsonrpc":"2.0","id":"q",` + question + `}`)
	state := valueAt(client.next(t, "…input_required…"), "result", "requestState")
	drained := r.drain()

	client.ask(2, "tools/call", `"name":"up__t"`)
	client.next(t, "…not sent: the gateway is shutting down…")
	client.ask(3, "tools/call", `"name":"up__t","inputResponses":{"input_1":{}},"requestState":`+state)
	server.Expect(`{"jsonrpc":"2.0","id":"q","result":{}}`)
	server.Answer(request, `{}`)
	client.next(t, `…"id":3,"result":{"resultType":"complete"}}`)
	<-drained
	wantSilence(server)
	r.wantLedger(ledger.OK)
}

// drain returns once a drain has begun. The channel is closed when it is over.
func (r *harness) drain() <-chan struct{} {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		r.Drain()
	}()
	for r.endpoint.Accepting() {
		time.Sleep(time.Millisecond)
	}
	return drained
}

func TestNotReadyWhileTheLedgerIsUnreadable(t *testing.T) {
	file := filepath.Join(t.TempDir(), "not a folder")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	g, _ := start(t, Config{StateDir: file})
	handler := httptest.NewServer(g.Handler())
	defer handler.Close()
	wantMatch(t, statusAndBody(http.Get(handler.URL+"/readyz")), "503 the ledger cannot be read\n")
	wantMatch(t, postStateless(t, handler.URL+"/mcp", "tools/list", ""), "503 …the ledger cannot be read…")
}

func TestAStaleRequestStateIsRejected(t *testing.T) {
	r := newHarness(t, nil, "up")
	server, client := r.server("up", handshakeEra), r.client(statelessEra, `{}`)
	client.ask(1, "tools/call", `"name":"up__t","requestState":"of another server"`)
	client.next(t, `…"code":-32602,…not one that was given out…`)
	wantSilence(server)
	r.wantLedger(ledger.Rejected)
}

func TestEndOfStdinCutsOffWhatOutlastsTheDrain(t *testing.T) {
	r := newHarness(t, nil, "up")
	r.drainTimeout = time.Millisecond
	server := r.server("up", handshakeEra)
	in, feed := net.Pipe()
	var out strings.Builder
	served := make(chan error)
	go func() { served <- r.ServeStdio(t.Context(), in, &out) }()
	(&stdioClient{Peer: mcptest.NewPeer(t, feed), era: statelessEra, capabilities: `{}`}).ask(1, "tools/call", `"name":"up__t"`)
	server.Expect(`…"tools/call"…`)
	if err := errors.Join(feed.Close(), <-served); err != nil {
		t.Fatal(err)
	}
	wantMatch(t, out.String(), outcomeUnknown)
	server.Expect(`…"notifications/cancelled"…`)
	r.wantLedger(ledger.Unknown)
}
