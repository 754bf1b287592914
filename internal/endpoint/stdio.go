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

// stuckAfter is how long a write may hold up the end of a session.
const stuckAfter = 200 * time.Millisecond

var errClientGone = errors.New("the client went away")

// ServeStdio serves one client, a message a line, until in or ctx ends. The
// requests in flight then have as long as drain to be answered, and are
// cancelled after that. It returns an error only if reading or writing fails.
//
// Neither a Read nor a Write can be interrupted, so one that is pending on
// return is left to finish.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer, drain time.Duration) error {
	session, err := s.open(carrier{})
	if err != nil {
		return err
	}
	defer s.end(session, errClientGone)
	defer context.AfterFunc(ctx, session.stopReading)()
	p := &pipe{session: session, out: out}
	served := make(chan error, 1)
	go func() {
		var replying sync.WaitGroup
		readErr := p.serve(readLines(session.reading, in), &replying)
		session.stopReading()
		replying.Wait()
		served <- errors.Join(readErr, p.writeErr)
	}()

	<-session.reading.Done()
	for patience := drain; ; patience = stuckAfter {
		writing := p.writing.Load()
		select {
		case err := <-served:
			return err
		case <-time.After(patience):
		}
		if session.life.Err() != nil && writing%2 == 1 && writing == p.writing.Load() {
			return errors.New("write to the client: it has stopped reading")
		}
		if ctx.Err() != nil {
			session.end(errClosed)
		}
		session.end(errClientGone)
	}
}

// A pipe is a session's two streams.
type pipe struct {
	session *Session
	writing atomic.Int64 // counts the starts and ends of writes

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
		case <-p.session.reading.Done():
			return nil
		case <-p.session.hasNews:
			for _, message := range p.session.take() {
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
		m   wire.Message
		r   reply
		via = carrier{out: &outbox{write: p.write}}
	)
	batch, isBatch, err := wire.Split(next.text)
	if err == nil && isBatch {
		r, err = p.session.acceptBatch(batch, via)
	} else if err == nil {
		if m, err = wire.Parse(next.text); err == nil {
			r = p.session.accept(m, via)
		}
	}
	switch {
	case err != nil:
		p.write(wire.Response(m.ID, nil, err).JSON())
	case r == nil:
	case m.Method == wire.MethodInitialize:
		p.write(r())
	default:
		replying.Go(func() {
			response := r()
			via.out.close()
			p.write(response)
		})
	}
}

func (p *pipe) write(message json.RawMessage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if message == nil || p.writeErr != nil {
		return
	}
	p.writing.Add(1)
	defer p.writing.Add(1)
	if _, err := p.out.Write(append(message, '\n')); err != nil {
		p.writeErr = fmt.Errorf("write to the client: %w", err)
		p.session.end(errClientGone)
	}
}
