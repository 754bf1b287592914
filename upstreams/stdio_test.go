package upstreams

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/internal/mcptest"
)

func configFor(child *mcptest.StdioServer) Config {
	return Config{Name: "up", Command: child.Command, Env: child.Env}
}

func running(t *testing.T) (*testServer, *mcptest.Peer, *mcptest.StdioServer) {
	child := mcptest.NewStdioServer(t)
	w := supervised(t, configFor(child))
	server := child.Accept()
	server.Handshake()
	server.List(`{"name":"a"}`)
	if got := <-w.reports; got.err != nil {
		t.Fatal(got.err)
	}
	return w, server, child
}

func listAsync(ctx context.Context, cfg Config, log *mcptest.Log) <-chan listing {
	done := make(chan listing, 1)
	go func() {
		l, err := List(ctx, cfg, log.Logger())
		done <- listing{l.Tools, err}
	}()
	return done
}

func TestListReadsEveryPageThroughNoise(t *testing.T) {
	child, log := mcptest.NewStdioServer(t), &mcptest.Log{}
	done := listAsync(t.Context(), configFor(child), log)
	server := child.Accept()
	server.Send("Server running on stdio", `{"level":"info","id":1}`, `[INFO] ready`, `{"jsonrpc":"2.0","method":"notifications/message"}`, "!print Loading...")
	server.Handshake()
	const first = `{"z":1, "name":"a","inputSchema":{"maximum":9007199254740993}}`
	server.Answer(server.Expect(`…"params":{}}`), `{"tools":[`+first+`,7,{"title":"x"}],"nextCursor":"p 2"}`)
	page := mcptest.Response(server.Expect(`…"params":{"cursor":"p 2"}}`), `{"tools":[{"name":"a"},{"name":"b"}],"nextCursor":null}`)
	server.Send("[" + page + "]")

	got := <-done
	if got.err != nil || !slices.Equal(names(got.tools), []string{"a", "b"}) || string(got.tools[0].Definition) != first {
		t.Fatalf("got %s, %v", got.tools, got.err)
	}
	if want := "…Server running…[INFO] ready…Loading...…not a JSON object…no name…same name…"; !mcptest.Match(want, log.String()) {
		t.Errorf("the log is %s", log)
	}
	server.ExpectEnd()
}

func TestListFailures(t *testing.T) {
	for name, tt := range map[string]struct {
		script func(*mcptest.Peer)
		want   string
	}{
		"crash": {func(p *mcptest.Peer) {
			p.Expect("…")
			p.Send("!stderr "+strings.Repeat("noise ", 2000), "!stderr bad key sk-live-123 in postgres://u:hunter22@db/x", "!exit 3")
		}, "initialize: the process ended (exit status 3); its stderr ends:\nnoise …bad key [redacted] in postgres://[redacted]@db/x"},
		"future revision": {func(p *mcptest.Peer) {
			p.Answer(p.Expect("…"), `{"protocolVersion":"2031-01-01"}`)
		}, `initialize: the server speaks protocol revision "2031-01-01", and mcpgate speaks 2026-07-28, 2025-11-25…`},
		"refusal": {func(p *mcptest.Peer) {
			p.Expect("…")
			p.Send(`{"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":"sk-live-123 is revoked"}}`)
		}, "initialize: the server answered with error -1: [redacted] is revoked"},
		"endless cursor": {func(p *mcptest.Peer) {
			p.Handshake()
			for range 2 {
				p.Answer(p.Expect("…"), `{"tools":[],"nextCursor":"again"}`)
			}
		}, "tools/list: the server repeats a cursor…"},
		"no list": {func(p *mcptest.Peer) {
			p.Handshake()
			p.Answer(p.Expect("…"), `{"tools":{}}`)
		}, `tools/list: cannot read "tools"…`},
	} {
		t.Run(name, func(t *testing.T) {
			child := mcptest.NewStdioServer(t)
			cfg := configFor(child)
			cfg.Env["API_KEY"], cfg.Args = "sk-live-123", []string{"postgres://u:hunter22@db/x"}
			done := listAsync(t.Context(), cfg, &mcptest.Log{})
			tt.script(child.Accept())
			wantError(t, (<-done).err, tt.want)
		})
	}
}

func TestListOfServerWithoutTools(t *testing.T) {
	child := mcptest.NewStdioServer(t)
	done := listAsync(t.Context(), configFor(child), &mcptest.Log{})
	server := child.Accept()
	server.Handshake()
	server.Expect(`…"tools/list"…`)
	server.Send(`{"jsonrpc":"2.0","id":2,"error":{"code":-32601,"message":"Method not found"}}`)
	if got := <-done; got.err != nil || len(got.tools) != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestListGivenUpOnCarriesStderr(t *testing.T) {
	child := mcptest.NewStdioServer(t)
	ctx, cancel := context.WithCancel(t.Context())
	done := listAsync(ctx, configFor(child), &mcptest.Log{})
	server := child.Accept()
	server.Expect(`…"initialize"…`)
	server.Send("!stderr waiting for a login", "!env")
	server.Expect("…")
	cancel()
	err := (<-done).err
	if wantError(t, err, "initialize: …waiting for a login"); !errors.Is(err, context.Canceled) {
		t.Errorf("%v does not wrap the context's error", err)
	}
}

func TestConfigsThatCannotStart(t *testing.T) {
	for want, cfg := range map[string]Config{
		"it has neither…": {},
		"it has both…":    {Command: "a", URL: "http://127.0.0.1/"},
		"its url is not of the form https://host/path":          {URL: "127.0.0.1:80/mcp?key=hunter22"},
		`the command "no-such-mcpgate-server" is not on PATH;…`: {Command: "no-such-mcpgate-server"},
		"cannot use the working directory: …":                   {Command: "go", Dir: filepath.Join(t.TempDir(), "gone")},
	} {
		_, err := List(t.Context(), cfg, nil)
		wantError(t, err, want)
	}
}

func TestChildEnvironment(t *testing.T) {
	t.Setenv("ANOTHER_SERVERS_TOKEN", "hunter22")
	t.Setenv("TZ", "Etc/UTC")
	child := mcptest.NewStdioServer(t)
	cfg := configFor(child)
	cfg.Env["log.Level"] = "debug"
	cfg.Env["PATH"], cfg.Command = filepath.Split(cfg.Command)
	supervised(t, cfg)
	server := child.Accept()
	server.Expect(`…"initialize"…`)
	server.Send("!env")
	if env := server.Expect(`…"TZ=Etc/UTC"…"log.Level=debug"…`); strings.Contains(env, "hunter22") {
		t.Errorf("the child inherited a secret: %s", env)
	}
}

func TestAnswersFindTheirCalls(t *testing.T) {
	w, server, _ := running(t)
	var calls []<-chan outcome
	var requests []string
	for i := range 20 {
		calls = append(calls, w.call(t.Context(), fmt.Sprintf(`{"n":%d}`, i)))
		requests = append(requests, server.Expect(fmt.Sprintf(`…"params":{"n":%d}}`, i)))
	}
	for i, request := range slices.Backward(requests) {
		server.Answer(request, fmt.Sprintf(`{"n":%d}`, i))
	}
	for i, call := range calls {
		if got := <-call; got.result != fmt.Sprintf(`{"n":%d}`, i) {
			t.Errorf("call %d got %+v", i, got)
		}
	}
}

func TestUnusableAnswerFailsOnlyItsCall(t *testing.T) {
	w, server, _ := running(t)
	for result, want := range map[string]string{
		`{"n":NaN}`: "cannot read the server's answer: malformed JSON…",
		`null`:      "the server's result is not a JSON object",
		`{"text":"` + strings.Repeat("x", defaultLimit) + `"}`: "the answer is larger than the limit of 64 MiB",
	} {
		call := w.call(t.Context(), `{}`)
		server.Answer(server.Expect("…"), result)
		wantFailure(t, <-call, ErrOutcomeUnknown, want)
	}
	call := w.call(t.Context(), `{}`)
	server.Answer(server.Expect("…"), `{}`)
	if got := <-call; got.err != nil {
		t.Error(got.err)
	}
}

func TestChildThatStopsReading(t *testing.T) {
	w, server, _ := running(t)
	server.Send("!stop-reading")
	server.Expect("ok")
	ctx, cancel := context.WithCancel(t.Context())
	stuck := w.call(ctx, `{"text":"`+strings.Repeat("x", 4<<20)+`"}`)
	server.Expect("stop-reading")
	queued := w.call(ctx, `{}`)
	cancel()
	wantFailure(t, <-queued, ErrNotSent, "…context canceled")
	wantFailure(t, <-stuck, ErrOutcomeUnknown, "context canceled")
}

func TestExitIsSeenThoughGrandchildHoldsThePipes(t *testing.T) {
	w, server, child := running(t)
	server.Send("!spawn")
	grandchild := child.Accept()
	answered := w.call(t.Context(), `{}`)
	request := server.Expect("…")
	cutOff := w.call(t.Context(), `{}`)
	server.Expect("…")
	server.Send(mcptest.Response(request, `{"last":true}`), "!stderr out of memory", "!exit 9")

	if got := <-answered; got.result != `{"last":true}` {
		t.Errorf("lost the last answer: %+v", got)
	}
	wantFailure(t, <-cutOff, ErrOutcomeUnknown, "the process ended (exit status 9)")
	grandchild.ExpectEnd()
	// The next process never answers initialize, so the exit is reported after all.
	wantError(t, (<-w.reports).err, "the process ended…out of memory")
	wantFailure(t, <-w.call(t.Context(), `{}`), ErrNotSent, "the server is not connected")
}

func TestCloseEndsProcessesThatIgnoreShutdown(t *testing.T) {
	w, server, child := running(t)
	server.Send("!spawn", "!ignore-shutdown")
	server.Expect("ok")
	grandchild := child.Accept()
	w.Close()
	server.ExpectEnd()
	grandchild.ExpectEnd()
	if len(w.reports) > 0 {
		t.Errorf("closing was reported: %+v", <-w.reports)
	}
}

func TestFailedRelistKeepsTheServer(t *testing.T) {
	w, server, _ := running(t)
	const changed = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`
	server.Send(changed)
	server.Answer(server.Expect(`…"tools/list"…`), `{}`)
	server.Send(changed)
	server.List(`{"name":"b"}`)
	if got := <-w.reports; !slices.Equal(names(got.tools), []string{"b"}) || !strings.Contains(w.log.String(), "keeping the old one") {
		t.Errorf("got %+v, and the log %s", got, &w.log)
	}
}
