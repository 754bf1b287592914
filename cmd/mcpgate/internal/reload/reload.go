// Package reload applies changes of the configuration file to a running gateway.
package reload

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/filewatch"
)

// A Reloader reloads a gateway from its configuration file.
type Reloader struct {
	flags   *pflag.FlagSet
	log     *slog.Logger
	first   *config.Config // as it was at the start
	file    *filewatch.Content
	hangUps chan os.Signal
}

// New catches SIGHUP from now on, which would otherwise end the program.
func New(flags *pflag.FlagSet, cfg *config.Config, log *slog.Logger) *Reloader {
	r := &Reloader{flags: flags, log: log, first: cfg, file: filewatch.NewContent(cfg.File), hangUps: make(chan os.Signal, 1)}
	signal.Notify(r.hangUps, syscall.SIGHUP)
	return r
}

// Start reloads on SIGHUP and when the file changes, until stop has returned.
func (r *Reloader) Start(ctx context.Context, gw *gateway.Gateway) (stop func()) {
	return filewatch.Poll(ctx, r.file.Changed, r.hangUps, func() {
		if err := r.reload(gw); err != nil {
			r.log.Error("cannot reload the configuration, so the old one stays in force", "error", err)
		}
	})
}

func (r *Reloader) reload(gw *gateway.Gateway) error {
	if len(r.file.Read()) == 0 {
		return errors.New("the file is missing, empty, or not a regular file")
	}
	cfg, err := r.first.Reload(r.flags)
	if err != nil {
		return err
	}
	if err := gw.Reload(cfg.Gateway(r.log)); err != nil {
		return err
	}
	for _, warning := range cfg.Warnings {
		r.log.Warn(warning.Error())
	}
	if keys := r.first.NeedRestart(cfg); len(keys) > 0 {
		r.log.Warn("some changed settings apply only after a restart", "keys", keys)
	}
	r.log.Info("reloaded the configuration", "file", cfg.File, "upstreams", len(cfg.Upstreams))
	return nil
}
