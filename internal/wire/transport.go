package wire

import (
	"net/http"
	"regexp"
	"time"
)

// NewHTTPTransport returns the transport for requests to an upstream. It uses the
// proxies that the environment names, and repeats a POST only if the server
// certainly did not process it. A request must not have an Idempotency-Key header,
// which net/http takes as permission to repeat it.
func NewHTTPTransport() http.RoundTripper {
	return transport{&http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 128,
		// Node and uvicorn drop an idle connection after five seconds. A call that
		// races with that would have an unknown outcome.
		IdleConnTimeout: 4 * time.Second,
	}}
}

// A transport takes over the retries of a POST that may travel on HTTP/2. There,
// net/http also repeats a request whose stream was reset with PROTOCOL_ERROR,
// though the server may have acted on it. Only a request without GetBody is spared.
type transport struct{ *http.Transport }

const maxAttempts = 5

// unprocessed matches the errors of a request that the server refused, that came
// after its GOAWAY, or whose connection could take no more. They have no type. If
// net/http rewords one, the request fails and is not repeated.
var unprocessed = regexp.MustCompile(`^(net/http: cannot rewind body|http2: Transport: cannot retry err \[` +
	`(stream error: stream ID \d+; REFUSED_STREAM|http2: Transport received Server's graceful shutdown GOAWAY))`)

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" || request.Method != http.MethodPost || request.GetBody == nil {
		return t.Transport.RoundTrip(request)
	}
	body := request.Body
	for attempt := 1; ; attempt++ {
		once := *request
		once.Body, once.GetBody = body, nil
		response, err := t.Transport.RoundTrip(&once)
		if err == nil || attempt == maxAttempts || !unprocessed.MatchString(err.Error()) {
			return response, err
		}
		if body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
}
