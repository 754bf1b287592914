package auth

import (
	"context"
	"sync/atomic"
	"time"
)

// loadTimeout is how long requests wait for a ledger or an issuer that hangs.
const loadTimeout = 10 * time.Second

// A cache shares one load among all the requests that it is recent enough for.
// It shares a failure too, so that strangers cannot set the pace of the loads.
type cache[T any] struct {
	load func(ctx context.Context, previous T) (T, error)
	turn chan struct{} // held to load
	last atomic.Pointer[reading[T]]
}

type reading[T any] struct {
	began time.Time
	value T
	err   error
}

func newCache[T any](load func(context.Context, T) (T, error)) *cache[T] {
	c := &cache[T]{load: load, turn: make(chan struct{}, 1)}
	c.last.Store(&reading[T]{})
	return c
}

// since returns the outcome of a load that began no earlier than t.
func (c *cache[T]) since(ctx context.Context, t time.Time) reading[T] {
	if last := c.last.Load(); !last.began.Before(t) {
		return *last
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return reading[T]{err: context.Cause(ctx)}
	}
	last := c.last.Load()
	if !last.began.Before(t) {
		return *last
	}
	// Others wait on this load, so it outlasts the request that began it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
	defer cancel()
	next := reading[T]{began: time.Now()}
	next.value, next.err = c.load(ctx, last.value)
	c.last.Store(&next)
	return next
}
