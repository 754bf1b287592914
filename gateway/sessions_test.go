package gateway

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
)

const callInSession = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"up__t"}}`

func post(ctx context.Context, handler http.Handler, session, body string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/mcp", strings.NewReader(body))
	r.Header = http.Header{"Content-Type": {"application/json"}, wire.HeaderSession: {session}}
	handler.ServeHTTP(w, r)
	return w
}

func openSession(t *testing.T, handler http.Handler) string {
	return post(t.Context(), handler, "", `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`).Header().Get(wire.HeaderSession)
}

// A session goes idle with a call still running if its client's connection breaks.
func TestASessionThatEndsTakesItsCallAlong(t *testing.T) {
	for name, tt := range map[string]struct {
		timeout time.Duration
		others  int
	}{"it expires": {timeout: 2 * time.Second}, "it makes room": {others: 4096}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command := mcptest.NewStdioServer(t)
			r := &harness{t: t, commands: map[string]*mcptest.StdioServer{"up": command}}
			r.Gateway, r.log = start(t, Config{Upstreams: []Upstream{stdioUpstream("up", command)}, StateDir: t.TempDir(), SessionTimeout: tt.timeout})
			server, handler := r.server("up", handshakeEra), r.Handler()
			session := openSession(t, handler)
			connection, disconnect := context.WithCancel(t.Context())
			answered := make(chan string)
			go func() { answered <- post(connection, handler, session, callInSession).Body.String() }()
			server.Expect(`…"tools/call"…`)
			disconnect()
			for range 2 * tt.others {
				openSession(t, handler)
			}
			server.Expect(`…"notifications/cancelled"…`)
			wantMatch(t, <-answered, outcomeUnknown)

			late := post(t.Context(), handler, session, callInSession)
			wantMatch(t, late.Result().Status+late.Body.String(), "404 …send initialize again…")
			wantSilence(server)
			go func() { answered <- post(t.Context(), handler, openSession(t, handler), callInSession).Body.String() }()
			server.Answer(server.Expect(`…"tools/call"…`), `{}`)
			wantMatch(t, <-answered, `…"result":{}}`)
			r.wantLedger(ledger.Unknown, ledger.OK)
		})
	}
}
