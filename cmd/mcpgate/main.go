// Mcpgate serves the tools of many MCP servers through one endpoint, with every
// schema sealed and every call checked.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/otel"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/internal/version"
)

func main() {
	cmd, err := newRoot().ExecuteC()
	os.Exit(printError(cmd, err))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "mcpgate",
		Short: "One endpoint for your MCP servers, with every schema sealed and every call checked",
		Example: `  mcpgate demo                 see a bad call stopped
  mcpgate add NAME -- CMD...   look a server over, add it and pin it
  mcpgate serve                serve the upstreams in mcpgate.yaml`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group(root, "Serve", newDemo(), newServe(), newStatus(), newCall())
	group(root, "Add servers and clients", newAdd(), newRemove(), newApprove(), newDiff(), newImport(), newConnect())
	group(root, "Look at contracts", newSeal(), newEncode(), newModels(), newExport(), newCheck(), newProbe())
	group(root, "Trace calls", newWhy(), newCalls(), newStats(), newConsole())
	group(root, "Control access", newToken(), newLogin(), newLogout())
	root.AddCommand(newSchema(), newVersion())
	addCompletion(root)
	addHelp(root)
	markFailures(root)
	return root
}

// configure loads the configuration, and starts the log that it asks for. The
// log goes to stderr, since stdout may carry the protocol.
func configure(cmd *cobra.Command) (*config.Config, *slog.Logger, error) {
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return nil, nil, err
	}
	options := &slog.HandlerOptions{Level: cfg.LogLevel}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
	if cfg.LogFormat == "json" {
		log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("cannot export telemetry", "error", err) }))
	for _, warning := range cfg.Warnings {
		log.Warn(warning.Error())
	}
	return cfg, log, nil
}

// untilStopped gives a command that starts children the time to stop them. A
// second signal ends the program at once.
func untilStopped(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	// Unless someone listens for it, writing to a closed stdout ends the program.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return ctx, stop
}
