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

// ErrCannotAsk means that a question never reached the client, which lacks the
// capability or a stream to get it on.
var ErrCannotAsk = errors.New("the client cannot be asked")

// A wayBack leads to a client for as long as its request runs. Where a request
// is suspended, it follows the client to the one that resumes it.
type wayBack struct {
	suspension *suspension // set before the handler runs, if it can be suspended

	mu       sync.Mutex
	out      *outbox
	token    json.RawMessage
	logLevel string
}

func newWayBack(r Request, out *outbox) *wayBack {
	return &wayBack{out: out, token: r.Meta.Get(wire.MetaProgress), logLevel: r.LogLevel}
}

func (b *wayBack) follow(next *wayBack) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.out, b.token, b.logLevel = next.out, next.token, next.logLevel
}

// Notify sends the client a notification that its request caused. Progress gets
// the client's own token, and log lines are held to its level. It never blocks.
func (r *Request) Notify(method string, params json.RawMessage) {
	r.back.mu.Lock()
	out, token, logLevel := r.back.out, r.back.token, r.back.logLevel
	r.back.mu.Unlock()
	switch method {
	case wire.MethodProgress:
		object, err := wire.ParseObject(params)
		if err != nil || wire.Absent(token) {
			return
		}
		params = object.With(wire.MetaProgress, token).JSON()
	case wire.MethodLog:
		if logLevel == "" && r.Client.Revision == wire.Stateless || !severeEnough(params, logLevel) {
			return
		}
	}
	out.send(wire.Message{Method: method, Params: params}.JSON())
}

func severeEnough(line json.RawMessage, level string) bool {
	object, _ := wire.ParseObject(line)
	return wire.Severity(object.Text("level")) >= wire.Severity(level)
}

// Ask puts a request for input (elicitation, sampling or roots) to the client
// whose request ctx belongs to, and waits for the result. It works alike in both
// eras. The error matches [ErrCannotAsk], is the client's own [*wire.Error], or
// is the cause of the end of ctx.
func Ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	r := RequestOf(ctx)
	if r == nil {
		return nil, ErrCannotAsk
	}
	return r.Ask(ctx, method, params)
}

// Ask is the function [Ask] for a context that is not the request's.
func (r *Request) Ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	switch {
	case !wire.CanAnswer(r.Client.Capabilities, method, params):
		return nil, lacks(method)
	case r.Client.Revision != wire.Stateless:
		return r.Session.ask(ctx, r.back.out.send, method, params)
	case r.back.suspension == nil:
		return nil, fmt.Errorf("%w during %s", ErrCannotAsk, r.Method)
	}
	return r.back.suspension.ask(ctx, method, params)
}

func lacks(method string) error {
	return fmt.Errorf("%w: it declared no capability for this %.64s", ErrCannotAsk, method)
}

// Notify sends a notification that belongs to none of the client's requests.
// Only the handshake era has a place for those.
func (s *Session) Notify(method string, params json.RawMessage) {
	s.mu.Lock()
	shook, logLevel := s.client.Revision != "", s.logLevel
	s.mu.Unlock()
	if shook && (method != wire.MethodLog || severeEnough(params, logLevel)) {
		s.Post(method, params)
	}
}

// Ask is the function [Ask] outside any request.
func (s *Session) Ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if !wire.CanAnswer(s.peer().Capabilities, method, params) {
		return nil, lacks(method)
	}
	return s.ask(ctx, s.send, method, params)
}

func (s *Session) ask(ctx context.Context, send func(json.RawMessage) bool, method string, params json.RawMessage) (json.RawMessage, error) {
	// A counter would let an answer that strays to another replica fit there.
	id, answered := wire.String(rand.Text()), make(chan wire.Message, 1)
	s.mu.Lock()
	s.asked[string(id)] = answered
	s.mu.Unlock()
	defer s.claim(id)

	if !send(wire.Message{ID: id, Method: method, Params: params}.JSON()) {
		return nil, fmt.Errorf("%w: it is not reading an event stream", ErrCannotAsk)
	}
	select {
	case m := <-answered:
		if m.Error != nil {
			refusal := wire.ReadError(m.Error)
			return nil, &refusal
		}
		return m.Result, nil
	case <-ctx.Done():
		withdrawal := wire.Message{Method: wire.MethodCancelled, Params: wire.Object{{Key: "requestId", Value: id}}.JSON()}.JSON()
		_ = send(withdrawal) || s.send(withdrawal)
		return nil, context.Cause(ctx)
	case <-s.life.Done():
		return nil, context.Cause(s.life)
	}
}

// claim removes a question and returns where its answer goes, or nil.
func (s *Session) claim(id json.RawMessage) chan<- wire.Message {
	key := wire.IDKey(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	answered := s.asked[key]
	delete(s.asked, key)
	return answered
}
