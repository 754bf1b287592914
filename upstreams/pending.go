package upstreams

import (
	"context"
	"sync"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// pendingRequests pairs requests with responses that all come on one stream.
type pendingRequests struct {
	mu   sync.Mutex
	byID map[string]chan<- answer
}

type answer struct {
	response wire.Message
	err      error
}

// roundTrip sends a request, and waits for its response until ctx or the
// connection ends. The error of send must be a [*failure].
func (p *pendingRequests) roundTrip(ctx, connection context.Context, request wire.Message, send func(context.Context, wire.Message) error) (wire.Message, error) {
	key, answered := string(request.ID), make(chan answer, 1)
	p.mu.Lock()
	if p.byID == nil {
		p.byID = map[string]chan<- answer{}
	}
	p.byID[key] = answered
	p.mu.Unlock()
	defer p.take(key)

	err := send(ctx, request)
	if err == nil {
		select {
		case a := <-answered:
			return a.response, a.err
		case <-ctx.Done():
			err = outcomeUnknown(context.Cause(ctx))
		case <-connection.Done():
			err = outcomeUnknown(context.Cause(connection))
		}
	}
	select {
	case a := <-answered: // The answer may have come just before the end.
		return a.response, a.err
	default:
		return wire.Message{}, err
	}
}

// take removes a waiting request and returns its channel, or nil.
func (p *pendingRequests) take(key string) chan<- answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	answered := p.byID[key]
	delete(p.byID, key)
	return answered
}

// deliver hands a response to the request that waits for it, if one does.
func (p *pendingRequests) deliver(response wire.Message, err error) bool {
	answered := p.take(string(response.ID))
	if answered != nil {
		answered <- answer{response, err}
	}
	return answered != nil
}

func (p *pendingRequests) failAll(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, answered := range p.byID {
		answered <- answer{err: err}
	}
	clear(p.byID)
}
