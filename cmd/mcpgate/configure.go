package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/otel"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// configure loads the configuration, and starts the log that it asks for. The
// log goes to stderr, since stdout may carry the protocol.
func configure(cmd *cobra.Command) (*config.Config, *slog.Logger, error) {
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return nil, nil, err
	}
	log := newLogger(cmd, cfg)
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("cannot export telemetry", "error", err) }))
	for _, warning := range cfg.Warnings {
		log.Warn(warning.Error())
	}
	return cfg, log, nil
}

func newLogger(cmd *cobra.Command, cfg *config.Config) *slog.Logger {
	options := &slog.HandlerOptions{Level: cfg.LogLevel}
	if cfg.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
}

// configureQuietly is configure for a command that needs a file, and whose own
// output says what the log would.
func configureQuietly(cmd *cobra.Command) (*config.Config, *slog.Logger, error) {
	cfg, log, err := configure(cmd)
	if err != nil {
		return nil, nil, err
	}
	if cfg.File == "" {
		return nil, nil, usage.Errorf("there is no mcpgate.yaml in this folder; name a file with --config, or start one with `mcpgate add` or `mcpgate import`")
	}
	if cfg.LogLevel > slog.LevelDebug {
		log = nil
	}
	return cfg, log, nil
}

const otherLedger = "if the gateway has another state_dir or ledger, name its configuration with --config"

// readLedger loads the configuration, and opens the ledger that its gateways write.
func readLedger(cmd *cobra.Command) (*config.Config, *ledger.Ledger, error) {
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return nil, nil, err
	}
	l, err := openLedger(cmd, cfg)
	return cfg, l, err
}

func openLedger(cmd *cobra.Command, cfg *config.Config) (*ledger.Ledger, error) {
	l, err := ledger.OpenExisting(cmd.Context(), cfg.Ledger())
	if errors.Is(err, ledger.ErrNoLedger) {
		err = fmt.Errorf("%w; %s", err, otherLedger)
	}
	return l, err
}

// untilStopped returns a context that ends on SIGINT or SIGTERM, so that a command
// has time to stop its child processes. A second signal ends the program at once.
func untilStopped(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	// Unless someone listens for it, writing to a closed stdout ends the program.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return ctx, stop
}
