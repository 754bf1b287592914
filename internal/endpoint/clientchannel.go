package endpoint

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// ErrCannotAsk means that a request for input was never sent, because the client
// lacks the capability or is not reading an event stream.
var ErrCannotAsk = errors.New("the client cannot be asked")

// A clientChannel sends messages to a client while one of its requests runs.
type clientChannel struct {
	resumable *resumableRequest // nil unless the request is resumable; set before the handler runs

	mu            sync.Mutex
	queue         *sendQueue
	progressToken json.RawMessage
	logLevel      string
}

// redirectTo moves the channel to the request that resumes a suspended one.
func (c *clientChannel) redirectTo(next *clientChannel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue, c.progressToken, c.logLevel = next.queue, next.progressToken, next.logLevel
}

// Notify sends the client a notification about this request, without blocking.
// Progress gets the client's token, and logs below its level are dropped.
func (r *Request) Notify(method string, params json.RawMessage) {
	r.channel.mu.Lock()
	queue, progressToken, logLevel := r.channel.queue, r.channel.progressToken, r.channel.logLevel
	r.channel.mu.Unlock()
	switch method {
	case wire.MethodProgress:
		object, err := wire.ParseObject(params)
		if err != nil || wire.Absent(progressToken) {
			return
		}
		params = object.With(wire.MetaProgress, progressToken).JSON()
	case wire.MethodElicitationComplete: // It usually comes when the request is over.
		if r.Client.Revision != wire.Stateless && !queue.send(wire.Message{Method: method, Params: params}.JSON()) {
			r.Session.Notify(method, params)
		}
		return
	case wire.MethodLog:
		if logLevel == "" && r.Client.Revision == wire.Stateless || !meetsLogLevel(params, logLevel) {
			return
		}
	}
	queue.send(wire.Message{Method: method, Params: params}.JSON())
}

func meetsLogLevel(line json.RawMessage, level string) bool {
	object, _ := wire.ParseObject(line)
	return wire.Severity(object.Text("level")) >= wire.Severity(level)
}

// Ask sends the client a request for input (elicitation, sampling or roots) and
// waits for the result, in any revision. The error matches [ErrCannotAsk], is
// the client's own [*wire.Error], or is the cause of the end of ctx.
func (r *Request) Ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	switch {
	case !wire.CanAnswer(r.Client.Capabilities, method, params):
		return nil, missingCapability(method)
	case r.Client.Revision != wire.Stateless:
		return r.Session.ask(ctx, r.channel.queue.send, method, params)
	case r.channel.resumable == nil:
		return nil, fmt.Errorf("%w during %s", ErrCannotAsk, r.Method)
	}
	return r.channel.resumable.ask(ctx, method, params)
}

func missingCapability(method string) error {
	return fmt.Errorf("%w: it declared no capability for this %.64s", ErrCannotAsk, method)
}

// Notify sends a notification that belongs to none of the client's requests. It
// does nothing before initialize, and so nothing for a stateless client.
func (s *Session) Notify(method string, params json.RawMessage) {
	s.mu.Lock()
	initialized, logLevel := s.client.Revision != "", s.logLevel
	s.mu.Unlock()
	if initialized && (method != wire.MethodLog || meetsLogLevel(params, logLevel)) {
		s.Post(method, params)
	}
}

// Ask is like [Request.Ask], but belongs to none of the client's requests.
func (s *Session) Ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if !wire.CanAnswer(s.currentClient().Capabilities, method, params) {
		return nil, missingCapability(method)
	}
	return s.ask(ctx, s.send, method, params)
}

func (s *Session) ask(ctx context.Context, send func(json.RawMessage) bool, method string, params json.RawMessage) (json.RawMessage, error) {
	params = wire.LatestHandshake.InputParams(method, params)
	// The id is random so that a response routed to another replica matches nothing.
	id, response := wire.String(rand.Text()), make(chan wire.Message, 1)
	s.mu.Lock()
	s.pending[string(id)] = response
	s.mu.Unlock()
	defer s.takePending(id)

	if !send(wire.Message{ID: id, Method: method, Params: params}.JSON()) {
		return nil, fmt.Errorf("%w: it is not reading an event stream", ErrCannotAsk)
	}
	select {
	case m := <-response:
		if m.Error != nil {
			clientErr := wire.ReadError(m.Error)
			return nil, &clientErr
		}
		return m.Result, nil
	case <-ctx.Done():
		cancellation := wire.Message{Method: wire.MethodCancelled, Params: wire.Object{{Key: "requestId", Value: id}}.JSON()}.JSON()
		_ = send(cancellation) || s.send(cancellation)
		return nil, context.Cause(ctx)
	case <-s.ctx.Done():
		return nil, context.Cause(s.ctx)
	}
}

// takePending removes a pending request and returns its channel, or nil.
func (s *Session) takePending(id json.RawMessage) chan<- wire.Message {
	key := wire.IDKey(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	response := s.pending[key]
	delete(s.pending, key)
	return response
}
