package budget

import "sync"

const maxIdle = 8

// A Pool keeps a schema's idle validators. A sync.Pool would lose them to the
// collector, and one costs as much to compile as fifty values to check.
type Pool[T any] struct {
	mu   sync.Mutex
	idle []*T
}

// Take returns nil if none is idle.
func (p *Pool[T]) Take() *T {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	v := p.idle[last]
	p.idle = p.idle[:last]
	return v
}

// Give keeps v, unless enough are idle.
func (p *Pool[T]) Give(v *T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) < maxIdle {
		p.idle = append(p.idle, v)
	}
}
