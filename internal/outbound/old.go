// Package outbound forwards to [wire.NewHTTPTransport] until its callers use that.
package outbound

import (
	"net/http"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// NewTransport is [wire.NewHTTPTransport].
func NewTransport() http.RoundTripper { return wire.NewHTTPTransport() }
