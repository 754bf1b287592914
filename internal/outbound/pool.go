package outbound

import (
	"bufio"
	"context"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	maxIdle = 128
	// Node and uvicorn drop an idle connection after five seconds. A call that
	// races with that would have an unknown outcome.
	idleTimeout = 4 * time.Second
)

// A pool keeps idle connections, the latest last.
type pool struct {
	mu     sync.Mutex
	idle   []*conn
	reaper *time.Timer // nil unless it is running
}

// take returns a connection that its server has not closed.
func (p *pool) take(ctx context.Context, address string) (*conn, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	for c := p.latest(address); c != nil; c = p.latest(address) {
		if time.Since(c.idle) < idleTimeout && isQuiet(c.socket) {
			return c, nil
		}
		c.close()
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &conn{address: address, socket: socket.(*net.TCPConn), writer: bufio.NewWriter(socket)}
	c.limited.R = socket
	c.reader = bufio.NewReader(&c.limited)
	return c, nil
}

func (p *pool) latest(address string) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range slices.Backward(p.idle) {
		if c.address == address {
			p.idle = slices.Delete(p.idle, i, i+1)
			return c
		}
	}
	return nil
}

func (p *pool) give(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) >= maxIdle {
		c.close()
		return
	}
	c.idle, p.idle = time.Now(), append(p.idle, c)
	p.reapLater()
}

// reapLater needs p.mu.
func (p *pool) reapLater() {
	if p.reaper == nil && len(p.idle) > 0 {
		p.reaper = time.AfterFunc(idleTimeout, func() { p.closeIdle(idleTimeout) })
	}
}

func (p *pool) closeIdle(longerThan time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 && time.Since(p.idle[0].idle) >= longerThan {
		p.idle[0].close()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	if p.reaper != nil {
		p.reaper.Stop()
		p.reaper = nil
	}
	p.reapLater()
}
