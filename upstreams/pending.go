package upstreams

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// requestKey identifies a request of ours by the id that a server gives back.
// Some put a number in quotes, and none of our strings is a number.
func requestKey(id json.RawMessage) string { return strings.Trim(string(id), `"`) }

// pendingRequests pairs requests with responses that all come on one stream.
type pendingRequests struct {
	mu   sync.Mutex
	byID map[string]pendingRequest
	// An error with no id may also be about a message that was no request, until
	// the server has answered a later request, or about a request that was given up.
	sent, passed int // how many such messages there were, and how many the server is past
	givenUp      time.Time
}

type pendingRequest struct {
	answered chan<- answer
	after    int // the value of sent when it began
}

type answer struct {
	response wire.Message
	err      error
}

// roundTrip sends a request, and waits for its response until ctx or the
// connection ends. The error of send must be a [*failure].
func (p *pendingRequests) roundTrip(ctx, connection context.Context, request wire.Message, send func(context.Context, wire.Message) error) (wire.Message, error) {
	key, answered := requestKey(request.ID), make(chan answer, 1)
	p.mu.Lock()
	if p.byID == nil {
		p.byID = map[string]pendingRequest{}
	}
	p.byID[key] = pendingRequest{answered, p.sent}
	p.mu.Unlock()
	defer p.giveUp(key)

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

// giveUp removes a request if it is still waiting.
func (p *pendingRequests) giveUp(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, waiting := p.byID[key]; waiting {
		delete(p.byID, key)
		p.givenUp = time.Now()
	}
}

// sending must be told of each message before it is sent.
func (p *pendingRequests) sending(m wire.Message) {
	if !m.IsRequest() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.sent++
	}
}

// deliver hands a response to the request that waits for it, if one does. An
// error with no id is delivered only if it can be about nothing else.
func (p *pendingRequests) deliver(response wire.Message, err error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := requestKey(response.ID)
	if response.ID == nil && response.Error != nil && len(p.byID) == 1 && p.passed == p.sent && time.Since(p.givenUp) > abandonedTTL {
		for only := range p.byID {
			key = only
		}
	}
	request, waiting := p.byID[key]
	if waiting {
		delete(p.byID, key)
		p.passed = max(p.passed, request.after)
		request.answered <- answer{response, err}
	}
	return waiting
}

func (p *pendingRequests) failAll(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, request := range p.byID {
		request.answered <- answer{err: err}
	}
	clear(p.byID)
}
