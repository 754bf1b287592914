package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// stalledWriteTimeout is how long a blocked write may delay a session's end.
const stalledWriteTimeout = 200 * time.Millisecond

var errClientGone = errors.New("the client went away")

// ServeStdio serves one client, one message per line, until in or ctx ends. The
// requests in flight then have the drain period to finish, and are cancelled
// after that. It returns an error only if reading or writing fails.
//
// Neither a Read nor a Write can be interrupted, so one that is pending on
// return is left to finish.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer, drain time.Duration) error {
	session, err := s.openSession(transportInfo{})
	if err != nil {
		return err
	}
	defer s.endSession(session, errClientGone)
	defer context.AfterFunc(ctx, session.stopReading)()
	c := &stdioConn{session: session, out: out}
	served := make(chan error, 1)
	go func() {
		var replying sync.WaitGroup
		readErr := c.serve(readLines(session.readCtx, in), &replying)
		session.stopReading()
		replying.Wait()
		served <- errors.Join(readErr, c.writeErr)
	}()

	<-session.readCtx.Done()
	for timeout := drain; ; timeout = stalledWriteTimeout {
		writeEvents := c.writeEvents.Load()
		select {
		case err := <-served:
			return err
		case <-time.After(timeout):
		}
		if session.ctx.Err() != nil && writeEvents%2 == 1 && writeEvents == c.writeEvents.Load() {
			return errors.New("write to the client: it has stopped reading")
		}
		if ctx.Err() != nil {
			session.cancel(errClosed)
		}
		session.cancel(errClientGone)
	}
}

// A stdioConn reads and writes the messages of one stdio session.
type stdioConn struct {
	session     *Session
	writeEvents atomic.Int64 // counts starts and ends of writes, so it is odd during one

	mu       sync.Mutex
	out      io.Writer
	writeErr error
}

type line struct {
	text []byte
	err  error
}

func readLines(ctx context.Context, in io.Reader) <-chan line {
	lines := make(chan line)
	go func() {
		defer close(lines)
		for text, err := range wire.Lines(in, maxMessageBytes) {
			select {
			case lines <- line{text, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}

func (c *stdioConn) serve(lines <-chan line, replying *sync.WaitGroup) error {
	for {
		select {
		case <-c.session.readCtx.Done():
			return nil
		case <-c.session.hasMessages:
			for _, message := range c.session.takeAll() {
				c.write(message)
			}
		case next, more := <-lines:
			if !more {
				return nil
			}
			if next.err != nil && !errors.Is(next.err, wire.ErrTooLong) {
				return fmt.Errorf("read from the client: %w", next.err)
			}
			c.handleLine(next, replying)
		}
	}
}

// handleLine writes parse errors and the initialize response synchronously. That
// slows a flood of bad lines, and keeps notifications after the handshake.
func (c *stdioConn) handleLine(next line, replying *sync.WaitGroup) {
	if next.err != nil {
		m, _ := wire.Parse(next.text) // The part that was kept may hold the id.
		c.write(wire.Response(m.ID, nil, tooLarge()).JSON())
		return
	}
	var (
		m         wire.Message
		r         replyFunc
		transport = transportInfo{queue: &sendQueue{write: c.write}}
	)
	batch, isBatch, err := wire.Split(next.text)
	if err == nil && isBatch {
		r, err = c.session.receiveBatch(batch, transport)
	} else if err == nil {
		if m, err = wire.Parse(next.text); err == nil {
			r = c.session.receive(m, transport)
		}
	}
	switch {
	case err != nil:
		c.write(wire.Response(m.ID, nil, err).JSON())
	case r == nil:
	case m.Method == wire.MethodInitialize:
		c.write(r())
	default:
		replying.Go(func() {
			response := r()
			transport.queue.close()
			c.write(response)
		})
	}
}

func (c *stdioConn) write(message json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if message == nil || c.writeErr != nil {
		return
	}
	c.writeEvents.Add(1)
	defer c.writeEvents.Add(1)
	if _, err := c.out.Write(append(message, '\n')); err != nil {
		c.writeErr = fmt.Errorf("write to the client: %w", err)
		c.session.cancel(errClientGone)
	}
}
