package endpoint

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	// statePrefix tells our requestState from an upstream's, which passes through.
	statePrefix = "mcpgate:"
	maxParked   = 1024
	parkedLife  = 10 * time.Minute
	// gathering lets questions that were asked together go in one result.
	gathering = 20 * time.Millisecond
)

var (
	errUnanswered = fmt.Errorf("the client gave no answer within %v", parkedLife)
	errNoParking  = errors.New("too many requests are waiting for input")
)

// A suspension is a stateless request whose handler may wait for input. That
// era has no requests to a client, so the client gets an interim result, and
// the handler is parked until the client asks again with the answers.
type suspension struct {
	back   *wayBack
	cancel context.CancelCauseFunc
	asked  chan struct{} // signalled when there are questions

	done   chan struct{} // closed when result and err are set
	result json.RawMessage
	err    error

	// Guarded by the server's lock while it is parked.
	binding [sha256.Size]byte
	expiry  *time.Timer

	mu        sync.Mutex
	questions []*question
	count     int
}

type question struct {
	key      string
	request  json.RawMessage
	answered chan json.RawMessage
}

func resumes(r Request) bool {
	_, suspendable := wire.Subject(r.Method, r.Params)
	return suspendable && strings.HasPrefix(r.Params.Text("requestState"), statePrefix)
}

// suspendable serves a request that can be asked for input, or resumes one.
func (s *Server) suspendable(ctx context.Context, r Request) (json.RawMessage, error) {
	var p *suspension
	switch {
	case resumes(r):
		if p = s.unpark(r.Params.Text("requestState"), r); p == nil {
			return nil, wire.Errorf(wire.CodeInvalidParams, "the requestState has expired, was used, or belongs to another request or another replica; "+
				"the request that it came from may have run in part, and sending it without requestState starts it anew")
		}
		p.back.follow(r.back)
		p.answer(r.Params.Object("inputResponses"))
	case len(r.Client.Capabilities) > 0:
		p = s.launch(ctx, r)
	default:
		return s.handle(ctx, r)
	}
	for {
		select {
		case <-p.done:
			return p.result, p.err
		case <-ctx.Done():
			p.cancel(context.Cause(ctx))
			<-p.done
		case <-p.asked:
			time.Sleep(gathering)
			if open := p.open(); len(open) > 0 {
				if state, ok := s.park(p, r); ok {
					return wire.Interim(open, state), nil
				}
				p.cancel(errNoParking)
			}
		}
	}
}

func (s *Server) launch(ctx context.Context, r Request) *suspension {
	p := &suspension{back: r.back, asked: make(chan struct{}, 1), done: make(chan struct{})}
	r.back.suspension = p
	ctx, p.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	life := s.life
	if r.Session != nil {
		life = r.Session.life
	}
	s.enter(true) // A drain waits for a call that waits for its client.
	go func() {
		defer s.leave()
		defer close(p.done)
		defer p.cancel(nil)
		defer context.AfterFunc(life, func() { p.cancel(context.Cause(life)) })()
		p.result, p.err = s.handle(ctx, r)
	}()
	return p
}

// park returns the state that resumes p, once. It is a random name for
// something that stays here, so there is nothing in it to forge.
func (s *Server) park(p *suspension, r Request) (state string, ok bool) {
	state, binding := statePrefix+rand.Text(), bindingOf(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.parked) >= maxParked {
		return "", false
	}
	s.parked[state], p.binding = p, binding
	p.expiry = time.AfterFunc(parkedLife, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.parked[state] == p {
			delete(s.parked, state)
			p.cancel(errUnanswered)
		}
	})
	return state, true
}

func (s *Server) unpark(state string, r Request) *suspension {
	binding := bindingOf(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.parked[state]
	if p == nil || p.binding != binding {
		return nil
	}
	delete(s.parked, state)
	p.expiry.Stop()
	return p
}

// bindingOf is equal for a request and the same one sent again by its owner.
func bindingOf(r Request) [sha256.Size]byte {
	subject, _ := wire.Subject(r.Method, r.Params)
	arguments := jsontext.Value("{}")
	if given := r.Params.Get("arguments"); !wire.Absent(given) {
		arguments = jsontext.Value(slices.Clone(given))
		_ = arguments.Canonicalize(jsontext.CanonicalizeRawInts(false)) // If it fails, the very bytes must match.
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %s", r.Owner.ID, r.Client.Scope, r.Method, subject, arguments))
}

func (p *suspension) ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	q := &question{
		request:  wire.Object{{Key: "method", Value: wire.String(method)}, {Key: "params", Value: params}}.JSON(),
		answered: make(chan json.RawMessage, 1),
	}
	p.change(func() {
		p.count++
		q.key = fmt.Sprint("input_", p.count)
		p.questions = append(p.questions, q)
	})
	select {
	case answer := <-q.answered:
		return answer, nil
	case <-ctx.Done():
		p.change(func() { p.questions = slices.DeleteFunc(p.questions, func(other *question) bool { return other == q }) })
		return nil, context.Cause(ctx)
	}
}

// answer settles the questions that responses cover. The others are asked again.
func (p *suspension) answer(responses wire.Object) {
	p.change(func() {
		p.questions = slices.DeleteFunc(p.questions, func(q *question) bool {
			response := responses.Get(q.key)
			if len(response) == 0 || response[0] != '{' {
				return false
			}
			q.answered <- response
			return true
		})
	})
}

func (p *suspension) change(questions func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if questions(); len(p.questions) > 0 {
		select {
		case p.asked <- struct{}{}:
		default:
		}
	}
}

// open returns the unanswered questions, as inputRequests has them.
func (p *suspension) open() wire.Object {
	p.mu.Lock()
	defer p.mu.Unlock()
	var requests wire.Object
	for _, q := range p.questions {
		requests = append(requests, wire.Member{Key: q.key, Value: q.request})
	}
	return requests
}
