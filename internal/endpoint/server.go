// Package endpoint serves MCP clients, both those that open a session with
// initialize and those of the stateless revision. It implements the transports
// (streamable HTTP and stdio), the handshake, sessions, cancellation and
// messages to the client. It passes every other request to one [Handler], which
// need not know the client's revision.
//
// # Lock order
//
// Server.mu comes first: Session.mu or Mailbox.mu may be taken while it is held.
// No other two locks are ever held together. No lock is held while a [Handler]
// or a [Store] runs, and only stdioConn.mu is held during a write. A method
// whose name ends in Locked needs Server.mu.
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

// maxMessageBytes is well above the limit on a call's arguments, so that a model
// that exceeds that limit gets a tool error that it can read.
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

// Config configures a [Server].
type Config struct {
	Handler Handler
	// AllowedOrigins are the web origins, besides loopback, that may call.
	AllowedOrigins []string
	// Gate, if set, is middleware that runs after the Origin check and before the
	// HTTP transport. It records the sender of a request with [WithOwner].
	Gate func(http.Handler) http.Handler
	// HasScope reports whether /mcp/NAME exists.
	HasScope func(name string) bool
	// Store, if set, lets other processes serve the sessions that this one opens.
	Store Store
	// SessionTimeout is how long an idle session is kept.
	SessionTimeout time.Duration
	// Ended, if set, is called with the duration of each session that ends. It runs
	// under the server's lock, so it must not block or call the server.
	Ended func(overHTTP bool, lasted time.Duration)
	Log   *slog.Logger
}

// A Server serves any number of clients, on both transports.
type Server struct {
	cfg         Config
	origins     originPolicy
	httpHandler http.Handler

	ctx           context.Context
	cancel        context.CancelCauseFunc
	acceptCtx     context.Context // cancelled by Drain or Close
	stopAccepting context.CancelCauseFunc

	mu        sync.Mutex
	running   int           // requests in flight, and handlers of resumable requests
	drained   chan struct{} // closed when running reaches 0
	sessions  map[string]*Session
	listeners map[*Mailbox]bool
	suspended map[string]*resumableRequest // by requestState
}

// New returns a server. It fails only if an allowed origin is malformed.
func New(cfg Config) (*Server, error) {
	origins, err := newOriginPolicy(cfg.AllowedOrigins)
	if err != nil {
		return nil, err
	}
	cfg.SessionTimeout = cmp.Or(cfg.SessionTimeout, DefaultSessionTimeout)
	s := &Server{
		cfg: cfg, origins: origins, running: 1, drained: make(chan struct{}),
		sessions: map[string]*Session{}, listeners: map[*Mailbox]bool{}, suspended: map[string]*resumableRequest{},
	}
	s.httpHandler = http.HandlerFunc(s.route)
	if cfg.Gate != nil {
		s.httpHandler = cfg.Gate(s.httpHandler)
	}
	s.httpHandler = s.ForClients(s.httpHandler)
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.acceptCtx, s.stopAccepting = context.WithCancelCause(s.ctx)
	// running starts at 1, so that it cannot reach 0 while requests are accepted.
	context.AfterFunc(s.acceptCtx, s.endRequest)
	return s, nil
}

// Announce tells every client that a list has changed. It never blocks. A
// session with no open stream gets the notification once, when it opens one.
func (s *Server) Announce(method string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.sessions {
		session.Notify(method, nil)
	}
	for listener := range s.listeners {
		if listener.listChanges[method] {
			listener.Post(method, nil)
		}
	}
}

// SessionCount returns how many sessions are open.
func (s *Server) SessionCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sessions)
}

// Accepting reports whether the server takes new requests.
func (s *Server) Accepting() bool { return s.acceptCtx.Err() == nil }

// Drain refuses new requests, and waits until those in flight are answered or
// the timeout passes.
func (s *Server) Drain(timeout time.Duration) {
	s.stopAccepting(errDraining)
	select {
	case <-s.drained:
	case <-time.After(timeout):
	}
}

// Close ends every session, which cancels its requests, and waits until their
// handlers have returned.
func (s *Server) Close() {
	s.cancel(errClosed)
	<-s.drained
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.sessions {
		s.endSessionLocked(session, errClosed)
	}
}

// beginRequest counts a request as running, or reports false if the server is
// draining. A request that resumes another is accepted while any still runs.
func (s *Server) beginRequest(resuming bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.Accepting() && (!resuming || s.running == 0) {
		return false
	}
	s.running++
	return true
}

func (s *Server) endRequest() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
	if s.running == 0 {
		close(s.drained)
	}
}

// serve answers a request in the format of the client's revision.
func (s *Server) serve(ctx context.Context, id json.RawMessage, r Request, transport transportInfo) (json.RawMessage, error) {
	if !s.beginRequest(r.Client.Revision == wire.Stateless && isResume(r)) {
		return nil, errDraining
	}
	defer s.endRequest()
	r.channel = &clientChannel{queue: transport.queue, progressToken: r.Meta.Get(wire.MetaProgress), logLevel: r.LogLevel}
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

// handle calls the handler, and turns a panic into an error for this request.
func (s *Server) handle(ctx context.Context, r Request) (result json.RawMessage, err error) {
	defer func() {
		if value := recover(); value != nil {
			s.cfg.Log.Error("panic while serving a request", "method", r.Method, "panic", value, "stack", string(debug.Stack()))
			err = errors.New("mcpgate met a bug of its own, and the outcome is unknown; its log has the details")
		}
	}()
	return s.cfg.Handler(ctx, r)
}

func tooLarge() error {
	return wire.Errorf(wire.CodeInvalidRequest, "the message is larger than the limit of %d MiB; send less at a time", maxMessageBytes>>20)
}
