package upstreams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
)

func (w *testServer) untilListed(t *testing.T, want ...string) {
	t.Helper()
	for timeout := time.After(time.Minute); ; {
		select {
		case got := <-w.reports:
			if got.err == nil && slices.Equal(names(got.tools), want) {
				return
			}
		case <-timeout:
			t.Fatalf("never listed %q; the log is %s", want, &w.log)
		}
	}
}

func TestServerThatExitsOrIgnoresTheFirstRequest(t *testing.T) {
	t.Parallel()
	child := mcptest.NewStdioServer(t)
	w := supervised(t, configFor(child))
	for _, method := range []string{"initialize", "server/discover", "initialize"} {
		process := child.Accept()
		process.Expect(`…"method":"` + method + `"…`)
		process.Send("!exit 1")
	}
	process := child.Accept()
	process.Expect(`…"method":"server/discover"…`)
	process.Handshake()
	process.List(`{"name":"a"}`)
	w.untilListed(t, "a")
}

func echoing() *server.MCPServer {
	upstream := server.NewMCPServer("real", "1", server.WithToolCapabilities(true))
	schema := `{"type":"object","properties":{"in":{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}}}`
	upstream.AddTool(mcp.NewToolWithRawSchema("é", "", json.RawMessage(schema)), func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText(r.Header.Get("Mcp-Protocol-Version") + " " + r.Header.Get("Mcp-Name") + " " + r.Header.Get("Mcp-Param-Region")), nil
	})
	return upstream
}

func TestEveryRevisionOverHTTP(t *testing.T) {
	remote := httptest.NewServer(server.NewStreamableHTTPServer(echoing()))
	t.Cleanup(remote.Close)
	for pinned, want := range map[string]string{
		"": "2026-07-28 =?base64?w6k=?= =?base64?IGV1?=", "2025-11-25": "2025-11-25  ", "2025-06-18": "2025-06-18  ", "2025-03-26": "2025-03-26  ", "2024-11-05": "2024-11-05  ",
	} {
		w := supervised(t, Config{URL: remote.URL, Revision: pinned})
		if got := <-w.call(t.Context(), `{"name":"é","arguments":{"in":{"region":" eu"}}}`); !strings.Contains(got.result, `"text":"`+want+`"`) {
			t.Errorf("pinned to %q, got %+v", pinned, got)
		}
	}
}

func TestOldSSETransport(t *testing.T) {
	remote := httptest.NewServer(server.NewSSEServer(echoing()))
	t.Cleanup(remote.Close)
	for _, declared := range []bool{true, false} {
		w := supervised(t, Config{URL: remote.URL + "/sse", SSE: declared})
		for range 2 {
			w.untilListed(t, "é")
			if got := <-w.call(t.Context(), `{"name":"é"}`); !strings.Contains(got.result, `"content"`) {
				t.Errorf("got %+v", got)
			}
			remote.CloseClientConnections()
		}
		w.Close()
	}
}

func TestOldSSEKeepsToItsOrigin(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other origin was called") }))
	defer elsewhere.Close()
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		events(w, "event: endpoint\ndata: "+elsewhere.URL+"\n\n")
		<-r.Context().Done()
	}))
	defer remote.Close()
	_, err := List(t.Context(), Config{URL: remote.URL, SSE: true}, nil)
	wantError(t, err, "…another origin")
}

func TestInterruptedStreamIsResumedNotResent(t *testing.T) {
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch request := string(body); {
		case r.Header.Get("Last-Event-ID") == "7":
			events(w, `data: {"jsonrpc":"2.0","id":3,"result":{"resumed":true}}`+"\n\n")
		case strings.Contains(request, "tools/call"):
			events(w, "id: 7\ndata:\n\n")
		default:
			fmt.Fprint(w, mcptest.Response(request, `{"protocolVersion":"2025-11-25","tools":[]}`))
		}
	}))
	t.Cleanup(remote.Close)
	if got := <-supervised(t, Config{URL: remote.URL}).call(t.Context(), `{}`); got.result != `{"resumed":true}` {
		t.Errorf("got %+v", got)
	}
}

func TestProgressAndInputExtendTheTimeoutUpToMaxTimeout(t *testing.T) {
	progress := func(c *conn, _ *requestTimer) {
		c.receive(wireMessage(t, `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1}}`), nil)
	}
	for name, tt := range map[string]struct {
		event func(*conn, *requestTimer)
		times int
		want  time.Duration
	}{
		"silence":             {progress, 0, time.Minute},
		"progress":            {progress, 2, 2*50*time.Second + time.Minute},
		"endless progress":    {progress, 99, 10 * time.Minute},
		"a request for input": {func(_ *conn, timer *requestTimer) { timer.pause() }, 1, 10 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, timer := startTimer(t.Context(), time.Minute, 10*time.Minute)
			defer timer.stop()
			c := &conn{}
			c.calls.add([]byte("1"), &call{caller: Caller{Progress: true}, timer: timer})
			for range tt.times {
				if sleep(ctx, 50*time.Second) == nil {
					tt.event(c, timer)
				}
			}
			<-ctx.Done()
			if time.Since(timer.started) != tt.want {
				t.Errorf("with %s it ended after %v: %v", name, time.Since(timer.started), context.Cause(ctx))
			}
		})
	}
}

func TestCallThatWaitsOutARestartIsSentOnce(t *testing.T) {
	w, first, child := running(t)
	cutOff := w.call(t.Context(), `{}`)
	first.Expect("…")
	first.Send("!exit 1")
	wantFailure(t, <-cutOff, ErrOutcomeUnknown, "…")
	waiting := w.call(t.Context(), `{"n":2}`)
	second := child.Accept()
	second.Handshake()
	second.List(`{"name":"a"}`)
	w.untilListed(t, "a")
	if len(waiting) > 0 && errors.Is((<-waiting).err, ErrNotSent) {
		waiting = w.call(t.Context(), `{"n":2}`) // This machine took too long to start a process.
	}
	second.Answer(second.Expect(`…{"n":2}}`), `{}`)
	if got := <-waiting; got.err != nil {
		t.Error(got.err)
	}
}

func wireMessage(t *testing.T, text string) wire.Message {
	m, err := wire.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}
