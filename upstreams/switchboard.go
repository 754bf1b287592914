package upstreams

import (
	"context"
	"sync"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// A switchboard pairs requests with responses that all come on one stream.
type switchboard struct {
	mu      sync.Mutex
	pending map[string]chan<- answer
}

type answer struct {
	response wire.Message
	err      error
}

// roundTrip sends a request, and waits for its response while ctx and life
// last. send returns a [*failure] or nil.
func (b *switchboard) roundTrip(ctx, life context.Context, request wire.Message, send func(context.Context, wire.Message) error) (wire.Message, error) {
	key, answered := string(request.ID), make(chan answer, 1)
	b.mu.Lock()
	if b.pending == nil {
		b.pending = map[string]chan<- answer{}
	}
	b.pending[key] = answered
	b.mu.Unlock()
	defer b.claim(key)

	err := send(ctx, request)
	if err == nil {
		select {
		case a := <-answered:
			return a.response, a.err
		case <-ctx.Done():
			err = outcomeUnknown(context.Cause(ctx))
		case <-life.Done():
			err = outcomeUnknown(context.Cause(life))
		}
	}
	select {
	case a := <-answered: // A server may answer with its last breath.
		return a.response, a.err
	default:
		return wire.Message{}, err
	}
}

// claim removes a waiting request and returns its channel, or nil.
func (b *switchboard) claim(key string) chan<- answer {
	b.mu.Lock()
	defer b.mu.Unlock()
	answered := b.pending[key]
	delete(b.pending, key)
	return answered
}

// settle hands a response to the request that waits for it, if one does.
func (b *switchboard) settle(response wire.Message, err error) bool {
	answered := b.claim(string(response.ID))
	if answered != nil {
		answered <- answer{response, err}
	}
	return answered != nil
}

func (b *switchboard) failAll(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, answered := range b.pending {
		answered <- answer{err: err}
	}
	clear(b.pending)
}
