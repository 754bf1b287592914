package main

import (
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/gateway"
)

// newOneOffGateway starts a gateway that lasts for one command. If a flag changes
// its contracts, the console must not take them for the configuration's own.
func newOneOffGateway(cmd *cobra.Command, cfg *config.Config, log *slog.Logger) (*gateway.Gateway, error) {
	settings := cfg.Gateway(log)
	settings.Model = "" // --model names the command's caller, and changes nobody else's contracts.
	settings.Ledger.OmitUpstreams = slices.ContainsFunc([]string{"profile", "formats"}, cmd.Flags().Changed)
	return gateway.New(settings)
}
