package upstreams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	// listTimeout is generous since a first `npx -y` downloads the server.
	listTimeout = 2 * time.Minute
	// relistPause keeps a server that announces a change on every list from
	// spinning both sides.
	relistPause = 100 * time.Millisecond
)

var (
	errClosed       = errors.New("the connection was closed")
	errNotConnected = errors.New("the server is not connected")
	errTooSlow      = fmt.Errorf("no answer within %v", listTimeout)
)

// A Server is a supervised connection. It is safe for concurrent use.
type Server struct {
	cfg     Config
	log     *slog.Logger
	secrets secrets

	conn    atomic.Pointer[conn] // nil unless the server takes calls
	stop    context.CancelCauseFunc
	stopped chan struct{}
}

// Start connects in the background, and returns at once. It calls report, from
// one goroutine, with the server's listing when it is first read and whenever
// the server announces a change, and with an error if the server cannot start
// or is lost. The log may be nil.
func Start(cfg Config, log *slog.Logger, report func(Listing, error)) *Server {
	ctx, stop := context.WithCancelCause(context.Background())
	s := newServer(cfg, log)
	s.stop, s.stopped = stop, make(chan struct{})
	go func() {
		defer close(s.stopped)
		err := s.connect(ctx, func(c *conn, listing Listing) error {
			s.conn.Store(c)
			defer s.conn.Store(nil)
			report(listing, nil)
			return s.follow(ctx, c, report)
		})
		if ctx.Err() == nil {
			report(Listing{}, err)
		}
	}()
	return s
}

// List starts a server, reads every page of its lists, and stops it. An error
// carries the tail of the server's stderr. The log may be nil.
func List(ctx context.Context, cfg Config, log *slog.Logger) (listing Listing, err error) {
	err = newServer(cfg, log).connect(ctx, func(_ *conn, listed Listing) error {
		listing = listed
		return nil
	})
	return listing, err
}

func newServer(cfg Config, log *slog.Logger) *Server {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	return &Server{cfg: cfg, log: log.With("upstream", cfg.Name), secrets: newSecrets(cfg)}
}

// connect is the life of one connection: it lasts until use returns.
func (s *Server) connect(ctx context.Context, use func(*conn, Listing) error) (err error) {
	c, err := dial(s.cfg, s.log, s.secrets)
	if err != nil {
		return s.secrets.hideIn(err)
	}
	defer func() {
		stderr := c.transport.close()
		if err == nil {
			return
		}
		if stderr != "" {
			err = fmt.Errorf("%w; its stderr ends:\n%s", err, stderr)
		}
		err = s.secrets.hideIn(err)
	}()

	if err := c.initialize(ctx); err != nil {
		return fmt.Errorf("initialize: %w", err)
	}
	listing, err := c.listing(ctx)
	if err != nil {
		return err
	}
	return use(c, listing)
}

// follow reports each change of the list, and returns why it can no longer.
func (s *Server) follow(ctx context.Context, c *conn, report func(Listing, error)) error {
	var pause <-chan time.Time
	for changed := c.toolsChanged; ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.transport.alive().Done():
			return context.Cause(c.transport.alive())
		case <-pause:
			changed = c.toolsChanged
		case <-changed:
			if listing, err := c.listing(ctx); err == nil {
				report(listing, nil)
			} else if ctx.Err() == nil {
				s.log.Warn("cannot read the changed tool list; keeping the old one", "error", s.secrets.hideIn(err))
			}
			changed, pause = nil, time.After(relistPause)
		}
	}
}

// CallTool sends one tools/call request with the given params, which must be a
// valid JSON object, and returns the result. It never sends a call twice. If
// ctx ends first, the server is told to cancel.
//
// An error is an [*RPCError], or matches [ErrNotSent] or [ErrOutcomeUnknown].
func (s *Server) CallTool(ctx context.Context, params json.RawMessage) (json.RawMessage, error) {
	c := s.conn.Load()
	if c == nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, errNotConnected)
	}
	result, err := c.request(ctx, wire.MethodCallTool, params)
	if failed, ok := errors.AsType[*failure](err); ok {
		return nil, fmt.Errorf("%w: %w", failed.outcome, s.secrets.hideIn(failed.cause))
	}
	return result, err
}

// Close ends the connection, and waits until a child and its process group are
// gone. Calls in flight fail.
func (s *Server) Close() {
	s.stop(errClosed)
	<-s.stopped
}
