package auth

import (
	"context"
	"sync/atomic"
	"time"
)

// loadTimeout is how long requests wait for a ledger or an issuer that hangs.
const loadTimeout = 10 * time.Second

// A cache shares one load among all the requests that it is recent enough for.
// It shares a failure too, so that unauthenticated requests cannot force more loads.
type cache[T any] struct {
	load    func(ctx context.Context, previous T) (T, error)
	loading chan struct{} // a lock that a waiting request can give up on
	last    atomic.Pointer[cached[T]]
}

type cached[T any] struct {
	began time.Time
	value T
	err   error
}

func newCache[T any](load func(context.Context, T) (T, error)) *cache[T] {
	c := &cache[T]{load: load, loading: make(chan struct{}, 1)}
	c.last.Store(&cached[T]{})
	return c
}

// since returns the outcome of a load that began no earlier than t.
func (c *cache[T]) since(ctx context.Context, t time.Time) cached[T] {
	if last := c.last.Load(); !last.began.Before(t) {
		return *last
	}
	select {
	case c.loading <- struct{}{}:
		defer func() { <-c.loading }()
	case <-ctx.Done():
		return cached[T]{err: context.Cause(ctx)}
	}
	last := c.last.Load()
	if !last.began.Before(t) {
		return *last
	}
	// Others wait on this load, so it outlives the request that began it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
	defer cancel()
	next := cached[T]{began: time.Now()}
	next.value, next.err = c.load(ctx, last.value)
	c.last.Store(&next)
	return next
}
