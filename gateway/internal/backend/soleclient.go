package backend

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// everyCapability is declared for a client that has yet to connect.
const everyCapability = `{"sampling":{},"elicitation":{"form":{},"url":{}},"roots":{"listChanged":true},` +
	`"extensions":{"` + wire.ExtensionApps + `":` + wire.AppsSettings + `}}`

// A SoleClient is the only client of an instance, which can therefore reach it
// between calls. Servers start first, so it may not be known yet.
type SoleClient struct {
	once  sync.Once
	known chan struct{} // closed once the fields below are set

	session      *endpoint.Session
	capabilities wire.Object
	stateless    bool
}

// NewSoleClient returns a client that is not known yet.
func NewSoleClient() *SoleClient { return &SoleClient{known: make(chan struct{})} }

// Observe takes the client from its first request after the handshake, before
// which it must not be asked anything. It does nothing on nil.
func (c *SoleClient) Observe(in *endpoint.Request) {
	if c == nil || in.Session == nil || in.Method == wire.MethodInitialize || in.Method == wire.MethodDiscover {
		return
	}
	c.once.Do(func() {
		c.session, c.capabilities, c.stateless = in.Session, in.Client.Capabilities, in.Client.Revision == wire.Stateless
		close(c.known)
	})
}

func (c *SoleClient) await(ctx context.Context) error {
	select {
	case <-c.known:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *SoleClient) notify(method string, params json.RawMessage) {
	if isClosed(c.known) {
		c.session.Notify(method, params)
	}
}

func (c *SoleClient) ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if err := c.await(ctx); err != nil {
		return nil, err
	}
	return withRPCErrors(c.session.Ask)(ctx, method, params)
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
