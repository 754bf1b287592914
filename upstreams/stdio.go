package upstreams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams/internal/process"
	"github.com/mcpgate/mcpgate/upstreams/internal/sandbox"
)

// maxIgnoredWarnings is how many lines of a child's stdout that are not protocol
// messages are logged as warnings. The rest are logged for debugging only.
const maxIgnoredWarnings = 5

// stdio is the transport to a child process: one message a line.
type stdio struct {
	child    *process.Child
	log      *slog.Logger
	redactor redact.Redactor
	receive  receiver

	workers *workerGroup

	// outbox is unbuffered, so a message still waiting for it was provably not sent.
	outbox  chan []byte
	limit   int
	ignored int // lines so far; only the reader uses it
	pending pendingRequests
}

func newStdio(cfg Config, log *slog.Logger, redactor redact.Redactor, receive receiver) (*stdio, error) {
	child, err := process.Start(process.Command{
		Name: cfg.Command, Args: cfg.Args, Env: cfg.Env, Dir: cfg.Dir, MakeDir: cfg.MakeDir, Sandbox: (*sandbox.Policy)(cfg.Sandbox),
	})
	if err != nil {
		return nil, cfg.Sandbox.explainExit(err)
	}
	t := &stdio{
		child: child, log: log, redactor: redactor, receive: receive,
		workers: newWorkerGroup(), outbox: make(chan []byte), limit: cfg.messageLimit(),
	}
	t.workers.start(t.read)
	t.workers.start(t.write)
	return t, nil
}

func (t *stdio) roundTrip(ctx context.Context, request outgoing) (wire.Message, error) {
	return t.pending.roundTrip(ctx, t.workers.ctx, request.Message, t.send)
}

func (t *stdio) send(ctx context.Context, message wire.Message) error {
	t.pending.sending(message)
	if t.workers.ctx.Err() != nil {
		return notSent(context.Cause(t.workers.ctx))
	}
	select {
	case t.outbox <- message.JSON():
		return nil
	case <-ctx.Done():
		return notSent(context.Cause(ctx))
	case <-t.workers.ctx.Done():
		return notSent(context.Cause(t.workers.ctx))
	}
}

// write has a goroutine of its own because a write to a pipe cannot be cancelled.
func (t *stdio) write() {
	for {
		var line []byte
		select {
		case line = <-t.outbox:
		case <-t.workers.ctx.Done():
			return
		}
		if _, err := t.child.Stdin.Write(append(line, '\n')); err != nil {
			// The child has most likely exited, which the reader will report
			// better, and after any answers that are still in the pipe.
			select {
			case <-t.workers.ctx.Done():
			case <-time.After(3 * process.ExitGrace):
				t.workers.cancel(errors.New("the process closed its stdin"))
			}
			return
		}
	}
}

func (t *stdio) read() {
	for line, err := range wire.Lines(t.child.Stdout, t.limit) {
		if errors.Is(err, wire.ErrTooLong) {
			t.tooLong(line)
		} else if err == nil {
			t.route(line)
		}
	}
	select {
	case <-t.child.Exited():
		t.workers.cancel(fmt.Errorf("the process ended (%s)", t.child.State()))
	case <-time.After(2 * process.ExitGrace):
		t.workers.cancel(errors.New("the process closed its stdout"))
	}
}

func (t *stdio) route(line []byte) {
	// Text printed without a line break ends up in front of the next message.
	if i := bytes.Index(line, []byte(`{"`)); i > 0 && !bytes.Equal(bytes.TrimSpace(line[:i]), []byte("[")) {
		if _, err := wire.Parse(line[i:]); err == nil {
			t.ignore(line[:i])
			line = line[i:]
		}
	}
	messages, _, err := wire.Split(line)
	if err != nil {
		t.ignore(line)
	}
	for _, raw := range messages {
		m, err := wire.Parse(raw)
		switch {
		case err != nil:
			// A JSON log line can have an "id" too, and must not fail a call.
			broken := m.IsResponse() && bytes.Contains(raw, []byte(`"jsonrpc"`))
			if !broken || !t.pending.deliver(m, outcomeUnknown(fmt.Errorf("cannot read the server's answer: %w", err))) {
				t.ignore(raw)
			}
		case m.IsResponse() && m.ID == nil:
			if !t.pending.deliver(m, nil) {
				t.ignore(raw)
			}
		case !m.IsResponse() || !t.pending.deliver(m, nil):
			t.receive(m, nil)
		}
	}
}

// tooLong fails the call that an oversized line answers. If the id lay in the
// part that was cut, that may be any call, and none must be left hanging.
func (t *stdio) tooLong(start []byte) {
	t.log.Warn("dropped a message from the server", "reason", tooLarge(t.limit))
	m, _ := wire.Parse(start)
	switch {
	case !m.IsResponse():
	case m.ID != nil:
		t.pending.deliver(m, outcomeUnknown(tooLarge(t.limit)))
	default:
		t.pending.failAll(outcomeUnknown(tooLarge(t.limit)))
	}
}

func (t *stdio) ignore(line []byte) {
	level := slog.LevelWarn
	t.ignored++
	if t.ignored > maxIgnoredWarnings {
		level = slog.LevelDebug
	}
	t.log.Log(t.workers.ctx, level, "ignored a line on the server's stdout that is not a protocol message",
		"line", t.redactor.Excerpt(line), "count", t.ignored)
}

func (t *stdio) open(ctx context.Context, _ wire.Revision, _ func()) error {
	return t.send(ctx, wire.Message{Method: wire.MethodInitialized})
}

func (t *stdio) alive() context.Context { return t.workers.ctx }

func (t *stdio) close() string {
	t.workers.cancel(errClosed)
	t.child.Stop()
	t.workers.stop()
	_ = t.child.Stdout.Close()
	return t.child.Stderr()
}
