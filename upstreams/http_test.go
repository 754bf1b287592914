package upstreams

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/mcpgate/mcpgate/internal/mcptest"
)

func TestAgainstMCPGoServer(t *testing.T) {
	echo := func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText(string(r.Params.RawArguments)), nil
	}
	upstream := server.NewMCPServer("real", "1", server.WithToolCapabilities(true), server.WithPaginationLimit(1))
	upstream.AddTool(mcp.NewTool("a"), echo)
	upstream.AddTool(mcp.NewTool("b"), echo)
	remote := httptest.NewServer(server.NewStreamableHTTPServer(upstream, server.WithStateful(true)))
	t.Cleanup(remote.Close)

	w := supervised(t, Config{URL: remote.URL})
	if got := <-w.reports; !slices.Equal(names(got.tools), []string{"a", "b"}) {
		t.Fatalf("got %+v", got)
	}
	if got := <-w.call(t.Context(), `{"name":"a","arguments":{"n":9007199254740993}}`); !strings.Contains(got.result, "9007199254740993") {
		t.Errorf("got %+v", got)
	}
	upstream.AddTool(mcp.NewTool("c"), echo)
	for got := range w.reports {
		if got.err != nil {
			t.Fatal(got.err)
		}
		if slices.Contains(names(got.tools), "c") {
			break
		}
	}
}

// A fakeHTTPServer answers initialize and tools/list itself, leaves calls to the
// test, and records every other message.
type fakeHTTPServer struct {
	*httptest.Server
	calls  atomic.Int32
	others chan string
}

type callHandler func(w http.ResponseWriter, r *http.Request, request string)

func connectedTo(t *testing.T, onCall callHandler) (*testServer, *fakeHTTPServer) {
	s := &fakeHTTPServer{others: make(chan string, 10)}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request := string(body)
		has := func(method string) bool { return strings.Contains(request, `"method":"`+method+`"`) }
		switch {
		case r.URL.Path == "/mcp":
			http.Redirect(w, r, "/mcp/?"+r.URL.RawQuery, http.StatusTemporaryRedirect)
		case r.Header.Get("Authorization") != "Bearer hunter22":
			w.WriteHeader(http.StatusUnauthorized)
		case has("initialize"):
			w.Header().Set("Mcp-Session-Id", "s1")
			fmt.Fprint(w, mcptest.Response(request, `{"protocolVersion":"2025-06-18"}`))
		case r.Header.Get("Mcp-Session-Id") != "s1" || r.Header.Get("Mcp-Protocol-Version") != "2025-06-18":
			w.WriteHeader(http.StatusBadRequest)
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case has("tools/list"):
			fmt.Fprint(w, mcptest.Response(request, `{"tools":null}`))
		case has("tools/call"):
			s.calls.Add(1)
			onCall(w, r, request)
		case !has("notifications/initialized"):
			s.others <- r.Method + " " + request
		}
	}))
	t.Cleanup(s.Close)
	w := supervised(t, Config{URL: s.URL + "/mcp?key=swordfish", Headers: map[string]string{"authorization": "Bearer hunter22", "Idempotency-Key": "k"}})
	if got := <-w.reports; got.err != nil {
		t.Fatal(got.err)
	}
	return w, s
}

func events(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	fmt.Fprint(w, text)
	w.(http.Flusher).Flush()
}

func TestEventStreamThatStaysOpen(t *testing.T) {
	w, s := connectedTo(t, func(w http.ResponseWriter, r *http.Request, _ string) {
		events(w, "id: 0\ndata:\n\n: comment\n\nevent: heartbeat\ndata: tick\n\n"+
			`data: {"jsonrpc":"2.0","id":"p","method":"ping"}`+"\r\n\r\n"+
			"event: message\ndata: {\"jsonrpc\":\"2.0\",\"id\":3,\ndata: \"result\":{\"n\":9007199254740993}}\n\n")
		<-r.Context().Done()
	})
	if got := <-w.call(t.Context(), `{}`); got.result != `{"n":9007199254740993}` {
		t.Errorf("got %+v", got)
	}
	if got := <-s.others; got != `POST {"jsonrpc":"2.0","id":"p","result":{}}` {
		t.Errorf("the server saw %s", got)
	}
	w.Close()
	if got := <-s.others; got != "DELETE " {
		t.Errorf("the server saw %s", got)
	}
}

func TestErrorObjectSurvivesAnyStatus(t *testing.T) {
	const object = `{"code":4711,"message":"no","data":{"n":9007199254740993},"extra":1}`
	for _, status := range []int{http.StatusOK, http.StatusBadRequest, http.StatusInternalServerError} {
		w, _ := connectedTo(t, func(w http.ResponseWriter, _ *http.Request, _ string) {
			w.WriteHeader(status)
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":3,"error":`+object+`}`)
		})
		got := <-w.call(t.Context(), `{}`)
		if answer, ok := errors.AsType[*RPCError](got.err); !ok || answer.Code != 4711 || string(answer.Raw) != object {
			t.Errorf("HTTP %d: got %+v", status, got)
		}
	}
}

func TestHTTPFailures(t *testing.T) {
	var leaked atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { leaked.Store(true) }))
	defer elsewhere.Close()
	status := func(code int) callHandler {
		return func(w http.ResponseWriter, r *http.Request, _ string) {
			w.Header().Set("Location", elsewhere.URL)
			http.Error(w, r.Header.Get("Authorization")+" at "+r.URL.String(), code)
		}
	}
	for name, tt := range map[string]struct {
		onCall  callHandler
		outcome error
		says    string
	}{
		"unauthorized": {status(401), ErrNotSent, "the server answered HTTP 401 Unauthorized: [redacted] at /mcp/?[redacted]; check the credentials…"},
		"bad gateway":  {status(502), ErrOutcomeUnknown, "the server answered HTTP 502…"},
		"redirect":     {status(307), ErrNotSent, "the server answered HTTP 307…"},
		"hang-up":      {func(http.ResponseWriter, *http.Request, string) { panic(http.ErrAbortHandler) }, ErrOutcomeUnknown, "…"},
		"web page":     {func(w http.ResponseWriter, _ *http.Request, _ string) { fmt.Fprint(w, "<html>") }, ErrOutcomeUnknown, "cannot read the server's answer…"},
		"short stream": {func(w http.ResponseWriter, _ *http.Request, _ string) { events(w, ": bye\n\n") }, ErrOutcomeUnknown, "…ended without an answer"},
	} {
		t.Run(name, func(t *testing.T) {
			w, s := connectedTo(t, tt.onCall)
			got := <-w.call(t.Context(), `{}`)
			wantFailure(t, got, tt.outcome, tt.says)
			if told := fmt.Sprint(got.err, &w.log); strings.Contains(told, "hunter22") || strings.Contains(told, "swordfish") {
				t.Errorf("a secret got out: %s", told)
			}
			if s.calls.Load() != 1 || leaked.Load() {
				t.Errorf("sent %d times; followed to another host: %v", s.calls.Load(), leaked.Load())
			}
		})
	}
}

func TestUnreachableServerIsNotSent(t *testing.T) {
	w, s := connectedTo(t, nil)
	s.Close()
	// A request may meet a connection that is not yet known to be closed, which
	// is rightly an unknown outcome. There are two at most.
	for range 2 {
		<-w.call(t.Context(), `{}`)
	}
	wantFailure(t, <-w.call(t.Context(), `{}`), ErrNotSent, "dial tcp…")
}

func TestCancellationReachesHTTPServer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w, s := connectedTo(t, func(_ http.ResponseWriter, r *http.Request, _ string) {
		cancel()
		<-r.Context().Done()
	})
	wantFailure(t, <-w.call(ctx, `{}`), ErrOutcomeUnknown, "context canceled")
	if got := <-s.others; got != `POST {"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":3}}` {
		t.Errorf("the server saw %s", got)
	}
}
