package upstreams

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// streamable is the transport to a URL: a POST for each message and, in the
// handshake era, a long-lived GET for what the server sends between them.
type streamable struct {
	*httpPeer
	listed atomic.Bool // the server has taken a tools/list in this session
}

func (t *streamable) inSession() bool { return t.header.Get(wire.HeaderSession) != "" }

func (t *streamable) roundTrip(ctx context.Context, request outgoing) (wire.Message, error) {
	if t.session.Err() != nil {
		return wire.Message{}, notSent(context.Cause(t.session))
	}
	// The exchange outlives this call by as long as the server takes to end its
	// stream. Aborting it sooner would cost a new connection for each call.
	exchange, abort := context.WithCancelCause(t.workers.ctx)
	defer context.AfterFunc(ctx, func() { abort(context.Cause(ctx)) })()

	response, err := t.do(exchange, http.MethodPost, t.url, request.JSON(), request.header) //nolint:bodyclose // finish closes it.
	if err != nil {
		abort(nil)
		return wire.Message{}, err
	}
	defer t.finish(response, abort)
	if response.StatusCode/100 != 2 {
		m, err := t.readRefusal(request.Message, response, t.inSession())
		if response.StatusCode == http.StatusBadRequest && !errors.Is(err, errSessionLost) {
			err = t.checkSession(exchange, err)
		}
		return m, err
	}
	correctContentType(response)
	if request.Method == wire.MethodListTools {
		t.listed.Store(true)
	}
	if id := response.Header.Get(wire.HeaderSession); id != "" && request.Method == wire.MethodInitialize {
		t.setHeader(wire.HeaderSession, id)
	}
	events := &reader{limit: t.limit}
	m, err := t.await(events, response, request)
	if err != nil && events.lastID != "" && request.header == nil {
		m, err = t.resume(exchange, events, request, err)
	}
	if err != nil && ctx.Err() != nil {
		err = outcomeUnknown(context.Cause(ctx))
	}
	return m, err
}

// checkSession finds out whether a 400 was about the session, whatever its words.
// It repeats a harmless request that the server took before, and ends the session
// if that is now refused too. It returns the error for the refused request, given
// the one so far, which is nil if the server answered in JSON-RPC.
func (t *streamable) checkSession(ctx context.Context, refused error) error {
	if !t.inSession() || !t.listed.Load() {
		return refused
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	probe := wire.Message{ID: wire.String(rand.Text()), Method: wire.MethodListTools, Params: []byte("{}")}
	response, err := t.do(ctx, http.MethodPost, t.url, probe.JSON(), nil)
	if err != nil {
		return refused
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusBadRequest && response.StatusCode != http.StatusNotFound {
		return refused
	}
	_, probeRefused := t.readRefusal(probe, response, false)
	t.endSession(errSessionLost)
	if sameText(refused, probeRefused) {
		return notSent(errSessionLost)
	}
	// This is not how the server refuses a lost session, so the request may be what ended it.
	if refusal, ok := errors.AsType[*statusError](refused); ok {
		return outcomeUnknown(fmt.Errorf("%w, and then %s", refusal, errSessionLost.Error()))
	}
	return refused
}

// await reads a response up to the answer.
func (t *streamable) await(events *reader, response *http.Response, request outgoing) (wire.Message, error) {
	for m, err := range events.messages(response) {
		switch {
		case err != nil:
			return wire.Message{}, outcomeUnknown(fmt.Errorf("cannot read the server's answer: %w", err))
		case !m.IsResponse():
			t.receive(m, request.origin)
		case answers(m, request.Message):
			return m, nil
		}
	}
	return wire.Message{}, outcomeUnknown(fmt.Errorf("the server's response (HTTP %d) ended without an answer", response.StatusCode))
}

// finish closes a response. It first reads the rest of an event stream in the
// background, so that the connection can be reused.
func (t *streamable) finish(response *http.Response, abort context.CancelCauseFunc) {
	done := func() {
		_ = response.Body.Close()
		abort(nil)
	}
	drain := func() {
		defer done()
		defer time.AfterFunc(cleanupTimeout, func() { abort(nil) }).Stop()
		_, _ = io.Copy(io.Discard, response.Body)
	}
	if !isEventStream(response) || !t.workers.start(drain) {
		done()
	}
}

func (t *streamable) send(ctx context.Context, message wire.Message) error {
	return t.post(ctx, t.url, message, t.inSession())
}

func (t *streamable) open(ctx context.Context, revision wire.Revision, reopened func()) error {
	t.setHeader(wire.HeaderRevision, string(revision))
	if err := t.send(ctx, wire.Message{Method: wire.MethodInitialized}); err != nil {
		return err
	}
	t.workers.start(func() { t.listen(reopened) })
	return nil
}

func (t *streamable) close() string {
	known := t.inSession() && t.session.Err() == nil
	t.workers.stop()
	if known {
		ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
		defer cancel()
		if response, err := t.do(ctx, http.MethodDelete, t.url, nil, nil); err == nil {
			_ = response.Body.Close()
		}
	}
	t.client.CloseIdleConnections()
	return ""
}
