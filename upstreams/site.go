package upstreams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"github.com/mcpgate/mcpgate/internal/outbound"
	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/internal/version"
	"github.com/mcpgate/mcpgate/internal/wire"
)

var errSessionLost = errors.New("the server no longer knows the session")

// A site is what the two transports to a URL share.
//
// They are not mcp-go's, which round the numbers in an error's data and cannot
// tell a request that was never sent from one that was never answered.
type site struct {
	*crew
	url      string
	client   *http.Client
	limit    int
	log      *slog.Logger
	redactor redact.Redactor
	receive  receiver

	// usable ends when the session does, and lets requests in flight finish.
	usable context.Context
	retire context.CancelCauseFunc
	// header is replaced during the handshake only, and requests share it.
	header http.Header
}

func newSite(cfg Config, log *slog.Logger, redactor redact.Redactor, receive receiver) *site {
	t := &site{crew: newCrew(), url: cfg.URL, limit: cfg.messageLimit(), log: log, redactor: redactor, receive: receive}
	t.usable, t.retire = context.WithCancelCause(t.life)
	t.header = http.Header{"User-Agent": {"mcpgate/" + version.String()}}
	for name, value := range cfg.Headers {
		t.header.Set(name, value)
	}
	t.header.Set("Accept", "application/json, text/event-stream")
	t.header.Set("Content-Type", "application/json")
	// With either of these, net/http resends a POST when a connection breaks.
	t.header.Del("Idempotency-Key")
	t.header.Del("X-Idempotency-Key")
	t.client = &http.Client{CheckRedirect: sameOrigin, Transport: cfg.RoundTripper}
	if cfg.RoundTripper == nil {
		t.client.Transport = outbound.NewTransport()
	}
	return t
}

func (t *site) setHeader(name, value string) {
	t.header = t.header.Clone()
	t.header.Set(name, value)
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
func (t *site) do(ctx context.Context, method, address string, body []byte, more http.Header) (*http.Response, error) {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	var response *http.Response
	request, err := http.NewRequestWithContext(traced, method, address, bytes.NewReader(body))
	if err == nil {
		if request.Header = t.header; more != nil {
			request.Header = maps.Clone(t.header)
			maps.Copy(request.Header, more)
		}
		response, err = t.client.Do(request)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // Any part of a URL can be a credential.
	}
	switch {
	case err == nil:
		return response, nil
	case errors.Is(err, ErrNotSent):
		return nil, notSent(&heldBackError{err})
	case connected.Load():
		return nil, outcomeUnknown(err)
	}
	return nil, notSent(err)
}

// post delivers a message whose answer, if any, comes some other way.
func (t *site) post(ctx context.Context, address string, message wire.Message, inSession bool) error {
	response, err := t.do(ctx, http.MethodPost, address, message.JSON(), nil)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		_, err = t.refusal(wire.Message{}, response, inSession)
		return err
	}
	_, _ = io.CopyN(io.Discard, response.Body, min(max(response.ContentLength, 0), 4<<10)) // That keeps the connection.
	return nil
}

// A statusError is a refusal that is not in JSON-RPC.
type statusError struct {
	status int
	text   string
}

func (e *statusError) Error() string { return e.text }

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*statusError](err); ok {
		return refusal.status
	}
	return 0
}

// refusal reads a response whose status is not a success.
func (t *site) refusal(request wire.Message, response *http.Response, inSession bool) (wire.Message, error) {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // The status says enough without it.
	status := response.StatusCode
	m, err := wire.Parse(body)
	if inSession && (status == http.StatusNotFound || status == http.StatusBadRequest && blamesSession(m, body)) {
		t.retire(errSessionLost)
		return wire.Message{}, notSent(errSessionLost)
	}
	if err == nil && m.Error != nil && m.ID != nil && answers(m, request) {
		return m, nil
	}
	refusal := &statusError{status, fmt.Sprintf("the server answered HTTP %d %s", status, http.StatusText(status))}
	if excerpt := t.redactor.Excerpt(body); excerpt != "" && status/100 != 3 {
		refusal.text += ": " + excerpt
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		refusal.text += "; check the credentials in the upstream's headers"
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		refusal.text += "; check that the url is the server's MCP endpoint"
	case http.StatusBadRequest, http.StatusNotAcceptable, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusTooManyRequests:
	default:
		return wire.Message{}, outcomeUnknown(refusal)
	}
	return wire.Message{}, notSent(refusal)
}

// blamesSession knows the 400 that servers copied from the TypeScript SDK's
// examples give where the specification has 404. It is narrow, since a request
// that meets it is sent again.
func blamesSession(m wire.Message, body []byte) bool {
	if code := wire.ReadError(m.Error).Code; m.Error != nil && code != -32000 && code != wire.CodeInvalidRequest {
		return false
	}
	body = bytes.ToLower(body)
	return bytes.Contains(body, []byte("no valid session id")) || bytes.Contains(body, []byte("server not initialized"))
}

// answers also takes an error with no id, as a POST carries only one request.
func answers(response, request wire.Message) bool {
	return bytes.Equal(response.ID, request.ID) || response.ID == nil && response.Error != nil
}

func (t *site) alive() context.Context { return t.usable }
