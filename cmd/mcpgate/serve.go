package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/console"
	"github.com/mcpgate/mcpgate/gateway"
)

const firstConfig = `upstreams:
  files:
    command: npx
    args: [-y, "@modelcontextprotocol/server-filesystem", notes]`

func newServe() *cobra.Command {
	var stdio bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the tools of all upstreams, on HTTP or stdio",
		Example: `  mcpgate serve
  mcpgate serve --stdio --config ~/claude_desktop_config.json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("serve takes no arguments; name a configuration with --config %s", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return runServe(cmd, stdio) },
	}
	cmd.Flags().BoolVar(&stdio, "stdio", false, "serve one client on stdin and stdout, instead of HTTP")
	cmd.Flags().String("model", "", "`id` of the model of callers that name none")
	config.AddFlags(cmd.Flags(), "listen", "public_url", "tls_cert", "tls_key", "allowed_origins", "state_dir", "ledger", "list_wait", "drain_timeout", "session_timeout", "profile", "on_mismatch", "ignore_fields", "formats", "record_arguments", "log_level", "log_format")
	return cmd
}

func runServe(cmd *cobra.Command, stdio bool) error {
	cfg, log, err := configure(cmd)
	if err != nil {
		return err
	}
	if cfg.File == "" {
		return usagef("there is no mcpgate.yaml in this folder; name a file with --config, or write one like this:\n%s", firstConfig)
	}
	if len(cfg.Upstreams) == 0 {
		log.Warn("no upstreams are configured, so there are no tools", "config", cfg.File)
	}
	ctx, stop := untilStopped(cmd)
	defer stop()
	defer paceCollector()()
	reloader := newReloader(cmd.Flags(), cfg, log)

	var listener net.Listener
	if !stdio {
		// Before the gateway, so that a port in use starts no upstream.
		if listener, err = listenSecurely(ctx, cfg, log); err != nil {
			return err
		}
		defer listener.Close()
	}
	pages := console.New(cfg.Ledger(), cfg.Scope())
	defer pages.Close()
	settings := cfg.Gateway(log)
	settings.Console = pages
	gw, err := gateway.New(settings)
	if err != nil {
		return err
	}
	defer reloader.follow(ctx, gw)()
	if stdio {
		return errors.Join(gw.ServeStdio(ctx, cmd.InOrStdin(), cmd.OutOrStdout()), gw.Close())
	}
	log.Info("the console is up", "url", consoleURL(listener))
	log.Info("listening", "url", endpointURL(listener))
	return serveHTTP(ctx, gw, listener, log)
}

// listen is for a command that serves only this machine.
func listen(cfg *config.Config) (net.Listener, error) {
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

func endpointURL(listener net.Listener) string {
	if _, secure := listener.(tlsListener); secure {
		return "https://" + listener.Addr().String() + "/mcp"
	}
	return "http://" + listener.Addr().String() + "/mcp"
}

// serveHTTP serves until ctx ends, then drains and closes the gateway.
func serveHTTP(ctx context.Context, gw *gateway.Gateway, listener net.Listener, log *slog.Logger) error {
	server := &http.Server{Handler: gw.Handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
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
