package upstreams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/version"
	"github.com/mcpgate/mcpgate/internal/wire"
)

var errSessionLost = errors.New("the server no longer knows the session")

// streamable is the transport to a URL: a POST for each message, and a standing
// GET for what the server has to say between them.
//
// It is not mcp-go's transport, which rounds the numbers in an error's data and
// cannot tell a request that was never sent from one that was never answered.
type streamable struct {
	url     string
	client  *http.Client
	log     *slog.Logger
	secrets secrets
	receive receiver

	// header is written during the handshake only, before it is shared.
	header http.Header

	life    context.Context
	end     context.CancelCauseFunc
	mu      sync.Mutex // orders spawn before close
	workers sync.WaitGroup
}

func newHTTP(cfg Config, log *slog.Logger, secrets secrets, receive receiver) *streamable {
	t := &streamable{url: cfg.URL, log: log, secrets: secrets, receive: receive}
	t.life, t.end = context.WithCancelCause(context.Background())
	t.header = http.Header{"User-Agent": {"mcpgate/" + version.String()}}
	for name, value := range cfg.Headers {
		t.header.Set(name, value)
	}
	t.header.Set("Accept", "application/json, text/event-stream")
	t.header.Set("Content-Type", "application/json")
	// With either of these, net/http resends a POST when a connection breaks.
	t.header.Del("Idempotency-Key")
	t.header.Del("X-Idempotency-Key")
	t.client = &http.Client{
		CheckRedirect: sameOrigin,
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			ForceAttemptHTTP2:   true,
			TLSHandshakeTimeout: 10 * time.Second,
			MaxIdleConnsPerHost: 128,
			// Node and uvicorn drop an idle connection after five seconds. A
			// call that races with that would have an unknown outcome.
			IdleConnTimeout: 4 * time.Second,
		},
	}
	if cfg.RoundTripper != nil {
		t.client.Transport = cfg.RoundTripper
	}
	return t
}

// sameOrigin follows a redirect such as /mcp to /mcp/, but never takes the
// headers to another host or turns a POST into a GET.
func sameOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 3 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

// do returns a response of any status, or a [*failure].
func (t *streamable) do(ctx context.Context, method string, body []byte) (*http.Response, error) {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	var response *http.Response
	request, err := http.NewRequestWithContext(traced, method, t.url, bytes.NewReader(body))
	if err == nil {
		request.Header = t.header.Clone()
		response, err = t.client.Do(request)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // Any part of a URL can be a credential.
	}
	switch {
	case err == nil:
		return response, nil
	case connected.Load() && !errors.Is(err, ErrNotSent):
		return nil, outcomeUnknown(err)
	}
	return nil, notSent(err)
}

func (t *streamable) roundTrip(ctx context.Context, request wire.Message) (wire.Message, error) {
	if t.life.Err() != nil {
		return wire.Message{}, notSent(context.Cause(t.life))
	}
	// The exchange outlives this call by as long as the server takes to end its
	// stream. Hanging up sooner would cost a new connection for each call.
	exchange, hangUp := context.WithCancelCause(t.life)
	defer context.AfterFunc(ctx, func() { hangUp(context.Cause(ctx)) })()

	response, err := t.do(exchange, http.MethodPost, request.JSON()) //nolint:bodyclose // finish closes it.
	if err != nil {
		hangUp(nil)
		return wire.Message{}, err
	}
	defer t.finish(response, hangUp)
	if response.StatusCode/100 != 2 {
		return t.refusal(request, response)
	}
	if session := response.Header.Get(wire.HeaderSession); session != "" && request.Method == wire.MethodInitialize {
		t.header.Set(wire.HeaderSession, session)
	}
	for m, err := range messages(response) {
		switch {
		case err != nil:
			return wire.Message{}, outcomeUnknown(fmt.Errorf("cannot read the server's answer: %w", err))
		case !m.IsResponse():
			t.deliver(exchange, m)
		case answers(m, request):
			return m, nil
		}
	}
	return wire.Message{}, outcomeUnknown(fmt.Errorf("the server's response (HTTP %d) ended without an answer", response.StatusCode))
}

// answers also takes an error with no id, as a POST carries only one request.
func answers(response, request wire.Message) bool {
	return bytes.Equal(response.ID, request.ID) || response.ID == nil && response.Error != nil
}

func (t *streamable) finish(response *http.Response, hangUp context.CancelCauseFunc) {
	done := func() {
		_ = response.Body.Close()
		hangUp(nil)
	}
	drain := func() {
		defer done()
		defer time.AfterFunc(courtesyTimeout, func() { hangUp(nil) }).Stop()
		_, _ = io.Copy(io.Discard, response.Body)
	}
	if !isEventStream(response) || !t.spawn(drain) {
		done()
	}
}

// refusal reads a response whose status is not a success.
func (t *streamable) refusal(request wire.Message, response *http.Response) (wire.Message, error) {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // The status says enough without it.
	status := response.StatusCode
	if status == http.StatusNotFound && t.header.Get(wire.HeaderSession) != "" {
		t.end(errSessionLost)
		return wire.Message{}, notSent(errSessionLost)
	}
	if m, err := wire.Parse(body); err == nil && m.Error != nil && m.ID != nil && answers(m, request) {
		return m, nil
	}
	text := fmt.Sprintf("the server answered HTTP %d %s", status, http.StatusText(status))
	if excerpt := t.secrets.excerpt(body); excerpt != "" && status/100 != 3 {
		text += ": " + excerpt
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return wire.Message{}, notSent(fmt.Errorf("%s; check the credentials in the upstream's headers", text))
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return wire.Message{}, notSent(fmt.Errorf("%s; check that the url is the server's streamable HTTP endpoint", text))
	case http.StatusBadRequest, http.StatusNotAcceptable, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusTooManyRequests:
		return wire.Message{}, notSent(errors.New(text))
	}
	return wire.Message{}, outcomeUnknown(errors.New(text))
}

func (t *streamable) send(ctx context.Context, message wire.Message) error {
	response, err := t.do(ctx, http.MethodPost, message.JSON())
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		_, err = t.refusal(wire.Message{}, response)
	}
	return err
}

// deliver passes on a message that the server began, and posts the response.
func (t *streamable) deliver(ctx context.Context, m wire.Message) {
	response := t.receive(m)
	if !m.IsRequest() {
		return
	}
	if err := t.send(ctx, response); err != nil {
		t.log.Debug("cannot answer the server's request", "error", t.secrets.hideIn(err))
	}
}

func (t *streamable) open(ctx context.Context, revision wire.Revision, announcesChanges bool) error {
	t.header.Set(wire.HeaderRevision, string(revision))
	if err := t.send(ctx, wire.Message{Method: wire.MethodInitialized}); err != nil {
		return err
	}
	t.spawn(func() { t.listen(announcesChanges) })
	return nil
}

// spawn runs work in a goroutine that close waits for, unless it is too late.
func (t *streamable) spawn(work func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.life.Err() != nil {
		return false
	}
	t.workers.Go(work)
	return true
}

func (t *streamable) alive() context.Context { return t.life }

func (t *streamable) close() string {
	t.mu.Lock()
	t.end(errClosed)
	t.mu.Unlock()
	t.workers.Wait()
	if t.header.Get(wire.HeaderSession) != "" {
		ctx, cancel := context.WithTimeout(context.Background(), courtesyTimeout)
		defer cancel()
		if response, err := t.do(ctx, http.MethodDelete, nil); err == nil {
			_ = response.Body.Close()
		}
	}
	t.client.CloseIdleConnections()
	return ""
}
