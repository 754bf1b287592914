package main

import (
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/console"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/httpserver"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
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
	cmd.Flags().String("toolset", "", "with --stdio, serve only the toolset of this `name`")
	config.AddFlags(cmd.Flags(), "tool_search", "listen", "public_url", "tls_cert", "tls_key", "allowed_origins", "state_dir", "ledger", "list_wait", "drain_timeout", "session_timeout", "profile", "on_mismatch", "ignore_fields", "formats", "record_arguments", "log_level", "log_format")
	return cmd
}

func runServe(cmd *cobra.Command, stdio bool) error {
	cfg, log, err := configure(cmd)
	if err != nil {
		return err
	}
	if cfg.File == "" {
		return usage.Errorf("there is no mcpgate.yaml in this folder; name a file with --config, or write one like this:\n%s", firstConfig)
	}
	if cmd.Flags().Changed("toolset") && !stdio {
		return usage.Errorf("--toolset needs --stdio; over HTTP, each caller picks its own with /mcp?toolset=NAME")
	}
	if len(cfg.Upstreams) == 0 {
		log.Warn("no upstreams are configured, so there are no tools", "config", cfg.File)
	}
	ctx, stop := untilStopped(cmd)
	defer stop()
	tuneMemory(ctx)
	reloader := config.NewReloader(cmd.Flags(), cfg, log)

	var listener net.Listener
	if !stdio {
		// Listening comes first, so that a port in use starts no upstream.
		if listener, err = httpserver.Listen(ctx, cfg, log); err != nil {
			return err
		}
		defer listener.Close()
	}
	pages := console.New(cfg.Ledger(), cfg.Scope())
	pages.Settings = currentSettings(cmd)
	defer pages.Close()
	settings := cfg.Gateway(log)
	settings.Console, settings.SoleClient = pages, stdio
	gw, err := gateway.New(settings)
	if err != nil {
		return err
	}
	defer reloader.Start(ctx, gw)()
	if stdio {
		return errors.Join(gw.ServeStdio(ctx, cmd.InOrStdin(), cmd.OutOrStdout()), gw.Close())
	}
	log.Info("the console is up", "url", httpserver.ConsoleURL(listener))
	log.Info("listening", "url", httpserver.EndpointURL(listener))
	return httpserver.Serve(ctx, gw, listener, log)
}
