package upstreams

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// A requestTimer cancels a request that has had no answer or progress for too
// long, or has run for too long in all.
type requestTimer struct {
	timeout, maxTimeout time.Duration
	started             time.Time
	cancel              context.CancelCauseFunc

	mu      sync.Mutex
	timer   *time.Timer
	pauses  int
	stopped bool
}

func startTimer(ctx context.Context, timeout, maxTimeout time.Duration) (context.Context, *requestTimer) {
	t := &requestTimer{timeout: timeout, maxTimeout: maxTimeout, started: time.Now()}
	ctx, t.cancel = context.WithCancelCause(ctx)
	t.timer = time.AfterFunc(min(timeout, maxTimeout), t.expire)
	return ctx, t
}

func (t *requestTimer) expire() {
	if time.Since(t.started) >= t.maxTimeout {
		t.cancel(fmt.Errorf("no answer within %v, the upstream's max_timeout", t.maxTimeout))
	}
	t.cancel(fmt.Errorf("no answer or progress within %v, the upstream's timeout", t.timeout))
}

// extend starts the timeout anew.
func (t *requestTimer) extend() { t.reset(0) }

// pause suspends timeout, but not maxTimeout, while the client is asked for input.
func (t *requestTimer) pause() (resume func()) {
	t.reset(1)
	return func() { t.reset(-1) }
}

func (t *requestTimer) reset(pauses int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	left := t.maxTimeout - time.Since(t.started)
	t.pauses += pauses
	if t.pauses == 0 {
		left = min(left, t.timeout)
	}
	if !t.stopped {
		t.timer.Reset(left)
	}
}

func (t *requestTimer) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = true
	t.timer.Stop()
	t.cancel(nil)
}

// A limiter bounds the requests that run at once, and those that wait to run.
type limiter struct {
	running  chan struct{}
	queue    int
	admitted atomic.Int64 // running or waiting
}

func (l *limiter) acquire(ctx context.Context) error {
	if int(l.admitted.Add(1)) > cap(l.running)+l.queue {
		l.admitted.Add(-1)
		return notSent(fmt.Errorf("the server is busy, with %d requests running and %d waiting", cap(l.running), l.queue))
	}
	select {
	case l.running <- struct{}{}:
		return nil
	case <-ctx.Done():
		l.admitted.Add(-1)
		return notSent(fmt.Errorf("the request was still waiting its turn: %w", context.Cause(ctx)))
	}
}

func (l *limiter) release() {
	<-l.running
	l.admitted.Add(-1)
}

// awaitNone waits for a count to reach zero. It polls, so that the counters on
// the path of each call stay cheap.
func awaitNone(ctx context.Context, count *atomic.Int64) {
	for count.Load() > 0 && sleep(ctx, 10*time.Millisecond) == nil { //nolint:revive // The condition does the waiting.
	}
}

func tooLarge(limit int) error {
	if limit%(1<<20) == 0 {
		return fmt.Errorf("%w of %d MiB", wire.ErrTooLarge, limit>>20)
	}
	return fmt.Errorf("%w of %d bytes", wire.ErrTooLarge, limit)
}
