// Package outbound carries HTTP requests to upstreams.
package outbound

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"time"
)

const (
	// maxPlainBody fits a socket's buffer, so writing it cannot keep an early answer unread.
	maxPlainBody   = 16 << 10
	maxHeaderBytes = 1 << 20
)

// A Transport makes a small POST over plain HTTP on its caller's goroutine, with
// net/http's writer and parser. [http.Transport] hands each request to one
// goroutine and its response to another, which adds about a seventh to the cost of a call.
// It gets all the rest: TLS, proxies, large bodies and other methods.
type Transport struct {
	general *http.Transport
	pool    pool
}

// NewTransport returns one that heeds the environment's proxies.
func NewTransport() *Transport {
	return &Transport{general: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: maxIdle,
		IdleConnTimeout:     idleTimeout,
	}}
}

// CloseIdleConnections leaves those that are in use.
func (t *Transport) CloseIdleConnections() {
	t.general.CloseIdleConnections()
	t.pool.closeIdle(0)
}

func (t *Transport) isPlain(r *http.Request) bool {
	if !canPeek || r.URL.Scheme != "http" || r.Method != http.MethodPost || r.ContentLength <= 0 || r.ContentLength > maxPlainBody {
		return false
	}
	proxy, err := t.general.Proxy(r)
	return proxy == nil && err == nil
}

// RoundTrip never sends a POST twice.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !t.isPlain(r) {
		return t.general.RoundTrip(r)
	}
	ctx := r.Context()
	c, err := t.pool.take(ctx, net.JoinHostPort(r.URL.Hostname(), cmp.Or(r.URL.Port(), "80")))
	if err != nil {
		return nil, errors.Join(err, r.Body.Close())
	}
	if trace := httptrace.ContextClientTrace(ctx); trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{Conn: c.socket})
	}
	b := &body{ctx: ctx, conn: c, pool: &t.pool, unwatch: context.AfterFunc(ctx, c.close)}
	response, err := c.exchange(r)
	if err != nil {
		return nil, b.end(err)
	}
	b.content, b.reusable = response.Body, !response.Close && !r.Close
	if response.Body == http.NoBody {
		_ = b.end(io.EOF)
	} else {
		response.Body = b
	}
	return response, nil
}

// A conn is one connection, with one exchange at a time.
type conn struct {
	address string
	socket  *net.TCPConn
	limited io.LimitedReader
	reader  *bufio.Reader
	writer  *bufio.Writer
	idle    time.Time // since
}

func (c *conn) close() { _ = c.socket.Close() }

func (c *conn) exchange(r *http.Request) (*http.Response, error) {
	err := r.Write(c.writer)
	if err == nil {
		err = c.writer.Flush()
	}
	c.limited.N = maxHeaderBytes
	for err == nil {
		var response *http.Response
		if response, err = http.ReadResponse(c.reader, r); err == nil && response.StatusCode >= http.StatusOK {
			c.limited.N = math.MaxInt64
			return response, nil
		}
	}
	return nil, err
}

// A body gives its connection back when it has been read to its end.
type body struct {
	ctx      context.Context
	content  io.Reader
	conn     *conn
	pool     *pool
	reusable bool
	unwatch  func() bool // true for the first to end the exchange
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.content.Read(p)
	if err != nil {
		err = b.end(err)
	}
	return n, err
}

func (b *body) Close() error {
	_ = b.end(net.ErrClosed)
	return nil
}

// end returns why the exchange has ended.
func (b *body) end(err error) error {
	whole := err == io.EOF //nolint:errorlint // A reader's end is never wrapped.
	if first := b.unwatch(); first && whole && b.reusable && b.conn.reader.Buffered() == 0 {
		b.pool.give(b.conn)
	} else if first {
		b.conn.close()
	}
	if !whole && b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return err
}
