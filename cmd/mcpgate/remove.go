package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/onboard"
)

func newRemove() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove UPSTREAM",
		Short:   "Take an upstream out of the configuration and the lock",
		Example: `  mcpgate remove files`,
		Args:    argCount(1, 1, "remove needs the name of one upstream"),
		RunE:    runRemove,
	}
	cmd.Flags().BoolP("yes", "y", false, "accepted as in add; remove does not ask")
	config.AddFlags(cmd.Flags())
	return cmd
}

func runRemove(cmd *cobra.Command, args []string) error {
	cfg, _, err := configureQuietly(cmd)
	if err != nil {
		return err
	}
	name := args[0]
	from, err := onboard.Remove(cfg, name)
	if err != nil {
		return err
	}
	conclude(cmd, "Removed %s from %s.", name, strings.Join(from, " and "))
	return onboard.ForgetLogin(cfg, name)
}
