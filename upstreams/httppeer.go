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

	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/internal/version"
	"github.com/mcpgate/mcpgate/internal/wire"
)

var errSessionLost = errors.New("the server no longer knows the session")

// An httpPeer sends HTTP requests to one server, for both transports to a URL.
//
// Those transports are not mcp-go's, which round the numbers in an error's data
// and cannot tell a request that was never sent from one that was never answered.
type httpPeer struct {
	workers  *workerGroup
	url      string
	client   *http.Client
	limit    int
	log      *slog.Logger
	redactor redact.Redactor
	receive  receiver

	// session ends when the server has lost the session, which lets requests in
	// flight finish, or when the workers are stopped.
	session    context.Context
	endSession context.CancelCauseFunc
	// header is replaced during the handshake only, and requests share it.
	header http.Header
}

func newHTTPPeer(cfg Config, log *slog.Logger, redactor redact.Redactor, receive receiver) *httpPeer {
	t := &httpPeer{workers: newWorkerGroup(), url: cfg.URL, limit: cfg.messageLimit(), log: log, redactor: redactor, receive: receive}
	t.session, t.endSession = context.WithCancelCause(t.workers.ctx)
	t.header = http.Header{"User-Agent": {"mcpgate/" + version.String()}}
	for name, value := range cfg.Headers {
		t.header.Set(name, value)
	}
	t.header.Set("Accept", "application/json, text/event-stream")
	t.header.Set("Content-Type", "application/json")
	// With either of these, net/http resends a POST when a connection breaks.
	t.header.Del("Idempotency-Key")
	t.header.Del("X-Idempotency-Key")
	t.client = &http.Client{CheckRedirect: sameOrigin, Transport: cfg.RoundTripper, Jar: newCookieJar(t.header)}
	if cfg.RoundTripper == nil {
		t.client.Transport = wire.NewHTTPTransport()
	}
	return t
}

func (t *httpPeer) setHeader(name, value string) {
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

// do returns a response of any status, or a [*failure]. A request that never got
// a connection was not sent. Once it has one, the outcome of a failure is unknown.
func (t *httpPeer) do(ctx context.Context, method, address string, body []byte, more http.Header) (*http.Response, error) {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	var response *http.Response
	request, err := http.NewRequestWithContext(traced, method, address, bytes.NewReader(body))
	if err == nil {
		request.Header = maps.Clone(t.header) // The client adds its cookies to this.
		maps.Copy(request.Header, more)
		response, err = t.client.Do(request)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // Any part of a URL can be a credential.
	}
	switch {
	case err == nil:
		return response, nil
	case errors.Is(err, ErrNotSent):
		return nil, notSent(&roundTripperError{err})
	case connected.Load():
		return nil, outcomeUnknown(err)
	}
	return nil, notSent(err)
}

// get asks for an event stream.
func (t *httpPeer) get(ctx context.Context, more http.Header) (*http.Response, error) {
	response, err := t.do(ctx, http.MethodGet, t.url, nil, more)
	if err == nil && response.StatusCode == http.StatusOK {
		correctContentType(response)
	}
	return response, err
}

// post delivers a message whose answer, if any, comes some other way.
func (t *httpPeer) post(ctx context.Context, address string, message wire.Message, inSession bool) error {
	response, err := t.do(ctx, http.MethodPost, address, message.JSON(), nil)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		_, err = t.readRefusal(wire.Message{}, response, inSession)
		return err
	}
	_, _ = io.CopyN(io.Discard, response.Body, min(max(response.ContentLength, 0), 4<<10)) // Reading it lets the connection be reused.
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

// readRefusal reads a response whose status is not a success.
func (t *httpPeer) readRefusal(request wire.Message, response *http.Response, inSession bool) (wire.Message, error) {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // The status says enough without it.
	status := response.StatusCode
	m, err := wire.Parse(body)
	if inSession && (status == http.StatusNotFound || status == http.StatusBadRequest && meansSessionLost(m, body)) {
		t.endSession(errSessionLost)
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

// meansSessionLost recognises the 400 that servers copied from the TypeScript SDK's
// examples give where the specification has 404. It matches little, since a
// request that gets this answer is sent again.
func meansSessionLost(m wire.Message, body []byte) bool {
	if code := wire.ReadError(m.Error).Code; m.Error != nil && code != -32000 && code != wire.CodeInvalidRequest {
		return false
	}
	body = bytes.ToLower(body)
	return bytes.Contains(body, []byte("no valid session id")) || bytes.Contains(body, []byte("server not initialized"))
}

// answers reports whether a response is for a request. An error with no id
// counts, as a POST carries only one request.
func answers(response, request wire.Message) bool {
	return requestKey(response.ID) == requestKey(request.ID) || response.ID == nil && response.Error != nil
}

func (t *httpPeer) alive() context.Context { return t.session }
