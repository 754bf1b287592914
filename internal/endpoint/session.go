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

// maxInFlight limits a session's unanswered requests, and the length of a batch.
const maxInFlight = 4096

var errCancelled = errors.New("the client cancelled the request")

// A Session is the state of one client: from initialize onwards on HTTP, or for
// the whole connection on stdio, in any revision.
type Session struct {
	*Mailbox
	id       string
	server   *Server
	cancel   context.CancelCauseFunc
	started  time.Time
	overHTTP bool
	// readCtx is cancelled when no more messages will be read from the client.
	readCtx     context.Context
	stopReading context.CancelFunc

	// These fields are guarded by Server.mu.
	owner, scope        string
	refs                int // acquisitions not yet released; 0 means idle
	lastUsed, lastSaved time.Time
	idleTimer           *time.Timer

	mu       sync.Mutex
	client   Client // zero until initialize, and fixed from then on
	logLevel string
	pinned   any
	inFlight map[string]context.CancelCauseFunc // the client's requests, by id
	pending  map[string]chan<- wire.Message     // requests to the client, by id
}

// A replyFunc does the work that a message asked for and returns the response,
// or nil if there is none. It must be called exactly once.
type replyFunc func() json.RawMessage

func (s *Server) newSession(id string, transport transportInfo) *Session {
	ctx, cancel := context.WithCancelCause(s.ctx)
	session := &Session{
		Mailbox: newMailbox(ctx), id: id, server: s, cancel: cancel, owner: transport.owner.ID, scope: transport.scope,
		started: time.Now(), overHTTP: transport.header != nil,
		inFlight: map[string]context.CancelCauseFunc{}, pending: map[string]chan<- wire.Message{},
	}
	session.readCtx, session.stopReading = context.WithCancel(ctx)
	return session
}

// ID returns the session's id. On HTTP it must be kept secret, since it and the
// owner's credentials give access to the session.
func (s *Session) ID() string { return s.id }

// Pin stores value if the session has none yet, and returns the stored value.
func (s *Session) Pin(value any) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pinned == nil {
		s.pinned = value
	}
	return s.pinned
}

// receive does the part of a message's work that depends on message order, so
// that a cancellation always finds the request before it. It returns the rest of
// the work, or nil if there is none.
func (s *Session) receive(m wire.Message, transport transportInfo) replyFunc {
	if m.IsResponse() {
		if response := s.takePending(m.ID); response != nil {
			response <- m
		}
		return nil
	}
	r, err := transport.parseRequest(m)
	s.mu.Lock()
	r.Client, r.LogLevel, r.Session, r.Mailbox = s.client, s.logLevel, s, s.Mailbox
	s.mu.Unlock()
	switch {
	case !m.IsRequest():
		return s.receiveNotification(r, transport)
	case err != nil:
		return immediateReply(m.ID, nil, err)
	case m.Method == wire.MethodDiscover || r.Client.Revision == "" && isStateless(r):
		if err := readClientMeta(&r, transport); err != nil {
			return immediateReply(m.ID, nil, err)
		}
	case m.Method == wire.MethodInitialize:
		result, err := s.initialize(r, transport)
		return immediateReply(m.ID, result, err)
	case m.Method == wire.MethodPing:
		return immediateReply(m.ID, json.RawMessage("{}"), nil)
	case r.Client.Revision == "":
		return immediateReply(m.ID, nil, wire.Errorf(wire.CodeInvalidRequest, "send initialize first"))
	case m.Method == wire.MethodSetLevel:
		return immediateReply(m.ID, json.RawMessage("{}"), s.setLevel(r.Params.Text("level")))
	}
	return s.startRequest(m.ID, r, transport)
}

func (s *Session) receiveNotification(r Request, transport transportInfo) replyFunc {
	switch {
	case r.Method == wire.MethodCancelled:
		s.cancelRequest(r.Params.Get("requestId"))
	case r.Method == wire.MethodRootsChanged && r.Client.Revision != "":
		return func() json.RawMessage {
			_, _ = s.server.serve(s.ctx, nil, r, transport) // A notification has no response.
			return nil
		}
	}
	return nil
}

// receiveBatch is receive for a batch, whose requests then run concurrently.
func (s *Session) receiveBatch(batch []json.RawMessage, transport transportInfo) (replyFunc, error) {
	if revision := s.currentClient().Revision; !revision.HasBatches() {
		return nil, wire.Errorf(wire.CodeInvalidRequest, "this session's protocol revision has no batches; send one message at a time")
	}
	if len(batch) > maxInFlight {
		return nil, wire.Errorf(wire.CodeInvalidRequest, "the batch is longer than the limit of %d messages", maxInFlight)
	}
	var replies []replyFunc
	for _, raw := range batch {
		if m, err := wire.Parse(raw); err != nil {
			replies = append(replies, immediateReply(m.ID, nil, err))
		} else if r := s.receive(m, transport); r != nil {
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

func immediateReply(id, result json.RawMessage, err error) replyFunc {
	return wire.Response(id, result, err).JSON
}

func (s *Session) initialize(r Request, transport transportInfo) (json.RawMessage, error) {
	if r.Client.Revision == "" {
		r.Client = transport.newClient(wire.Negotiate(r.Params.Text("protocolVersion")), r.Params.Object("clientInfo"), r.Params.Object("capabilities"))
	}
	description, err := s.server.serve(s.ctx, nil, r, transport)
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

func (s *Session) currentClient() Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.client
}

func (s *Session) startRequest(id json.RawMessage, r Request, transport transportInfo) replyFunc {
	key := wire.IDKey(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ctx.Err() != nil:
		return immediateReply(id, nil, context.Cause(s.ctx))
	case s.inFlight[key] != nil:
		return immediateReply(id, nil, wire.Errorf(wire.CodeInvalidRequest, "a request with this id is still running; give each its own id"))
	case len(s.inFlight) >= maxInFlight:
		return immediateReply(id, nil, wire.Errorf(wire.CodeInvalidRequest, "%d requests are still running; wait for their answers", maxInFlight))
	}
	ctx, cancel := context.WithCancelCause(s.ctx)
	s.inFlight[key] = cancel

	return func() json.RawMessage {
		defer cancel(nil)
		result, err := s.server.serve(ctx, id, r, transport)
		s.mu.Lock()
		delete(s.inFlight, key)
		s.mu.Unlock()
		if errors.Is(context.Cause(ctx), errCancelled) {
			return nil
		}
		return wire.Response(id, result, err).JSON()
	}
}

func (s *Session) cancelRequest(id json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.inFlight[wire.IDKey(id)]; cancel != nil {
		cancel(errCancelled)
	}
}
