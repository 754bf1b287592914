package httpserver

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/endpoint"
)

func newServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
}

// Serve serves until ctx ends, then drains and closes the gateway.
func Serve(ctx context.Context, gw *gateway.Gateway, listener net.Listener, log *slog.Logger) error {
	server := newServer(gw.Handler())
	server.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelWarn) // such as failed TLS handshakes
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, gw.Close())
	case <-ctx.Done():
	}

	// The listener stays open meanwhile, for /readyz and for clients' answers.
	gw.Drain()
	// The gateway goes first: that ends the streams which Shutdown would wait for.
	err := gw.Close()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		err = errors.Join(err, server.Close())
	}
	<-failed
	return err
}

// ServeConsole serves the console's pages, without a gateway, until ctx ends.
func ServeConsole(ctx context.Context, pages http.Handler, listener net.Listener) error {
	server := newServer(endpoint.Guarded(pages))
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
