// Package endpoint faces MCP clients. It owns the transports (streamable HTTP
// and stdio), the handshake, sessions and cancellation, and hands every other
// request to one [Handler].
package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// maxMessageBytes is well above the limit on a call's arguments, so that a
// model that oversteps that one gets a rejection that it can read.
const maxMessageBytes = 16 << 20

var errClosed = errors.New("the gateway is shutting down")

// A Handler returns the result of a request, or an error, which is sent with
// its own code if it is a [*wire.Error]. Its context ends when the client
// cancels the request or the session ends.
type Handler func(context.Context, Request) (json.RawMessage, error)

// Config is what a [Server] needs.
type Config struct {
	Handler Handler
	// Capabilities is the object of that name in the answer to initialize.
	Capabilities json.RawMessage
	// AllowedOrigins are the web origins, beside loopback, that may call.
	AllowedOrigins []string
	Log            *slog.Logger
}

// A Server serves any number of clients, on both transports.
type Server struct {
	cfg   Config
	guard guard

	mu       sync.Mutex
	sessions map[string]*session
	closed   bool
}

// New returns a server. It fails only on an allowed origin that is no origin.
func New(cfg Config) (*Server, error) {
	guard, err := newGuard(cfg.AllowedOrigins)
	if err != nil {
		return nil, err
	}
	return &Server{cfg: cfg, guard: guard, sessions: map[string]*session{}}, nil
}

// Announce sends every client a notification that has no params. It never
// blocks: a client that is not listening gets it, once, when it next is.
func (s *Server) Announce(method string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.sessions {
		session.announce(method)
	}
}

// Close ends every session, which cancels its requests, and waits until their
// handlers have returned.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	sessions := slices.Collect(maps.Values(s.sessions))
	for _, session := range sessions {
		s.drop(session, errClosed)
	}
	s.mu.Unlock()
	for _, session := range sessions {
		session.wait()
	}
}

func tooLarge() error {
	return wire.Errorf(wire.CodeInvalidRequest, "the message is larger than the limit of %d MiB; send less at a time", maxMessageBytes>>20)
}
