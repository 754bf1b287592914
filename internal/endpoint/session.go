package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// maxInFlight bounds a session's unanswered requests, and so a batch too.
const maxInFlight = 4096

var errCancelled = errors.New("the client cancelled the request")

// A Session is one client's conversation: what follows an initialize on HTTP,
// or all that comes on stdio, in either era.
type Session struct {
	*Mailbox
	id       string
	server   *Server
	end      context.CancelCauseFunc
	began    time.Time
	overHTTP bool
	// reading ends when no more will come from the client.
	reading     context.Context
	stopReading context.CancelFunc

	// Guarded by the server's lock.
	owner, scope    string
	holds           int
	released, saved time.Time
	reaper          *time.Timer

	mu       sync.Mutex
	client   Client // zero until initialize, and fixed from then on
	logLevel string
	pinned   any
	inFlight map[string]context.CancelCauseFunc
	asked    map[string]chan<- wire.Message
}

// A reply finishes the work that a message asked for, and returns the response,
// or nil if there is none. It must be called, once.
type reply func() json.RawMessage

func (s *Server) newSession(id string, via carrier) *Session {
	life, end := context.WithCancelCause(s.life)
	session := &Session{
		Mailbox: newMailbox(life), id: id, server: s, end: end, owner: via.owner.ID, scope: via.scope,
		began: time.Now(), overHTTP: via.header != nil,
		inFlight: map[string]context.CancelCauseFunc{}, asked: map[string]chan<- wire.Message{},
	}
	session.reading, session.stopReading = context.WithCancel(life)
	return session
}

// ID is a secret on HTTP: with the owner's credentials, it is the session.
func (s *Session) ID() string { return s.id }

// Pin returns the first value that it was ever given.
func (s *Session) Pin(value any) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pinned == nil {
		s.pinned = value
	}
	return s.pinned
}

// accept takes in one message, and returns nil if that is all it needs. It
// does at once whatever depends on the order of messages, so that a request is
// always known to the cancellation that follows it. The rest is in the reply.
func (s *Session) accept(m wire.Message, via carrier) reply {
	if m.IsResponse() {
		if answered := s.claim(m.ID); answered != nil {
			answered <- m
		}
		return nil
	}
	r, err := via.request(m)
	s.mu.Lock()
	r.Client, r.LogLevel, r.Session, r.Mailbox = s.client, s.logLevel, s, s.Mailbox
	s.mu.Unlock()
	switch {
	case !m.IsRequest():
		return s.note(r, via)
	case err != nil:
		return ready(m.ID, nil, err)
	case m.Method == wire.MethodDiscover || r.Client.Revision == "" && isStateless(r):
		if err := identify(&r, via); err != nil {
			return ready(m.ID, nil, err)
		}
	case m.Method == wire.MethodInitialize:
		result, err := s.initialize(r, via)
		return ready(m.ID, result, err)
	case m.Method == wire.MethodPing:
		return ready(m.ID, json.RawMessage("{}"), nil)
	case r.Client.Revision == "":
		return ready(m.ID, nil, wire.Errorf(wire.CodeInvalidRequest, "send initialize first"))
	case m.Method == wire.MethodSetLevel:
		return ready(m.ID, json.RawMessage("{}"), s.setLevel(r.Params.Text("level")))
	}
	return s.begin(m.ID, r, via)
}

// note takes in a notification.
func (s *Session) note(r Request, via carrier) reply {
	switch {
	case r.Method == wire.MethodCancelled:
		s.cancel(r.Params.Get("requestId"))
	case r.Method == wire.MethodRootsChanged && r.Client.Revision != "":
		return func() json.RawMessage {
			_, _ = s.server.serve(s.life, nil, r, via) // Nobody waits to hear how it went.
			return nil
		}
	}
	return nil
}

// acceptBatch is accept for an array of messages, which then run side by side.
func (s *Session) acceptBatch(batch []json.RawMessage, via carrier) (reply, error) {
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

func (s *Session) initialize(r Request, via carrier) (json.RawMessage, error) {
	if r.Client.Revision == "" {
		r.Client = via.client(wire.Negotiate(r.Params.Text("protocolVersion")), r.Params.Object("clientInfo"), r.Params.Object("capabilities"))
	}
	description, err := s.server.serve(s.life, nil, r, via)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.client = r.Client
	described, _ := wire.ParseObject(description)
	result := append(wire.Object{{Key: "protocolVersion", Value: wire.String(string(r.Client.Revision))}}, described...)
	return result.With("serverInfo", wire.Self()).JSON(), nil
}

func (s *Session) setLevel(level string) error {
	if wire.Severity(level) == 0 {
		return badLevel(level)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logLevel = level
	return nil
}

func (s *Session) peer() Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.client
}

func (s *Session) begin(id json.RawMessage, r Request, via carrier) reply {
	key := wire.IDKey(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.life.Err() != nil:
		return ready(id, nil, context.Cause(s.life))
	case s.inFlight[key] != nil:
		return ready(id, nil, wire.Errorf(wire.CodeInvalidRequest, "a request with this id is still running; give each its own id"))
	case len(s.inFlight) >= maxInFlight:
		return ready(id, nil, wire.Errorf(wire.CodeInvalidRequest, "%d requests are still running; wait for their answers", maxInFlight))
	}
	ctx, cancel := context.WithCancelCause(s.life)
	s.inFlight[key] = cancel

	return func() json.RawMessage {
		defer cancel(nil)
		result, err := s.server.serve(ctx, id, r, via)
		s.mu.Lock()
		delete(s.inFlight, key)
		s.mu.Unlock()
		if errors.Is(context.Cause(ctx), errCancelled) {
			return nil
		}
		return wire.Response(id, result, err).JSON()
	}
}

func (s *Session) cancel(id json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.inFlight[wire.IDKey(id)]; cancel != nil {
		cancel(errCancelled)
	}
}
