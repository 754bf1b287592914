// Package httpserver opens the listeners of the gateway and the console, and
// serves HTTP on them.
package httpserver

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
)

// Listen listens on the configured address, with TLS if there is a certificate. It
// refuses an address that other machines can reach unless callers must authenticate.
func Listen(ctx context.Context, cfg *config.Config, log *slog.Logger) (net.Listener, error) {
	secure, err := serverTLS(cfg, log)
	if err != nil {
		return nil, err
	}
	if err := checkExposure(ctx, cfg, log); err != nil {
		return nil, err
	}
	listener, err := bind(cfg.Listen)
	if err != nil || secure == nil {
		return listener, err
	}
	return tlsListener{tls.NewListener(listener, secure)}, nil
}

type tlsListener struct{ net.Listener }

// ListenLoopback listens for a command that serves only this machine.
func ListenLoopback(cfg *config.Config) (net.Listener, error) {
	if !cfg.Listen.IsLoopback() {
		return nil, cfg.Errorf("listen", "%s is not a loopback address, and only serve is for other machines; use 127.0.0.1, [::1] or localhost", cfg.Listen)
	}
	return bind(cfg.Listen)
}

func bind(address config.Address) (net.Listener, error) {
	listener, err := net.Listen("tcp", string(address))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another port with --listen", err)
	}
	return listener, nil
}

// EndpointURL is where clients reach the MCP endpoint.
func EndpointURL(listener net.Listener) string {
	if _, secure := listener.(tlsListener); secure {
		return "https://" + listener.Addr().String() + "/mcp"
	}
	return "http://" + listener.Addr().String() + "/mcp"
}

// ConsoleURL is where a browser reaches the console.
func ConsoleURL(listener net.Listener) string {
	return strings.TrimSuffix(EndpointURL(listener), "mcp")
}
