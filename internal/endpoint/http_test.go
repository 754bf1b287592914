package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// do calls ServeHTTP directly. The headers alternate between names and values.
func do(ctx context.Context, s *Server, method, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(ctx, method, "http://127.0.0.1:8742/mcp", strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json; charset=utf-8")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

func openSession(t *testing.T, s *Server) string {
	return do(t.Context(), s, "POST", initialize("2025-03-26")).Header().Get(wire.HeaderSession)
}

func sessionExists(t *testing.T, s *Server, id string) bool {
	return do(t.Context(), s, "POST", request(1, "ping"), wire.HeaderSession, id).Code == http.StatusOK
}

func TestStatuses(t *testing.T) {
	s, _ := newServer(t)
	session := []string{wire.HeaderSession, openSession(t, s)}
	for _, tt := range []struct {
		method, body string
		headers      []string
		status       int
		want         string
	}{
		{"POST", request(1, "who"), session, 200, `{"jsonrpc":"2.0","id":1,"result":{"client":"tester"}}`},
		{"POST", "[" + request(1, "ping") + "]", session, 200, `[{"jsonrpc":"2.0","id":1,"result":{}}]`},
		{"POST", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, session, 202, ""},
		{"POST", request(1, "server/discover"), []string{wire.HeaderRevision, "2026-07-28"}, 400, `…"code":-32602…`},
		{"POST", request(1, "who"), nil, 400, `…"id":1,…POST initialize first…`},
		{"POST", request(1, "who"), []string{wire.HeaderSession, "made-up"}, 404, "…send initialize again…"},
		{"POST", request(1, "who"), append([]string{wire.HeaderRevision, "1999-01-01"}, session...), 400, "…use one of 2025-11-25…"},
		{"POST", request(1, "who"), []string{"Content-Type", "text/plain"}, 415, "…application/json…"},
		{"POST", `{"jsonrpc"`, session, 400, `…"code":-32700…`},
		{"POST", `{"id":9,"x":"` + strings.Repeat("x", maxMessageBytes), session, 413, `…"id":9,…16 MiB…`},
		{"PUT", "", session, 405, "…POST…"},
		{"DELETE", "", session, 204, ""},
		{"GET", "", session, 404, "…"},
	} {
		if got := do(t.Context(), s, tt.method, tt.body, tt.headers...); got.Code != tt.status || !mcptest.Match(tt.want, got.Body.String()) {
			t.Errorf("%s %.60s: got %d %s, want %d %s", tt.method, tt.body, got.Code, got.Body, tt.status, tt.want)
		}
	}
}

func TestHostAndOrigin(t *testing.T) {
	s, _ := newServer(t, "https://App.example/")
	for header, allowed := range map[[2]string]bool{
		{"Host", "localhost:8742"}:                  true,
		{"Host", "[::1]:8742"}:                      true,
		{"Host", "app.example"}:                     true,
		{"Host", "rebound.example:8742"}:            false,
		{"Host", "localhost.rebound.example"}:       false,
		{"Origin", "http://localhost:6274"}:         true,
		{"Origin", "https://app.example"}:           true,
		{"Origin", "http://app.example"}:            false,
		{"Origin", "https://app.example:444"}:       false,
		{"Origin", "http://127.0.0.1.evil.example"}: false,
		{"Origin", "null"}:                          false,
	} {
		got := do(t.Context(), s, "POST", initialize("2025-11-25"), header[:]...)
		if want := map[bool]int{true: 200, false: 403}[allowed]; got.Code != want {
			t.Errorf("%s: got %d, want %d", header, got.Code, want)
		}
		if cors := got.Header().Get("Access-Control-Allow-Origin"); (cors != "") != (header[1] == "https://app.example") {
			t.Errorf("%s: CORS allows %q", header, cors)
		}
	}
	for _, origin := range []string{"*", "app.example", "https://*.example", "https://app.example/path"} {
		if _, err := New(Config{AllowedOrigins: []string{origin}}); err == nil {
			t.Errorf("%q was accepted as an origin", origin)
		}
	}
}

func TestIdleSessionsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newServer(t)
		idle, listening := openSession(t, s), openSession(t, s)
		s.Announce("changed")
		s.Announce("changed")
		stream := make(chan string)
		go func() { stream <- do(t.Context(), s, "GET", "", wire.HeaderSession, listening).Body.String() }()
		time.Sleep(DefaultSessionTimeout + time.Minute)
		if sessionExists(t, s, idle) || !sessionExists(t, s, listening) {
			t.Error("want only the listening session to remain")
		}
		s.Close()
		if got := <-stream; !mcptest.Match("event: message\ndata: {\"jsonrpc\":\"2.0\",\"method\":\"changed\"}\n\n: keep-alive…", got) {
			t.Errorf("the stream carried %.200q", got)
		}
	})
}

func TestSessionsAreCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newServer(t)
		oldest := openSession(t, s)
		time.Sleep(time.Second)
		newer := openSession(t, s)
		for range maxSessions - 1 {
			if _, err := s.openSession(transportInfo{}); err != nil {
				t.Fatal(err)
			}
		}
		if sessionExists(t, s, oldest) || !sessionExists(t, s, newer) {
			t.Error("want the longest idle session to be evicted")
		}
		s.acquireSession(newer, transportInfo{})
		if got := do(t.Context(), s, "POST", initialize("2025-11-25")); got.Code != http.StatusServiceUnavailable {
			t.Errorf("with every session in use, got %d", got.Code)
		}
	})
}

func TestOnlyItsOwnSessionCancelsARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, hanging := newServer(t)
		mine, other := openSession(t, s), openSession(t, s)
		connection, disconnect := context.WithCancel(t.Context())
		go do(connection, s, "POST", request(1, "hang"), wire.HeaderSession, mine)
		running := <-hanging

		const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
		disconnect()
		do(t.Context(), s, "POST", cancel, wire.HeaderSession, other)
		synctest.Wait()
		if running.Err() != nil {
			t.Fatal("a disconnect or another session cancelled the request")
		}
		do(t.Context(), s, "POST", cancel, wire.HeaderSession, mine)
		if cause := context.Cause(running); !errors.Is(cause, errCancelled) {
			t.Errorf("got %v", cause)
		}
	})
}

func TestSessionKeepsItsOwnerAndFirstHeader(t *testing.T) {
	s, _ := newServer(t)
	var got Request
	s.cfg.Handler = func(_ context.Context, r Request) (json.RawMessage, error) {
		got = r
		return json.RawMessage("{}"), nil
	}
	as := func(id string, identity int) context.Context { return WithOwner(t.Context(), Owner{id, identity}) }
	id := do(as("a", 1), s, "POST", initialize("2025-11-25"), "Mcpgate-X", "first", "Authorization", "secret").Header().Get(wire.HeaderSession)
	for _, method := range []string{"POST", "GET", "DELETE"} {
		if status := do(as("b", 1), s, method, request(1, "who"), wire.HeaderSession, id).Code; status != http.StatusNotFound {
			t.Errorf("another owner's %s got %d", method, status)
		}
	}
	do(as("a", 2), s, "POST", request(1, "who"), wire.HeaderSession, id, "Mcpgate-X", "second")
	if got.Owner.Identity != 2 || got.Header.Get("Mcpgate-X") != "second" || got.Client.Header.Get("Mcpgate-X") != "first" || got.Client.Header.Get("Authorization") != "" {
		t.Errorf("the handler got %+v", got)
	}
}
