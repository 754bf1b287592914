package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func initialize(revision string) string {
	return `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + revision + `","clientInfo":{"name":"tester"}}}`
}

func request(id int, method string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q}`, id, method)
}

// newServer returns a server with the methods "hang", "slow" and "panic". Any
// other returns the client's name. "hang" sends its context on the channel.
func newServer(t *testing.T, origins ...string) (*Server, <-chan context.Context) {
	hanging := make(chan context.Context, 1)
	s, err := New(Config{
		AllowedOrigins: origins, Log: slog.New(slog.DiscardHandler),
		Handler: func(ctx context.Context, r Request) (json.RawMessage, error) {
			switch r.Method {
			case "hang":
				hanging <- ctx
				<-ctx.Done()
			case "slow":
				time.Sleep(time.Second) // Only tests on synctest's fake clock call this.
			case "panic":
				panic("bug")
			}
			return fmt.Appendf(nil, `{"client":%q}`, r.Client.Name), context.Cause(ctx)
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s, hanging
}

func connect(t *testing.T, s *Server) *mcptest.Peer {
	clientEnd, serverEnd := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = s.ServeStdio(context.Background(), serverEnd, serverEnd, time.Millisecond)
	}()
	t.Cleanup(func() { <-done })
	return mcptest.NewPeer(t, clientEnd)
}

func TestHandshake(t *testing.T) {
	s, _ := newServer(t)
	for asked, want := range map[string]string{"2024-11-05": "2024-11-05", "2025-06-18": "2025-06-18", "2026-07-28": "2025-11-25", "1.0": "2025-11-25"} {
		client := connect(t, s)
		client.Send(request(1, "server/discover"))
		client.Expect(`…"id":1,"error":{"code":-32602,…`)
		client.Send(request(2, "who"))
		client.Expect(`…"id":2,"error":{"code":-32600,"message":"send initialize first"}}`)
		client.Send(initialize(asked))
		client.Expect(`…"result":{"protocolVersion":"` + want + `",…`)
		client.Send(strings.ReplaceAll(initialize(asked), "tester", "impostor"))
		client.Expect(`…"result":…`)
		client.Send(request(3, "who"))
		client.Expect(`{"jsonrpc":"2.0","id":3,"result":{"client":"tester"}}`)
	}
}

func TestBadInputLeavesTheSessionServing(t *testing.T) {
	s, hanging := newServer(t)
	client := connect(t, s)
	client.Send(initialize("2025-11-25"), request(1, "hang"))
	client.Expect("…")
	<-hanging
	for _, tt := range [][2]string{
		{`{"jsonrpc":`, `…"id":null,"error":{"code":-32700,…`},
		{`[]`, `…"id":null,"error":{"code":-32600,"message":"the batch is empty"}}`},
		{"[" + request(2, "who") + "]", `…"code":-32600,…has no batches…`},
		{request(1, "who"), `…"id":1,…still running…`},
		{`{"jsonrpc":"2.0","id":3,"method":"who","params":[]}`, `…"id":3,"error":{"code":-32602,…`},
		{`{"jsonrpc":"2.0","id":4,"method":"who","params":{"name":"a","name":"b"}}`, `…"id":4,"error":{"code":-32602,…appears twice…`},
		{`{"jsonrpc":"2.0","id":5,"method":"` + strings.Repeat("x", maxMessageBytes) + `"}`, `…"id":5,…limit of 16 MiB…`},
		{request(6, "panic"), `…"id":6,"error":{"code":-32603,…`},
		{request(7, "ping"), `{"jsonrpc":"2.0","id":7,"result":{}}`},
	} {
		client.Send(tt[0])
		client.Expect(tt[1])
	}
	client.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
}

func TestBatch(t *testing.T) {
	s, _ := newServer(t)
	client := connect(t, s)
	client.Send(initialize("2025-03-26"))
	client.Expect("…")
	client.Send(`[{"jsonrpc":"2.0","method":"notifications/initialized"}]`,
		"["+request(1, "who")+",5,"+request(2, "hang")+`,{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}]`)
	client.Expect(`[{"jsonrpc":"2.0","id":1,"result":{"client":"tester"}},{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"not a JSON-RPC message: not a JSON object"}}]`)
}

func TestEndOfInputDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newServer(t)
		lines := []string{initialize("2025-11-25"), request(-1, "hang")}
		for id := range maxInFlight {
			lines = append(lines, request(id+1, "slow"))
		}
		var out strings.Builder
		if err := s.ServeStdio(t.Context(), strings.NewReader(strings.Join(lines, "\n")), &out, 2*time.Second); err != nil {
			t.Fatal(err)
		}
		for text, want := range map[string]int{`"tester"`: maxInFlight, "requests are still running": 1, "the client went away": 1} {
			if got := strings.Count(out.String(), text); got != want {
				t.Errorf("%d responses say %s, want %d", got, text, want)
			}
		}
	})
}

func TestContextEndsStdio(t *testing.T) {
	s, hanging := newServer(t)
	in, inWriter := io.Pipe()
	defer in.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		fmt.Fprintln(inWriter, initialize("2025-11-25")+"\n"+request(1, "hang"))
		<-hanging
		cancel()
	}()
	var out strings.Builder
	if err := s.ServeStdio(ctx, in, &out, time.Millisecond); err != nil || !strings.Contains(out.String(), "shutting down") {
		t.Errorf("got %v and %s", err, &out)
	}
}

func TestBrokenOutputEndsStdio(t *testing.T) {
	s, _ := newServer(t)
	_, out := io.Pipe()
	out.Close()
	if err := s.ServeStdio(t.Context(), strings.NewReader(request(1, wire.MethodPing)), out, time.Minute); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestClientThatStopsReadingCannotHoldStdioOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newServer(t)
		unread, out := io.Pipe()
		defer unread.Close()
		in := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)
		started := time.Now()
		if err := s.ServeStdio(t.Context(), in, out, time.Second); err == nil || time.Since(started) > 1500*time.Millisecond {
			t.Errorf("got %v after %v", err, time.Since(started))
		}
	})
}
