package upstreams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	// listTimeout is generous since a first `npx -y` downloads the server.
	listTimeout = 2 * time.Minute
	// The wait before a server is tried again doubles between these.
	minBackoff = 100 * time.Millisecond
	maxBackoff = 15 * time.Second
	// reconnectGrace is how long requests wait for a server that was lost. If it
	// is back by then, it is never reported as down.
	reconnectGrace = 3 * time.Second
)

var (
	errClosed       = errors.New("the connection was closed")
	errNotConnected = errors.New("the server is not connected")
	errTooSlow      = fmt.Errorf("no answer within %v", listTimeout)
)

// A Server is a supervised connection. It is safe for concurrent use.
type Server struct {
	// The order of locks: subscriptions.changeLock is held during a request, and so
	// comes before every mutex. The package's mutexes are never held together,
	// unless a callback takes one: report runs under mu, and a subscriber under
	// subscriptions.mu.

	cfg      Config
	log      *slog.Logger
	redactor redact.Redactor
	// Lists have a limiter of their own, so that an endless one holds up no call.
	calls, lists  limiter
	subscriptions subscriptions
	// statelessFirst says which era to try first. Only connect uses it.
	statelessFirst bool
	// previousErr is the failure before the present one, under mu. A server that exits
	// at once alternates between two errors, as each attempt opens with the other era.
	previousErr error

	state   atomic.Pointer[state]
	mu      sync.Mutex // held to replace the state, and to report
	report  func(Listing, error)
	stop    context.CancelCauseFunc
	stopped chan struct{}
}

// A state is what a request finds: a connection, or why there is none, or
// neither while one is expected.
type state struct {
	conn     *conn
	err      error
	replaced chan struct{}
}

// Start connects in the background, and returns at once. A server that cannot
// start, or is lost, is tried again until [Server.Close].
//
// report is called, never twice at once, with the server's listing when it is
// first read on a connection and whenever it may have changed, and with an error
// when the server is down. The log may be nil.
func Start(cfg Config, log *slog.Logger, report func(Listing, error)) *Server {
	ctx, stop := context.WithCancelCause(context.Background())
	s := newServer(cfg, log)
	s.report, s.stop, s.stopped = report, stop, make(chan struct{})
	go func() {
		defer close(s.stopped)
		s.supervise(ctx)
	}()
	return s
}

// List starts a server, reads every page of its lists, and stops it. An error
// carries the tail of the server's stderr. The log may be nil.
func List(ctx context.Context, cfg Config, log *slog.Logger) (listing Listing, err error) {
	if err := cfg.check(); err != nil {
		return Listing{}, err
	}
	err = newServer(cfg, log).connect(ctx, func(_ *conn, listed Listing) error {
		listing = listed
		return nil
	})
	return listing, err
}

func newServer(cfg Config, log *slog.Logger) *Server {
	log = cmp.Or(log, slog.New(slog.DiscardHandler))
	cfg = cfg.withDefaults()
	s := &Server{
		cfg: cfg, log: log.With("upstream", cfg.Name), redactor: cfg.Redactor(),
		calls:         limiter{running: make(chan struct{}, cfg.MaxConcurrent), queue: max(cfg.MaxQueue, 0)},
		lists:         limiter{running: make(chan struct{}, maxLists), queue: defaultQueue},
		subscriptions: subscriptions{changeLock: make(chan struct{}, 1), byURI: map[string]*subscription{}},
		// Some stdio servers exit or stop answering if initialize is not first, and
		// nearly all take it. On HTTP a wrong guess costs one round trip.
		statelessFirst: cfg.URL != "",
	}
	s.state.Store(&state{replaced: make(chan struct{})})
	return s
}

func (s *Server) supervise(ctx context.Context) {
	if err := s.cfg.check(); err != nil {
		s.publish(nil, Listing{}, err)
		return
	}
	var reporters sync.WaitGroup
	defer reporters.Wait()
	defer s.swap(nil, errClosed)
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		var lost *state
		err := s.connect(ctx, func(c *conn, listing Listing) error {
			began := time.Now()
			s.publish(c, listing, nil)
			c.workers.start(c.resubscribe)
			err := s.followListChanges(ctx, c, listing)
			if s.cfg.Ended != nil && (s.cfg.URL == "" || c.revision != wire.Stateless) {
				s.cfg.Ended(time.Since(began), ctx.Err() == nil)
			}
			lost = s.swap(nil, nil)
			if c.answered.Load() || time.Since(began) > maxBackoff {
				backoff = minBackoff
			}
			if errors.Is(err, errSessionLost) {
				// Each request in flight is about to learn that it was not taken.
				limited, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				awaitNone(limited, &c.inFlight)
			}
			return err
		})
		switch {
		case ctx.Err() != nil:
			return
		case lost == nil || backoff > reconnectGrace:
			s.publish(nil, Listing{}, err)
		default:
			s.log.Warn("lost the upstream; connecting again", "error", err)
			reporters.Go(func() { s.reportDownAfterGrace(lost, err) })
		}
		if sleep(ctx, backoff) != nil {
			return
		}
	}
}

// reportDownAfterGrace reports a server as down if it does not come back in time.
func (s *Server) reportDownAfterGrace(lost *state, err error) {
	select {
	case <-lost.replaced:
	case <-time.After(reconnectGrace):
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.state.Load() == lost {
			s.store(nil, err)
			s.report(Listing{}, err)
		}
	}
}

// publish sets the state and reports it, unless it repeats a recent failure.
func (s *Server) publish(c *conn, listing Listing, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.state.Load().err
	if sameText(err, old) || handshakeUnanswered(err) && handshakeUnanswered(old) && sameText(err, s.previousErr) {
		return
	}
	s.previousErr = old
	s.store(c, err)
	s.report(listing, err)
}

func sameText(a, b error) bool { return a != nil && b != nil && a.Error() == b.Error() }

// handshakeUnanswered reports whether the server may have exited at the first
// request, or ignored it.
func handshakeUnanswered(err error) bool {
	return errors.Is(err, ErrOutcomeUnknown) && statusOf(err) == 0
}

func (s *Server) swap(c *conn, err error) *state {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store(c, err)
}

func (s *Server) store(c *conn, err error) *state {
	next := &state{conn: c, err: err, replaced: make(chan struct{})}
	close(s.state.Swap(next).replaced)
	return next
}

// connection waits for a server that is starting or expected back.
func (s *Server) connection(ctx context.Context) (*conn, error) {
	for {
		now := s.state.Load()
		if now.conn != nil && !now.conn.isLost() {
			return now.conn, nil
		} else if why, ok := errors.AsType[*roundTripperError](now.err); ok {
			return nil, notSent(why)
		} else if now.err != nil {
			return nil, notSent(errNotConnected)
		}
		select {
		case <-now.replaced:
		case <-ctx.Done():
			return nil, notSent(fmt.Errorf("%w: %w", errNotConnected, context.Cause(ctx)))
		}
	}
}

// connect opens a connection, reads the lists, calls use, and closes the connection.
func (s *Server) connect(ctx context.Context, use func(*conn, Listing) error) error {
	c, err := s.dial(s.cfg.SSE)
	if err != nil {
		return s.redactor.Error(err)
	}
	err = c.negotiate(ctx, s.statelessFirst && !s.cfg.SSE)
	if status := statusOf(err); !s.cfg.SSE && (status == http.StatusNotFound || status == http.StatusMethodNotAllowed) {
		// That is how a server of the old transport answers a POST to its stream.
		if old, _ := s.dial(true); old.negotiate(ctx, false) == nil {
			c.close()
			c, err = old, nil
		} else {
			old.close()
		}
	}
	if err == nil {
		s.statelessFirst = c.revision == wire.Stateless
		listing := c.emptyListing()
		if err = c.read(ctx, &listing, wire.MethodToolsChanged, wire.MethodPromptsChanged); err == nil {
			err = use(c, listing)
		}
	} else if handshakeUnanswered(err) {
		s.statelessFirst = !s.statelessFirst
	}
	stderr := c.close()
	if err == nil {
		return nil
	} else if stderr != "" {
		err = s.cfg.Sandbox.explainExit(fmt.Errorf("%w; its stderr ends:\n%s", err, stderr))
	}
	return s.redactor.Error(err)
}

// Drain waits until no request is in flight, or ctx ends.
func (s *Server) Drain(ctx context.Context) {
	awaitNone(ctx, &s.calls.admitted)
	awaitNone(ctx, &s.lists.admitted)
}

// Close ends the connection, and waits until a child and its process group are
// gone. Requests in flight fail.
func (s *Server) Close() {
	s.stop(errClosed)
	<-s.stopped
}
