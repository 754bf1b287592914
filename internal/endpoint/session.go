package endpoint

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/version"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// maxInFlight bounds a session's unanswered requests, and so a batch too.
const maxInFlight = 4096

var errCancelled = errors.New("the client cancelled the request")

// A session is one client's conversation, whatever carries it.
type session struct {
	id    string
	owner string
	cfg   *Config
	life  context.Context
	end   context.CancelCauseFunc

	// Guarded by the server's lock.
	holds    int
	released time.Time

	mu       sync.Mutex
	client   Client // zero until initialize, and fixed from then on
	inFlight map[string]context.CancelCauseFunc
	handlers sync.WaitGroup
	news     []string      // the notifications not yet sent
	hasNews  chan struct{} // signalled when news grows
}

// A reply finishes the work that a message asked for, and returns the response,
// or nil if the client cancelled. It must be called, once.
type reply func() json.RawMessage

func newSession(cfg *Config) *session {
	s := &session{id: rand.Text(), cfg: cfg, inFlight: map[string]context.CancelCauseFunc{}, hasNews: make(chan struct{}, 1)}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

// accept takes in one message, and returns nil if it needs no response. It
// does at once whatever depends on the order of messages, so that a request is
// always known to the cancellation that follows it. The rest is in the reply.
func (s *session) accept(m wire.Message, via carrier) reply {
	if m.IsResponse() {
		return nil
	}
	var params wire.Object
	var err error
	if !wire.Absent(m.Params) {
		params, err = wire.ParseObject(m.Params)
	}
	if !m.IsRequest() {
		if err == nil && m.Method == wire.MethodCancelled {
			s.cancel(params.Get("requestId"))
		}
		return nil
	}
	switch {
	case err != nil:
		return ready(m.ID, nil, wire.Errorf(wire.CodeInvalidParams, "params: %v", err))
	case m.Method == wire.MethodInitialize:
		return ready(m.ID, s.initialize(params, via), nil)
	case m.Method == wire.MethodPing:
		return ready(m.ID, json.RawMessage("{}"), nil)
	case m.Method == wire.MethodDiscover:
		return ready(m.ID, nil, noDiscovery())
	}
	return s.begin(m.ID, Request{Owner: via.owner, Header: via.header, Method: m.Method, Params: params})
}

// acceptBatch is accept for an array of messages, which then run side by side.
func (s *session) acceptBatch(batch []json.RawMessage, via carrier) (reply, error) {
	if revision := s.peer().Revision; !revision.HasBatches() {
		return nil, wire.Errorf(wire.CodeInvalidRequest, "this session's protocol revision has no batches; send one message at a time")
	}
	if len(batch) > maxInFlight {
		return nil, wire.Errorf(wire.CodeInvalidRequest, "the batch is longer than the limit of %d messages", maxInFlight)
	}
	var replies []reply
	for _, raw := range batch {
		if m, err := wire.Parse(raw); err != nil {
			replies = append(replies, ready(m.ID, nil, err))
		} else if r := s.accept(m, via); r != nil {
			replies = append(replies, r)
		}
	}
	return func() json.RawMessage {
		responses := make([]json.RawMessage, len(replies))
		var running sync.WaitGroup
		for i, r := range replies {
			running.Go(func() { responses[i] = r() })
		}
		running.Wait()
		responses = slices.DeleteFunc(responses, func(r json.RawMessage) bool { return r == nil })
		if len(responses) == 0 {
			return nil
		}
		return wire.Array(responses...)
	}, nil
}

func ready(id, result json.RawMessage, err error) reply {
	return wire.Response(id, result, err).JSON
}

// noDiscovery is the answer that makes a newer client fall back to initialize.
func noDiscovery() error {
	return wire.Errorf(wire.CodeMethodNotFound, "mcpgate does not serve %s; send initialize, with one of the revisions %s",
		wire.MethodDiscover, strings.Join(wire.Supported(), ", "))
}

func (s *session) initialize(params wire.Object, via carrier) json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client.Revision == "" {
		s.client = via.client()
		s.client.Name = fmt.Sprintf("%.128s", params.Object("clientInfo").Text("name"))
		s.client.Revision = wire.Negotiate(params.Text("protocolVersion"))
	}
	return fmt.Appendf(nil, `{"protocolVersion":%s,"capabilities":%s,"serverInfo":{"name":"mcpgate","version":%s}}`,
		wire.String(string(s.client.Revision)), s.cfg.Capabilities, wire.String(version.String()))
}

func (s *session) peer() Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.client
}

func (s *session) begin(id json.RawMessage, request Request) reply {
	key := wire.IDKey(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.life.Err() != nil:
		return ready(id, nil, context.Cause(s.life))
	case s.client.Revision == "":
		return ready(id, nil, wire.Errorf(wire.CodeInvalidRequest, "send initialize first"))
	case s.inFlight[key] != nil:
		return ready(id, nil, wire.Errorf(wire.CodeInvalidRequest, "a request with this id is still running; give each its own id"))
	case len(s.inFlight) >= maxInFlight:
		return ready(id, nil, wire.Errorf(wire.CodeInvalidRequest, "%d requests are still running; wait for their answers", maxInFlight))
	}
	ctx, cancel := context.WithCancelCause(s.life)
	s.inFlight[key] = cancel
	s.handlers.Add(1)
	request.Client = s.client

	return func() json.RawMessage {
		defer s.handlers.Done()
		defer cancel(nil)
		result, err := s.handle(ctx, request)
		s.mu.Lock()
		delete(s.inFlight, key)
		s.mu.Unlock()
		if errors.Is(context.Cause(ctx), errCancelled) {
			return nil
		}
		return wire.Response(id, result, err).JSON()
	}
}

// handle keeps a bug that one request meets from ending everyone's session.
func (s *session) handle(ctx context.Context, request Request) (result json.RawMessage, err error) {
	defer func() {
		if bug := recover(); bug != nil {
			s.cfg.Log.Error("panic while serving a request", "method", request.Method, "panic", bug, "stack", string(debug.Stack()))
			err = errors.New("mcpgate met a bug of its own, and the outcome is unknown; its log has the details")
		}
	}()
	return s.cfg.Handler(ctx, request)
}

func (s *session) cancel(id json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.inFlight[wire.IDKey(id)]; cancel != nil {
		cancel(errCancelled)
	}
}

// wait returns when the handlers of a session that has ended have returned.
func (s *session) wait() {
	// The lock also lets a begin that missed the end finish counting itself in.
	s.mu.Lock()
	idle := len(s.inFlight) == 0
	s.mu.Unlock()
	if !idle {
		s.handlers.Wait()
	}
}

func (s *session) announce(method string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client.Revision == "" || slices.Contains(s.news, method) {
		return
	}
	s.news = append(s.news, method)
	select {
	case s.hasNews <- struct{}{}:
	default:
	}
}

// takeNews returns the notifications that are due, and forgets them.
func (s *session) takeNews() []json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	var messages []json.RawMessage
	for _, method := range s.news {
		messages = append(messages, wire.Message{Method: method}.JSON())
	}
	s.news = nil
	return messages
}
