package gateway

import (
	"context"
	"testing"

	"github.com/mcpgate/mcpgate/internal/mcptest"
)

func TestNoListWaitsForAnUpstreamThatWasSeen(t *testing.T) {
	cfg, command, _ := remember(t, toolWith("t", "x"))
	r := &harness{t: t, commands: map[string]*mcptest.StdioServer{"up": command}}
	r.Gateway, _ = start(t, cfg)
	near, far := socketPair(t)
	served := make(chan error, 1)
	go func() { served <- r.ServeStdio(context.Background(), far, far) }()
	t.Cleanup(func() { <-served })
	client := &stdioClient{Peer: mcptest.NewPeer(t, near)}
	client.ask(0, "initialize", `"protocolVersion":"2025-11-25"`)
	client.Expect(`…"id":0,"result":…`)
	for _, method := range []string{"tools/list", "prompts/list", "resources/list", "resources/templates/list"} {
		client.ask(1, method, "")
		client.Expect(`…"id":1,"result":…`)
	}

	r.server("up", handshakeEra)
	client.Expect(`…"notifications/prompts/list_changed"…`)
	client.Expect(`…"notifications/resources/list_changed"…`)
}

func TestNoListWaitsForASessionsOwnServer(t *testing.T) {
	r := newHarness(t, func(u *Upstream) { u.Isolation = &Isolation{} }, "up")
	shared := r.server("up", handshakeEra)
	client := r.client(handshakeEra, `{}`)
	client.ask(1, "resources/list", "")
	shared.Answer(shared.Expect(`…"resources/list"…`), `{"resources":[{"uri":"a:b","name":"b"}]}`)
	client.next(t, `…"uri":"a:b"…`)
}
