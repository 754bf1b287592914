package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// An era is one of the two kinds of revision, on either side of a gateway.
type era string

const (
	handshakeEra era = "2025-11-25"
	statelessEra era = "2026-07-28"

	allInputs  = `{"elicitation":{},"sampling":{},"roots":{}}`
	everything = `{"tools":{},"prompts":{},"resources":{"subscribe":true},"completions":{},"logging":{}}`
	greeting   = `{"name":"greet","arguments":[{"name":"who","required":true},{"name":"tone"}]}`
)

func inEveryPairing(t *testing.T, test func(t *testing.T, client, server era)) {
	for _, client := range []era{handshakeEra, statelessEra} {
		for _, server := range []era{handshakeEra, statelessEra} {
			t.Run(fmt.Sprint(client, " to ", server), func(t *testing.T) { test(t, client, server) })
		}
	}
}

// A harness is a gateway with a ledger, whose upstreams the test plays.
type harness struct {
	*Gateway
	t        *testing.T
	cfg      Config
	log      *mcptest.Log
	commands map[string]*mcptest.StdioServer
}

// newHarness starts the named upstreams, of which tweak, if any, changes the first.
func newHarness(t *testing.T, tweak func(*Upstream), names ...string) *harness {
	r := &harness{t: t, commands: map[string]*mcptest.StdioServer{}, cfg: Config{Profile: seal.Exact, StateDir: t.TempDir(), ListWait: time.Minute}}
	for _, name := range names {
		r.commands[name] = mcptest.NewStdioServer(t)
		r.cfg.Upstreams = append(r.cfg.Upstreams, stdioUpstream(name, r.commands[name]))
	}
	if tweak != nil {
		tweak(&r.cfg.Upstreams[0])
	}
	r.Gateway, r.log = start(t, r.cfg)
	return r
}

// server plays the start of an upstream's next process. It has the prompt greet
// and, unless others are given, the tool t.
func (r *harness) server(name string, in era, tools ...string) *mcptest.Peer {
	r.t.Helper()
	p := r.commands[name].Accept()
	opening := p.Expect("…")
	description := `"capabilities":` + everything + `,"instructions":"Be kind to ` + name + `."}`
	if in == statelessEra {
		if strings.Contains(opening, `"initialize"`) {
			p.Send(refusalOf(opening, wire.CodeBadRevision))
			opening = p.Expect(`…"server/discover"…`)
		}
		p.Answer(opening, `{"supportedVersions":["2026-07-28"],`+description)
	} else {
		p.Answer(opening, `{"protocolVersion":"2025-11-25",`+description)
		p.Expect(`…"notifications/initialized"…`)
	}
	if tools == nil {
		tools = []string{toolWith("t", "x")}
	}
	p.List(tools...)
	p.Answer(p.Expect(`…"prompts/list"…`), `{"prompts":[`+greeting+`]}`)
	return p
}

// until waits for a catalog of which something holds.
func until(t *testing.T, g *Gateway, what string, holds func(*catalog.Catalog) bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := g.registry.Await(ctx, &peer.Peer{}, holds); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func (r *harness) until(what string, holds func(*catalog.Catalog) bool) {
	r.t.Helper()
	until(r.t, r.Gateway, what, holds)
}

// untilLogged waits until the log has a text so many times.
func untilLogged(t *testing.T, log *mcptest.Log, text string, times int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); strings.Count(log.String(), text) < times; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%q was not logged %d times in %s", text, times, log)
		}
	}
}

// wantLedger compares the outcomes of all calls so far, in any order.
func (r *harness) wantLedger(want ...ledger.Outcome) {
	r.t.Helper()
	r.audit.Ledger.Calls.Flush()
	records, err := r.audit.Ledger.Calls.List(r.t.Context(), ledger.Filter{}, 100)
	var got []ledger.Outcome
	for _, record := range records {
		got = append(got, record.Outcome)
	}
	slices.Sort(got)
	if slices.Sort(want); err != nil || !slices.Equal(got, want) {
		r.t.Errorf("the ledger has %v, %v; want %v", got, err, want)
	}
}

// A stdioClient is a client on stdio.
type stdioClient struct {
	*mcptest.Peer
	era          era
	capabilities string
	hello        string // the answer to its first request
	disconnect   func() error
}

// client connects once the upstreams have started. Their list_changed follows the
// catalog that says so, and on a busy machine may still reach it; see [stdioClient.next].
func (r *harness) client(in era, capabilities string) *stdioClient {
	r.t.Helper()
	r.until("all have started", (*catalog.Catalog).Started)
	near, far := socketPair(r.t)
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = r.ServeStdio(context.Background(), far, far)
	}()
	r.t.Cleanup(func() { <-served })
	p := &stdioClient{Peer: mcptest.NewPeer(r.t, near), era: in, capabilities: capabilities, disconnect: near.Close}
	if in == statelessEra {
		p.ask(0, "server/discover", "")
	} else {
		p.ask(0, "initialize", `"protocolVersion":"2025-11-25","capabilities":`+capabilities)
	}
	p.hello = p.next(r.t, `…"id":0,"result":…`)
	return p
}

// socketPair has buffers, as real pipes do and net.Pipe does not.
func socketPair(t *testing.T) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		defer listener.Close()
		if near, err = net.Dial("tcp", listener.Addr().String()); err == nil {
			far, err = listener.Accept()
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = far.Close() })
	return near, far
}

// ask sends a request, given the members of its params and of their _meta.
func (p *stdioClient) ask(id int, method, params string, meta ...string) {
	if p.era == statelessEra {
		meta = append(meta, `"io.modelcontextprotocol/protocolVersion":"2026-07-28"`, `"io.modelcontextprotocol/clientCapabilities":`+p.capabilities)
	}
	params = strings.TrimPrefix(params+`,"_meta":{`+strings.Join(meta, ",")+`}`, ",")
	p.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, id, method, params))
}

// next is Expect, past any list_changed notifications, which can come at any time.
func (p *stdioClient) next(t *testing.T, pattern string) string {
	t.Helper()
	for {
		if line := p.Expect("…"); !strings.Contains(line, "/list_changed") {
			wantMatch(t, line, pattern)
			return line
		}
	}
}

func refusalOf(request string, code int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"no"}}`, valueAt(request, "id"), code)
}

func notification(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/%s","params":%s}`, method, params)
}

// valueAt returns the JSON at a path of keys.
func valueAt(text string, path ...string) string {
	value := json.RawMessage(text)
	for _, key := range path {
		object, _ := wire.ParseObject(value)
		value = object.Get(key)
	}
	return string(value)
}

// wantSilence proves that a server was sent nothing more, as the answer to its
// ping is the next that it gets.
func wantSilence(server *mcptest.Peer) {
	server.Send(`{"jsonrpc":"2.0","id":"sync","method":"ping"}`)
	server.Expect(`{"jsonrpc":"2.0","id":"sync","result":{}}`)
}
