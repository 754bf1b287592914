package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// drainTimeout is how long requests may run on after the input has ended.
const drainTimeout = 30 * time.Second

var errClientGone = errors.New("the client went away")

// ServeStdio serves one client, a message a line, until in ends and the
// requests in flight are answered. If ctx ends or the server is closed, it
// cancels them. It returns an error only if reading or writing fails.
//
// A Read cannot be interrupted, so one that is pending on return is left to
// finish, and what it reads is dropped.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	session, err := s.open("")
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { session.end(errClosed) })()
	p := &pipe{session: session, out: out}

	var replying sync.WaitGroup
	readErr := p.serve(readLines(session.life, in), &replying)
	overdue := time.AfterFunc(drainTimeout, func() { session.end(errClientGone) })
	replying.Wait()
	overdue.Stop()
	s.end(session, errClientGone)
	return errors.Join(readErr, p.writeErr)
}

// A pipe is a session's two streams.
type pipe struct {
	session *session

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

func (p *pipe) serve(lines <-chan line, replying *sync.WaitGroup) error {
	for {
		select {
		case <-p.session.life.Done():
			return nil
		case <-p.session.hasNews:
			for _, message := range p.session.takeNews() {
				p.write(message)
			}
		case next, more := <-lines:
			if !more {
				return nil
			}
			if next.err != nil && !errors.Is(next.err, wire.ErrTooLong) {
				return fmt.Errorf("read from the client: %w", next.err)
			}
			p.take(next, replying)
		}
	}
}

// take writes refusals and the handshake's answer itself. The first holds back
// a flood of bad lines; the second keeps any notification behind the handshake.
func (p *pipe) take(next line, replying *sync.WaitGroup) {
	if next.err != nil {
		m, _ := wire.Parse(next.text) // The part that was kept may hold the id.
		p.write(wire.Response(m.ID, nil, tooLarge()).JSON())
		return
	}
	var (
		m wire.Message
		r reply
	)
	batch, isBatch, err := wire.Split(next.text)
	if err == nil && isBatch {
		r, err = p.session.acceptBatch(batch, carrier{})
	} else if err == nil {
		if m, err = wire.Parse(next.text); err == nil {
			r = p.session.accept(m, carrier{})
		}
	}
	switch {
	case err != nil:
		p.write(wire.Response(m.ID, nil, err).JSON())
	case r == nil:
	case m.Method == wire.MethodInitialize:
		p.write(r())
	default:
		replying.Go(func() { p.write(r()) })
	}
}

func (p *pipe) write(message json.RawMessage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if message == nil || p.writeErr != nil {
		return
	}
	if _, err := p.out.Write(append(message, '\n')); err != nil {
		p.writeErr = fmt.Errorf("write to the client: %w", err)
		p.session.end(errClientGone)
	}
}
