package wire

import (
	"net/http"
	"time"
)

// NewHTTPTransport returns the transport for requests to an upstream. It uses the
// proxies that the environment names.
func NewHTTPTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 128,
		// Node and uvicorn drop an idle connection after five seconds. A call that
		// races with that would have an unknown outcome.
		IdleConnTimeout: 4 * time.Second,
	}
}
