package main

import (
	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/internal/printable"
)

func newLogout() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logout UPSTREAM",
		Short:   "Delete the stored tokens of an upstream",
		Example: `  mcpgate logout tickets`,
		Args:    argCount(1, 1, "logout takes the name of one upstream"),
		RunE: func(cmd *cobra.Command, args []string) error {
			account, err := findAccount(cmd, args[0])
			if err != nil {
				return err
			}
			switch had, err := account.SignOut(); {
			case err != nil:
				return err
			case had:
				cmd.PrintErrf("Signed out of %s.\n", printable.Line(account.Name))
			default:
				cmd.PrintErrf("There was no login to %s in %s.\n", printable.Line(account.Name), account.StateDir)
			}
			return nil
		},
	}
	config.AddFlags(cmd.Flags(), "state_dir")
	return cmd
}
