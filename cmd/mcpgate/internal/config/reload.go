package config

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/filewatch"
)

// A Reloader reloads a gateway from its configuration file.
type Reloader struct {
	flags   *pflag.FlagSet
	log     *slog.Logger
	first   *Config // as it was at the start
	file    *filewatch.Content
	hangUps chan os.Signal
}

// NewReloader catches SIGHUP from now on, which would otherwise end the program.
func NewReloader(flags *pflag.FlagSet, cfg *Config, log *slog.Logger) *Reloader {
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
	cfg, err := Load(r.flags)
	if err != nil {
		return err
	}
	if cfg.File != r.first.File {
		return location{source: r.first.File}.errorf("the file is gone, or another has taken precedence")
	}
	if err := gw.Reload(cfg.Gateway(r.log)); err != nil {
		return err
	}
	for _, warning := range cfg.Warnings {
		r.log.Warn(warning.Error())
	}
	if keys := r.first.needRestart(cfg); len(keys) > 0 {
		r.log.Warn("some changed settings apply only after a restart", "keys", keys)
	}
	r.log.Info("reloaded the configuration", "file", cfg.File, "upstreams", len(cfg.Upstreams))
	return nil
}

// needRestart names the keys that differ in next, and that a reload leaves as they are.
func (c *Config) needRestart(next *Config) []string {
	reloaded := []string{"profile", "on_mismatch", "ignore_fields", "shape", "tool_search", "formats", "require_lock", "record_arguments", "call_id_keys", "login_key"}
	var keys []string
	after := fieldsOf(&next.Settings)
	for i, before := range fieldsOf(&c.Settings) {
		if !slices.Contains(reloaded, before.key) && !reflect.DeepEqual(before.value.Interface(), after[i].value.Interface()) {
			keys = append(keys, before.key)
		}
	}
	if c.oidc != nil && next.oidc == nil { // A reload never turns authentication off.
		keys = append(keys, "oidc")
	}
	return keys
}
