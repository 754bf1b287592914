// Package endpoint faces MCP clients of both eras. It owns the transports
// (streamable HTTP and stdio), the handshake, sessions, cancellation and the
// way back to a client, and hands every other request to one [Handler], which
// need not know the client's era.
package endpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// maxMessageBytes is well above the limit on a call's arguments, so that a
// model that oversteps that one gets a rejection that it can read.
const maxMessageBytes = 16 << 20

var (
	errClosed   = errors.New("the gateway is shutting down")
	errDraining = errors.New("not sent: the gateway is shutting down")
)

// A Handler returns the result of a request, or an error, which is sent with
// its own code if it is a [*wire.Error]. Its context ends when the client
// cancels the request or the session ends.
//
// For initialize and server/discover it returns the capabilities and the
// instructions. A subscriptions/listen comes to it as one resources/subscribe
// for each URI, and a change of the client's roots as a request.
type Handler func(context.Context, Request) (json.RawMessage, error)

// Config is what a [Server] needs.
type Config struct {
	Handler Handler
	// AllowedOrigins are the web origins, beside loopback, that may call.
	AllowedOrigins []string
	// Gate, if set, comes between the check of the origin and the HTTP transport.
	// It says who a request is from with [WithOwner].
	Gate func(http.Handler) http.Handler
	// HasScope reports whether /mcp/NAME exists.
	HasScope func(name string) bool
	// Store, if set, lets other processes serve the sessions that this one opens.
	Store Store
	// SessionTimeout is how long an idle session is kept.
	SessionTimeout time.Duration
	// Ended, if set, is told how long each session lasted. It must not block.
	Ended func(overHTTP bool, lasted time.Duration)
	Log   *slog.Logger
}

// A Server serves any number of clients, on both transports.
type Server struct {
	cfg   Config
	guard guard
	front http.Handler

	life      context.Context
	stop      context.CancelCauseFunc
	accepting context.Context // ends before life does
	refuse    context.CancelCauseFunc

	mu        sync.Mutex
	running   int           // requests, and handlers that can outlast theirs
	idle      chan struct{} // closed once none runs and none is accepted
	sessions  map[string]*Session
	listeners map[*Mailbox]bool
	parked    map[string]*suspension
}

// New returns a server. It fails only on an allowed origin that is no origin.
func New(cfg Config) (*Server, error) {
	guard, err := newGuard(cfg.AllowedOrigins)
	if err != nil {
		return nil, err
	}
	cfg.SessionTimeout = cmp.Or(cfg.SessionTimeout, DefaultSessionTimeout)
	s := &Server{
		cfg: cfg, guard: guard, running: 1, idle: make(chan struct{}),
		sessions: map[string]*Session{}, listeners: map[*Mailbox]bool{}, parked: map[string]*suspension{},
	}
	s.front = http.HandlerFunc(s.route)
	if cfg.Gate != nil {
		s.front = cfg.Gate(s.front)
	}
	s.front = s.ForClients(s.front)
	s.life, s.stop = context.WithCancelCause(context.Background())
	s.accepting, s.refuse = context.WithCancelCause(s.life)
	// The one request counted above stands for those yet to come.
	context.AfterFunc(s.accepting, s.leave)
	return s, nil
}

// Announce tells every client that a list has changed. It never blocks: a
// session that is not listening gets it, once, when it next is.
func (s *Server) Announce(method string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.sessions {
		if session.peer().Revision != "" {
			session.Post(method, nil)
		}
	}
	for listener := range s.listeners {
		if listener.wants[method] {
			listener.Post(method, nil)
		}
	}
}

// Accepting reports whether the server takes new requests.
func (s *Server) Accepting() bool { return s.accepting.Err() == nil }

// Drain refuses new requests, and waits until those in flight are answered or
// patience runs out.
func (s *Server) Drain(patience time.Duration) {
	s.refuse(errDraining)
	select {
	case <-s.idle:
	case <-time.After(patience):
	}
}

// Close ends every session, which cancels its requests, and waits until their
// handlers have returned.
func (s *Server) Close() {
	s.stop(errClosed)
	<-s.idle
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.sessions {
		s.drop(session, errClosed)
	}
}

// enter counts a request in, unless it comes too late. One that continues
// another is in time for as long as any runs.
func (s *Server) enter(continues bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.Accepting() && (!continues || s.running == 0) {
		return false
	}
	s.running++
	return true
}

func (s *Server) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running--; s.running == 0 {
		close(s.idle)
	}
}

// serve answers a request in the terms of its revision.
func (s *Server) serve(ctx context.Context, id json.RawMessage, r Request, via carrier) (json.RawMessage, error) {
	if !s.enter(r.Client.Revision == wire.Stateless && resumes(r)) {
		return nil, errDraining
	}
	defer s.leave()
	r.back = newWayBack(r, via.out)
	var result json.RawMessage
	var err error
	if r.Client.Revision == wire.Stateless {
		result, err = s.serveStateless(ctx, id, r)
	} else {
		result, err = s.handle(ctx, r)
	}
	if err != nil {
		return nil, r.Client.Revision.Error(r.Method, err)
	}
	return r.Client.Revision.Result(r.Method, result), nil
}

// handle keeps a bug that one request meets from ending everyone's session.
func (s *Server) handle(ctx context.Context, r Request) (result json.RawMessage, err error) {
	defer func() {
		if bug := recover(); bug != nil {
			s.cfg.Log.Error("panic while serving a request", "method", r.Method, "panic", bug, "stack", string(debug.Stack()))
			err = errors.New("mcpgate met a bug of its own, and the outcome is unknown; its log has the details")
		}
	}()
	return s.cfg.Handler(context.WithValue(ctx, requestKey{}, &r), r)
}

func tooLarge() error {
	return wire.Errorf(wire.CodeInvalidRequest, "the message is larger than the limit of %d MiB; send less at a time", maxMessageBytes>>20)
}
