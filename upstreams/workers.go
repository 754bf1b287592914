package upstreams

import (
	"context"
	"sync"
)

// A workerGroup is a [sync.WaitGroup] with a context. Once that has ended, it
// starts no more goroutines.
type workerGroup struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	mu      sync.Mutex // keeps start from adding a goroutine while stop waits
	running sync.WaitGroup
}

func newWorkerGroup() *workerGroup {
	g := &workerGroup{}
	g.ctx, g.cancel = context.WithCancelCause(context.Background())
	return g
}

// start runs work in a goroutine, and reports whether it did.
func (g *workerGroup) start(work func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.running.Go(work)
	return true
}

// stop ends the context, and waits for the goroutines.
func (g *workerGroup) stop() {
	g.mu.Lock()
	g.cancel(errClosed)
	g.mu.Unlock()
	g.running.Wait()
}
