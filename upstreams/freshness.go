package upstreams

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	// noTTL stands for a list that came without a ttlMs.
	noTTL time.Duration = -1
	// A ttlMs of 0 lets a client read the list for each use, which would double the
	// requests of a busy gateway. The list is kept for zeroLifetime instead.
	zeroLifetime = time.Second
	// defaultLifetime is for a list with no ttlMs, and for one with 0 whose changes
	// the server announces.
	defaultLifetime = time.Minute
	// failureLifetime is how long an old list is kept when a new one cannot be read.
	failureLifetime = 10 * time.Second
	// refreshWait is how long a stale list may hold up those who need it.
	refreshWait = 3 * time.Second
)

// Refresh reads a stateless server's tools and prompts again if their ttlMs has
// run out, and returns once any change has been reported. After a few seconds, or
// if the reading fails, the old lists stay in use. [Server.Do] does this itself.
func (s *Server) Refresh(ctx context.Context) {
	if c := s.state.Load().conn; c != nil {
		c.refresh(ctx)
	}
}

// freshness says when a connection's lists go stale. They are read again when
// next needed, and never by polling, as the specification asks.
type freshness struct {
	mu      sync.Mutex
	expires map[string]time.Time // by the notification that is about the list
	stale   map[string]bool      // the lists that are being read again
	reading context.Context      // ends when they have been, or after refreshWait; else nil
	finish  context.CancelFunc
}

func (c *conn) refresh(ctx context.Context) {
	if c.revision != wire.Stateless {
		return
	}
	reading, stale := c.freshness.begin(c.transport.alive())
	for _, method := range stale {
		c.changes.note(method, false)
	}
	if reading != nil {
		select {
		case <-reading.Done():
		case <-ctx.Done():
		}
	}
}

// begin returns the reading to wait for, if any, and the lists that it is up to
// this caller to have read.
func (f *freshness) begin(connection context.Context) (reading context.Context, stale []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for method, expires := range f.expires {
		if !f.stale[method] && time.Now().After(expires) {
			f.stale[method], stale = true, append(stale, method)
		}
	}
	if stale != nil && f.reading == nil {
		f.reading, f.finish = context.WithTimeout(connection, refreshWait)
	}
	return f.reading, stale
}

// renew notes that a list has just been read, or has failed to be.
func (c *conn) renew(method string, ttl time.Duration, err error) {
	lifetime := max(ttl, relistPause)
	switch {
	case err != nil:
		lifetime = failureLifetime
	case ttl == noTTL, ttl == 0 && c.announces(method):
		lifetime = defaultLifetime
	case ttl == 0:
		lifetime = zeroLifetime
	}
	f := &c.freshness
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.expires == nil {
		f.expires, f.stale = map[string]time.Time{}, map[string]bool{}
	}
	f.expires[method] = time.Now().Add(lifetime)
	delete(f.stale, method)
}

func (c *conn) announces(method string) bool {
	return slices.ContainsFunc(c.announced(), func(change wire.ListChange) bool { return change.Method == method })
}

func (f *freshness) isStale(method string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.stale[method]
}

func (f *freshness) isAwaited() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reading != nil
}

// release lets those who wait go on, if no stale list is left to read.
func (f *freshness) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reading != nil && len(f.stale) == 0 {
		f.finish()
		f.reading = nil
	}
}
