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
	// statePrefix marks our requestState. Any other is forwarded to the upstream.
	statePrefix  = "mcpgate:"
	maxSuspended = 1024
	inputTimeout = 10 * time.Minute
	// inputBatchDelay lets concurrent requests for input share one result.
	inputBatchDelay = 20 * time.Millisecond
)

var (
	errUnanswered       = fmt.Errorf("the client gave no answer within %v", inputTimeout)
	errTooManySuspended = errors.New("too many requests are waiting for input")
)

// A resumableRequest is a stateless request whose handler may wait for input.
// That revision has no requests to a client, so the client gets an
// input_required result, and the request is suspended until the client repeats
// it with responses.
type resumableRequest struct {
	channel    *clientChannel
	cancel     context.CancelCauseFunc
	hasPending chan struct{} // signalled when pending is not empty

	done   chan struct{} // closed when result and err are set
	result json.RawMessage
	err    error

	// These fields are guarded by Server.mu.
	fingerprint [sha256.Size]byte
	expiry      *time.Timer

	mu      sync.Mutex
	pending []*inputRequest
	lastKey int
}

type inputRequest struct {
	key      string
	request  json.RawMessage
	response chan json.RawMessage
}

func isResume(r Request) bool {
	_, resumable := wire.Subject(r.Method, r.Params)
	return resumable && strings.HasPrefix(r.Params.Text("requestState"), statePrefix)
}

// serveResumable starts a request that may need input, or resumes one.
func (s *Server) serveResumable(ctx context.Context, r Request) (json.RawMessage, error) {
	var rr *resumableRequest
	switch {
	case isResume(r):
		if rr = s.resume(r.Params.Text("requestState"), r); rr == nil {
			return nil, wire.Errorf(wire.CodeInvalidParams, "the requestState has expired, was used, or belongs to another request or another replica; "+
				"the request that it came from may have run in part, and sending it without requestState starts it anew")
		}
		rr.channel.redirectTo(r.channel)
		rr.deliverResponses(r.Params.Object("inputResponses"))
	case len(wire.WithoutExtension(r.Client.Capabilities, wire.ExtensionApps)) > 0: // Apps ask for no input.
		rr = s.startResumable(ctx, r)
	default:
		return s.handle(ctx, r)
	}
	for {
		select {
		case <-rr.done:
			return rr.result, rr.err
		case <-ctx.Done():
			rr.cancel(context.Cause(ctx))
			<-rr.done
		case <-rr.hasPending:
			time.Sleep(inputBatchDelay)
			if requests := rr.inputRequests(); len(requests) > 0 {
				if state, ok := s.suspend(rr, r); ok {
					return wire.Interim(requests, state), nil
				}
				rr.cancel(errTooManySuspended)
			}
		}
	}
}

func (s *Server) startResumable(ctx context.Context, r Request) *resumableRequest {
	rr := &resumableRequest{channel: r.channel, hasPending: make(chan struct{}, 1), done: make(chan struct{})}
	r.channel.resumable = rr
	ctx, rr.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	parent := s.ctx
	if r.Session != nil {
		parent = r.Session.ctx
	}
	s.beginRequest(true) // Drain also waits for suspended requests.
	go func() {
		defer s.endRequest()
		defer close(rr.done)
		defer rr.cancel(nil)
		defer context.AfterFunc(parent, func() { rr.cancel(context.Cause(parent)) })()
		rr.result, rr.err = s.handleEliciting(ctx, r)
	}()
	return rr
}

// suspend returns a requestState that resumes rr once. It is a random key to
// state in this process, so it holds nothing that a client could forge.
func (s *Server) suspend(rr *resumableRequest, r Request) (state string, ok bool) {
	state, fingerprint := statePrefix+rand.Text(), fingerprintOf(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.suspended) >= maxSuspended {
		return "", false
	}
	s.suspended[state], rr.fingerprint = rr, fingerprint
	rr.expiry = time.AfterFunc(inputTimeout, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.suspended[state] == rr {
			delete(s.suspended, state)
			rr.cancel(errUnanswered)
		}
	})
	return state, true
}

func (s *Server) resume(state string, r Request) *resumableRequest {
	fingerprint := fingerprintOf(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	rr := s.suspended[state]
	if rr == nil || rr.fingerprint != fingerprint {
		return nil
	}
	delete(s.suspended, state)
	rr.expiry.Stop()
	return rr
}

// fingerprintOf is equal for a request and its repetition by the same owner.
func fingerprintOf(r Request) [sha256.Size]byte {
	subject, _ := wire.Subject(r.Method, r.Params)
	arguments := jsontext.Value("{}")
	if given := r.Params.Get("arguments"); !wire.Absent(given) {
		arguments = jsontext.Value(slices.Clone(given))
		_ = arguments.Canonicalize(jsontext.CanonicalizeRawInts(false)) // If it fails, the raw bytes must match.
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %s", r.Owner.ID, r.Client.Scope, r.Method, subject, arguments))
}

func (rr *resumableRequest) ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	input := &inputRequest{
		request:  wire.Object{{Key: "method", Value: wire.String(method)}, {Key: "params", Value: wire.Stateless.InputParams(method, params)}}.JSON(),
		response: make(chan json.RawMessage, 1),
	}
	rr.updatePending(func() {
		rr.lastKey++
		input.key = fmt.Sprint("input_", rr.lastKey)
		rr.pending = append(rr.pending, input)
	})
	select {
	case answer := <-input.response:
		return answer, nil
	case <-ctx.Done():
		rr.updatePending(func() {
			rr.pending = slices.DeleteFunc(rr.pending, func(other *inputRequest) bool { return other == input })
		})
		return nil, context.Cause(ctx)
	}
}

// deliverResponses completes the input requests that have a response. The others
// are sent to the client again.
func (rr *resumableRequest) deliverResponses(responses wire.Object) {
	rr.updatePending(func() {
		rr.pending = slices.DeleteFunc(rr.pending, func(input *inputRequest) bool {
			response := responses.Get(input.key)
			if len(response) == 0 || response[0] != '{' {
				return false
			}
			input.response <- response
			return true
		})
	})
}

func (rr *resumableRequest) updatePending(edit func()) {
	rr.mu.Lock()
	defer rr.mu.Unlock()
	edit()
	if len(rr.pending) > 0 {
		select {
		case rr.hasPending <- struct{}{}:
		default:
		}
	}
}

// inputRequests returns the pending requests as the inputRequests of a result.
func (rr *resumableRequest) inputRequests() wire.Object {
	rr.mu.Lock()
	defer rr.mu.Unlock()
	var requests wire.Object
	for _, input := range rr.pending {
		requests = append(requests, wire.Member{Key: input.key, Value: input.request})
	}
	return requests
}
