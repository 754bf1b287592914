package main

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/console"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/httpserver"
	"github.com/mcpgate/mcpgate/gateway"
)

func newConsole() *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:     "console",
		Short:   "Serve the console from the ledger, for gateways that run on stdio",
		Example: `  mcpgate console`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runConsole(cmd, port) },
	}
	// The console does not take --listen, since the gateway's address may be in use, or public.
	cmd.Flags().Uint16Var(&port, "port", 8743, "the `port` on 127.0.0.1; 0 picks a free one")
	config.AddFlags(cmd.Flags(), "state_dir", "ledger")
	return cmd
}

func runConsole(cmd *cobra.Command, port uint16) error {
	cfg, log, err := configure(cmd)
	if err != nil {
		return err
	}
	gate, err := httpserver.OperatorGate(cfg, log)
	if err != nil {
		return err
	}
	ctx, stop := untilStopped(cmd)
	defer stop()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return fmt.Errorf("%w; choose another port with --port", err)
	}
	pages := console.New(cfg.Ledger(), cfg.Scope())
	pages.Settings = currentSettings(cmd)
	defer pages.Close()
	fmt.Fprintf(cmd.OutOrStdout(), "The console is at %s. Press Ctrl-C to stop.\n", httpserver.ConsoleURL(listener))
	return httpserver.ServeConsole(ctx, gate.Operators(pages), listener)
}

// currentSettings returns what reads the configuration again, since the file may have changed.
func currentSettings(cmd *cobra.Command) func() (gateway.Config, error) {
	return func() (gateway.Config, error) {
		cfg, err := config.Load(cmd.Flags())
		if err != nil {
			return gateway.Config{}, err
		}
		return cfg.Gateway(nil), nil
	}
}
