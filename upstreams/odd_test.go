package upstreams

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// oddServer serves the handshake era. It gives each HTTP request to quirk, and
// answers those for which that writes nothing and returns false.
func oddServer(t *testing.T, quirk func(w http.ResponseWriter, r *http.Request, m wire.Message) bool) string {
	var sessions atomic.Int32
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m, _ := wire.Parse(body)
		if m.Method == wire.MethodInitialize {
			w.Header().Set(wire.HeaderSession, fmt.Sprint(sessions.Add(1)))
		}
		switch {
		case m.Method == wire.MethodDiscover:
			w.WriteHeader(http.StatusBadRequest)
		case quirk(w, r, m):
		case m.IsRequest():
			fmt.Fprint(w, plainAnswer(m))
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	}))
	t.Cleanup(remote.Close)
	return remote.URL
}

func plainAnswer(m wire.Message) string {
	result := `{}`
	if m.Method != wire.MethodCallTool {
		result = `{"protocolVersion":"2025-11-25","tools":[]}`
	}
	return string(wire.Response(m.ID, json.RawMessage(result), nil).JSON())
}

func (w *testServer) wantAnswer(t *testing.T) {
	t.Helper()
	if got := <-w.call(t.Context(), `{}`); got.result != `{}` {
		t.Errorf("got %+v", got)
	}
}

func TestCookiesReturnOnlyFromTheServerThatGotThem(t *testing.T) {
	url := oddServer(t, func(w http.ResponseWriter, r *http.Request, m wire.Message) bool {
		who, want := r.Header.Get("Who"), "own=mine"
		if m.Method == wire.MethodInitialize {
			w.Header()["Set-Cookie"] = []string{"node=" + who + "; Path=/; HttpOnly", "own=theirs"}
		} else {
			want += "; node=" + who
		}
		if got := r.Header.Get("Cookie"); got != want {
			t.Errorf("%s %s has the cookies %q, want %q", r.Method, m.Method, got, want)
		}
		return false
	})
	for _, who := range []string{"a", "b"} {
		w := supervised(t, Config{URL: url, Headers: map[string]string{"Who": who, "Cookie": "own=mine"}})
		var calls sync.WaitGroup
		for range 8 {
			calls.Go(func() { w.wantAnswer(t) })
		}
		calls.Wait()
	}
}

func TestBadRequestIsSentAgainOnlyIfTheSessionIsLost(t *testing.T) {
	for _, body := range []string{"", "Invalid session ID", `{"jsonrpc":"2.0","id":null,"error":{"code":-32001,"message":"expired"}}`} {
		var runs atomic.Int32
		var ended sync.Map
		w := supervised(t, Config{URL: oddServer(t, func(w http.ResponseWriter, r *http.Request, m wire.Message) bool {
			session := r.Header.Get(wire.HeaderSession)
			_, refuse := ended.Load(session)
			if !refuse && m.Method == wire.MethodCallTool {
				runs.Add(1)
				if refuse = strings.Contains(string(m.Params), "fail"); !refuse {
					ended.Store(session, true)
				}
			}
			if refuse {
				w.WriteHeader(http.StatusBadRequest)
				fmt.Fprint(w, body)
			}
			return refuse
		})})
		w.wantAnswer(t)
		w.wantAnswer(t)
		wantError(t, (<-w.call(t.Context(), `{"name":"fail"}`)).err, "…HTTP 400…")
		if runs.Load() != 3 {
			t.Errorf("with the body %q, 3 calls ran %d times", body, runs.Load())
		}
	}
}

func TestCallThatEndsItsSessionWithABadRequestRunsOnce(t *testing.T) {
	for _, tc := range []struct {
		failure, lost string
		lostStatus    int
	}{
		{"the tool crashed", "", http.StatusBadRequest},
		{"", "Invalid session ID", http.StatusBadRequest},
		{"", "", http.StatusNotFound},
	} {
		var runs atomic.Int32
		var ended sync.Map
		w := supervised(t, Config{URL: oddServer(t, func(w http.ResponseWriter, r *http.Request, m wire.Message) bool {
			session := r.Header.Get(wire.HeaderSession)
			if _, lost := ended.Load(session); lost {
				w.WriteHeader(tc.lostStatus)
				fmt.Fprint(w, tc.lost)
				return true
			}
			if !strings.Contains(string(m.Params), "fail") {
				return false
			}
			runs.Add(1)
			ended.Store(session, true)
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, tc.failure)
			return true
		})})
		err := (<-w.call(t.Context(), `{"name":"fail"}`)).err
		if runs.Load() != 1 || !errors.Is(err, ErrOutcomeUnknown) || errors.Is(err, ErrNotSent) {
			t.Errorf("%+v: the call ran %d times, and failed with %v", tc, runs.Load(), err)
		}
		w.wantAnswer(t)
	}
}

func TestEventStreamLabelledJSON(t *testing.T) {
	for _, start := range []string{"", "event: message\n", "id: 1\r\n", ": hello\n\n", "\n\nretry: 5\n", "\ufeff"} {
		supervised(t, Config{URL: oddServer(t, func(w http.ResponseWriter, r *http.Request, m wire.Message) bool {
			if m.IsRequest() {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, "%sdata: %s\n\n", start, plainAnswer(m))
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			}
			return m.IsRequest()
		})}).wantAnswer(t)
	}
}

func TestQuotedIDOverHTTP(t *testing.T) {
	supervised(t, Config{URL: oddServer(t, func(w http.ResponseWriter, _ *http.Request, m wire.Message) bool {
		if m.IsRequest() {
			m.ID = wire.String(string(m.ID))
			fmt.Fprint(w, plainAnswer(m))
		}
		return m.IsRequest()
	})}).wantAnswer(t)
}

func TestQuotedAndNullIDsOnStdio(t *testing.T) {
	const nullID = `{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"the shelf is locked"}}`
	child := mcptest.NewStdioServer(t)
	w := supervised(t, configFor(child))
	server := child.Accept()
	server.Handshake()
	list := server.Expect(`…"tools/list"…`)
	server.Send(nullID) // This one is about notifications/initialized.
	server.Answer(list, `{"tools":[]}`)

	call := w.call(t.Context(), `{}`)
	server.Expect(`…"id":3,…`)
	server.Send(`{"jsonrpc":"2.0","id":"3","result":{}}`)
	if got := <-call; got.result != `{}` {
		t.Errorf("with a quoted id, got %+v", got)
	}

	call = w.call(t.Context(), `{}`)
	server.Expect(`…"tools/call"…`)
	server.Send(nullID)
	if answer, ok := errors.AsType[*RPCError]((<-call).err); !ok || answer.Message != "the shelf is locked" {
		t.Errorf("a lone call got %v", answer)
	}

	both := []<-chan outcome{w.call(t.Context(), `{}`), w.call(t.Context(), `{}`)}
	first, second := server.Expect(`…"tools/call"…`), server.Expect(`…"tools/call"…`)
	server.Send(nullID, mcptest.Response(first, `{}`), mcptest.Response(second, `{}`))
	for _, call := range both {
		if got := <-call; got.result != `{}` {
			t.Errorf("one of two calls got %+v", got)
		}
	}
}

func TestResumingRespectsRetryAndOutlastsRefusals(t *testing.T) {
	const retry = 2 * minListenPause
	for _, refusal := range []int{http.StatusServiceUnavailable, http.StatusNotFound} {
		var runs, gets atomic.Int32
		var answer atomic.Value
		began := time.Now()
		w := supervised(t, Config{URL: oddServer(t, func(w http.ResponseWriter, r *http.Request, m wire.Message) bool {
			switch {
			case m.Method == wire.MethodCallTool:
				runs.Add(1)
				answer.Store(plainAnswer(m))
				events(w, fmt.Sprintf("id: 7\ndata:\n\nretry: %d\n\n", retry.Milliseconds()))
			case r.Header.Get("Last-Event-ID") != "7":
				return false
			case time.Since(began) < retry:
				t.Error("the stream was resumed sooner than the server allowed")
			case gets.Add(1) == 1:
				w.WriteHeader(refusal)
			default:
				events(w, fmt.Sprintf("data: %s\n\n", answer.Load()))
			}
			return true
		})})
		if refusal == http.StatusNotFound {
			wantFailure(t, <-w.call(t.Context(), `{}`), ErrOutcomeUnknown, "…without an answer")
		} else {
			w.wantAnswer(t)
		}
		if runs.Load() != 1 {
			t.Errorf("HTTP %d: the call ran %d times", refusal, runs.Load())
		}
	}
}

func TestListeningResumesFromTheLastEvent(t *testing.T) {
	var gets atomic.Int32
	seen := make(chan string, 4)
	supervised(t, Config{URL: oddServer(t, func(w http.ResponseWriter, r *http.Request, _ wire.Message) bool {
		if r.Method != http.MethodGet {
			return false
		}
		seen <- r.Header.Get(wire.HeaderSession) + ":" + r.Header.Get("Last-Event-ID")
		switch gets.Add(1) {
		case 1:
			events(w, "id: 7\ndata:\n\n")
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			w.WriteHeader(http.StatusBadRequest) // It has forgotten the event, and not the session.
		default:
			<-r.Context().Done()
		}
		return true
	})})
	if got := []string{<-seen, <-seen, <-seen, <-seen}; !slices.Equal(got, []string{"1:", "1:7", "1:7", "1:"}) {
		t.Errorf("the sessions and events of the GETs were %q", got)
	}
}

func TestEmptyCursor(t *testing.T) {
	page := func(name, more string) string { return `"result":{"tools":[{"name":"` + name + `"}]` + more + `}` }
	const empty = `,"nextCursor":""`
	for name, tt := range map[string]struct {
		pages []string
		want  string
	}{
		"leads on":          {[]string{page("a", empty), page("b", empty), page("c", "")}, "a b c"},
		"repeats the page":  {[]string{page("a", empty), page("a", empty)}, "a"},
		"starts over":       {[]string{page("a", `,"nextCursor":"2"`), page("b", empty), page("a", `,"nextCursor":"2"`)}, "a b"},
		"has an empty page": {[]string{page("a", empty), `"result":{"tools":[]` + empty + `}`}, "a"},
		"is refused":        {[]string{page("a", empty), `"error":{"code":-32602,"message":"bad cursor"}`}, "a"},
	} {
		var asked atomic.Int32
		var log mcptest.Log
		listing, err := List(t.Context(), Config{URL: oddServer(t, func(w http.ResponseWriter, _ *http.Request, m wire.Message) bool {
			if m.Method == wire.MethodListTools {
				fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, m.ID, tt.pages[asked.Add(1)-1])
			}
			return m.Method == wire.MethodListTools
		})}, log.Logger())
		if got := strings.Join(names(listing.Tools), " "); err != nil || got != tt.want || strings.Contains(log.String(), "set aside") {
			t.Errorf("one that %s: got %q and %v, want %q; the log has %s", name, got, err, tt.want, &log)
		}
	}
}
