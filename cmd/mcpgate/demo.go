package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/console"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/demo"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/httpserver"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/upstreams"
)

func newDemo() *cobra.Command {
	var keepServing bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Put a built-in server behind a gateway, and watch a bad call stop there",
		Long: `Put a built-in server behind a gateway, and watch a bad call stop there.

It runs on loopback, reads no configuration file and leaves nothing on disk.
With --serve, the console shows a temporary ledger.`,
		Example: `  mcpgate demo
  mcpgate demo --serve`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDemo(cmd, keepServing) },
	}
	cmd.Flags().BoolVar(&keepServing, "serve", false, "stay up on --listen afterwards, for a client of your own")
	config.AddSettingFlags(cmd.Flags(), "listen", "profile")
	return cmd
}

func runDemo(cmd *cobra.Command, keepServing bool) error {
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	if !keepServing && !cmd.Flags().Changed("listen") {
		cfg.Listen = "127.0.0.1:0" // a real gateway may have the usual port
	}
	listener, err := httpserver.ListenLoopback(cfg)
	if err != nil {
		return err
	}
	defer listener.Close()

	notes, err := demo.Start()
	if err != nil {
		return err
	}
	defer notes.Close()
	cfg.StateDir, cfg.LedgerURL, cfg.PublicURL = "", "", ""
	if keepServing {
		// The console needs a ledger, so the demo gets a temporary one.
		dir, err := os.MkdirTemp("", "mcpgate-demo")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		cfg.StateDir = config.Path(dir)
	}
	pages := console.New(cfg.Ledger(), "")
	defer pages.Close()
	cfg.Upstreams = []gateway.Upstream{{Config: upstreams.Config{Name: demo.Name, URL: notes.URL}}}
	// The log is kept quiet during the tour, and turned up for a client that comes after it.
	var level slog.LevelVar
	level.Set(slog.LevelError)
	settings := cfg.Gateway(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: &level})))
	settings.Console, pages.Settings = pages, func() (gateway.Config, error) { return cfg.Gateway(nil), nil }
	gw, err := gateway.New(settings)
	if err != nil {
		return err
	}

	ctx, stop := untilStopped(cmd)
	defer stop()
	served := make(chan error, 1)
	go func() { served <- httpserver.Serve(ctx, gw, listener, settings.Logger) }()

	err = notes.Tour(ctx, cmd.OutOrStdout(), httpserver.EndpointURL(listener), cfg.SealOptions())
	if err == nil && keepServing {
		level.Set(cfg.LogLevel)
		fmt.Fprintf(cmd.OutOrStdout(), "\nStill serving at %s, with the console at %s. Press Ctrl-C to stop.\n", httpserver.EndpointURL(listener), httpserver.ConsoleURL(listener))
	} else {
		stop()
	}
	return errors.Join(err, <-served)
}
