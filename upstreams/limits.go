package upstreams

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// A clock ends a request that has been silent for too long, or has run for too
// long in all.
type clock struct {
	timeout, ceiling time.Duration
	started          time.Time
	cancel           context.CancelCauseFunc

	mu      sync.Mutex
	timer   *time.Timer
	pauses  int
	stopped bool
}

func startClock(ctx context.Context, timeout, ceiling time.Duration) (context.Context, *clock) {
	c := &clock{timeout: timeout, ceiling: ceiling, started: time.Now()}
	ctx, c.cancel = context.WithCancelCause(ctx)
	c.timer = time.AfterFunc(min(timeout, ceiling), c.expire)
	return ctx, c
}

func (c *clock) expire() {
	if time.Since(c.started) >= c.ceiling {
		c.cancel(fmt.Errorf("no answer within %v, the upstream's max_timeout", c.ceiling))
	}
	c.cancel(fmt.Errorf("no answer or progress within %v, the upstream's timeout", c.timeout))
}

// extend starts the timeout anew.
func (c *clock) extend() { c.rewind(0) }

// pause holds the timeout, but not the ceiling, while a person is being asked.
func (c *clock) pause() (resume func()) {
	c.rewind(1)
	return func() { c.rewind(-1) }
}

func (c *clock) rewind(pauses int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	left := c.ceiling - time.Since(c.started)
	if c.pauses += pauses; c.pauses == 0 {
		left = min(left, c.timeout)
	}
	if !c.stopped {
		c.timer.Reset(left)
	}
}

func (c *clock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	c.timer.Stop()
	c.cancel(nil)
}

// A gate lets so many requests run at once, and so many more wait their turn.
type gate struct {
	running chan struct{}
	queue   int
	present atomic.Int64 // running or waiting
}

func (g *gate) enter(ctx context.Context) error {
	if int(g.present.Add(1)) > cap(g.running)+g.queue {
		g.present.Add(-1)
		return notSent(fmt.Errorf("the server is busy, with %d requests running and %d waiting", cap(g.running), g.queue))
	}
	select {
	case g.running <- struct{}{}:
		return nil
	case <-ctx.Done():
		g.present.Add(-1)
		return notSent(fmt.Errorf("the request was still waiting its turn: %w", context.Cause(ctx)))
	}
}

func (g *gate) leave() {
	<-g.running
	g.present.Add(-1)
}

// awaitNone polls, so that the counters on the path of each call stay cheap.
func awaitNone(ctx context.Context, count *atomic.Int64) {
	for count.Load() > 0 && sleep(ctx, 10*time.Millisecond) == nil { //nolint:revive // The condition does the waiting.
	}
}

func tooLarge(limit int) error {
	if limit%(1<<20) == 0 {
		return fmt.Errorf("the answer is larger than the limit of %d MiB", limit>>20)
	}
	return fmt.Errorf("the answer is larger than the limit of %d bytes", limit)
}
