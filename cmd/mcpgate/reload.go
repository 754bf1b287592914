package main

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/gateway"
)

// configPoll is how often the file is read. Polling works on every file system,
// and across the renames with which editors and Kubernetes replace a file.
const configPoll = 250 * time.Millisecond

// A reloader keeps a gateway in step with its file.
type reloader struct {
	flags   *pflag.FlagSet
	log     *slog.Logger
	first   *config.Config
	text    []byte // of the file, as it was at the start
	hangUps chan os.Signal
}

// newReloader catches SIGHUP from now on, which would otherwise end the program.
func newReloader(flags *pflag.FlagSet, cfg *config.Config, log *slog.Logger) *reloader {
	r := &reloader{flags: flags, log: log, first: cfg, text: regularText(cfg.File), hangUps: make(chan os.Signal, 1)}
	signal.Notify(r.hangUps, syscall.SIGHUP)
	return r
}

// follow reloads on SIGHUP and when the file changes, until stop has returned.
func (r *reloader) follow(ctx context.Context, gw *gateway.Gateway) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		judged, last := r.text, r.text
		for tick := time.Tick(configPoll); ; {
			select {
			case <-ctx.Done():
				return
			case <-r.hangUps:
			case <-tick:
				// A file in the middle of being written is missing, empty, or
				// different from a moment ago, and half of one can be valid.
				text := regularText(r.first.File)
				steady := bytes.Equal(text, last)
				if last = text; !steady || len(text) == 0 || bytes.Equal(text, judged) {
					continue
				}
			}
			if judged = regularText(r.first.File); len(judged) == 0 {
				r.log.Error("cannot reload the configuration, so the old one stays in force", "error", "the file is missing, empty, or not a regular file")
			} else if err := r.reload(gw); err != nil {
				r.log.Error("cannot reload the configuration, so the old one stays in force", "error", err)
			}
		}
	}()
	return func() { cancel(); <-done }
}

func (r *reloader) reload(gw *gateway.Gateway) error {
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

// regularText returns nil for a pipe, such as --config <(...), which reading would empty or block on.
func regularText(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := os.ReadFile(path) // What cannot be read is judged like what is empty.
	return text
}
