package upstreams

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// oldSSE is the HTTP+SSE transport of revision 2024-11-05: all that the server
// sends comes on one stream, whose first event tells where to POST.
type oldSSE struct {
	*httpPeer
	pending       pendingRequests
	endpoint      string
	endpointKnown chan struct{} // closed once endpoint is set
}

func newSSE(cfg Config, log *slog.Logger, redactor redact.Redactor, receive receiver) *oldSSE {
	t := &oldSSE{httpPeer: newHTTPPeer(cfg, log, redactor, receive), endpointKnown: make(chan struct{})}
	t.workers.start(func() { t.workers.cancel(t.read()) })
	return t
}

// read returns why the stream, and so the session, has ended.
func (t *oldSSE) read() error {
	response, err := t.get(t.workers.ctx, http.Header{"Accept": {"text/event-stream"}})
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			_, err = t.readRefusal(wire.Message{}, response, false)
		} else if !isEventStream(response) {
			err = errors.New("the url does not serve an event stream; leave out transport: sse")
		}
	}
	if err != nil {
		return errors.New(err.Error()) // The outcome of the GET is not that of any request.
	}
	events := &reader{limit: t.limit, onEndpoint: func(address string) {
		here := response.Request.URL
		// The headers may hold credentials, which are for this origin alone.
		if there, err := here.Parse(strings.TrimSpace(address)); err != nil || there.Scheme != here.Scheme || there.Host != here.Host {
			t.workers.cancel(errors.New("the server wants its messages sent to another origin"))
		} else if t.endpoint == "" {
			t.endpoint = there.String()
			close(t.endpointKnown)
		}
	}}
	reason := errors.New("the server ended its event stream")
	for m, err := range events.messages(response) {
		if err != nil {
			if !m.IsResponse() || m.ID == nil || !t.pending.deliver(m, outcomeUnknown(fmt.Errorf("cannot read the server's answer: %w", err))) {
				reason = fmt.Errorf("cannot read the server's event stream: %w", err)
			}
		} else if !m.IsResponse() || !t.pending.deliver(m, nil) {
			t.receive(m, nil)
		}
	}
	return reason
}

func (t *oldSSE) roundTrip(ctx context.Context, request outgoing) (wire.Message, error) {
	return t.pending.roundTrip(ctx, t.workers.ctx, request.Message, t.send)
}

func (t *oldSSE) send(ctx context.Context, message wire.Message) error {
	t.pending.sending(message)
	select {
	case <-t.endpointKnown:
	case <-t.session.Done():
	case <-ctx.Done():
		return notSent(context.Cause(ctx))
	}
	if t.session.Err() != nil {
		return notSent(context.Cause(t.session))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(t.workers.ctx, func() { cancel(context.Cause(t.workers.ctx)) })()
	return t.post(ctx, t.endpoint, message, true)
}

func (t *oldSSE) open(ctx context.Context, _ wire.Revision, _ func()) error {
	return t.send(ctx, wire.Message{Method: wire.MethodInitialized})
}

func (t *oldSSE) close() string {
	t.workers.stop()
	t.client.CloseIdleConnections()
	return ""
}
