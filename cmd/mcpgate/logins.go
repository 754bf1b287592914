package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/printable"
)

func newLogins() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logins",
		Short: "List and revoke callers' own logins to upstreams",
		Example: `  mcpgate logins list
  mcpgate logins revoke ci`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usage.Errorf("say what to do: logins list, or logins revoke CALLER")
		},
	}
	cmd.AddCommand(newLoginsList(), newLoginsRevoke())
	for _, child := range cmd.Commands() {
		config.AddFlags(child.Flags(), "state_dir", "ledger")
	}
	return cmd
}

// withLogins calls use with the ledger's logins. The ledger is nil if there is none yet.
func withLogins(cmd *cobra.Command, use func(*ledger.Ledger, []ledger.Login) error) error {
	cfg, _, err := configure(cmd)
	if err != nil {
		return err
	}
	l, err := ledger.OpenExisting(cmd.Context(), cfg.Ledger())
	if errors.Is(err, ledger.ErrNoLedger) {
		return use(nil, nil)
	}
	if err != nil {
		return err
	}
	defer l.Close()
	all, err := l.Logins.List(cmd.Context())
	if err != nil {
		return err
	}
	return use(l, all)
}

func newLoginsList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List who has signed in to what",
		Example: `  mcpgate logins list`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withLogins(cmd, func(_ *ledger.Ledger, all []ledger.Login) error { return printLogins(cmd, all) })
		},
	}
	cmd.Flags().Bool("json", false, "write the report as JSON")
	return cmd
}

func printLogins(cmd *cobra.Command, all []ledger.Login) error {
	type description struct {
		Caller   string    `json:"caller"`
		Upstream string    `json:"upstream"`
		Created  time.Time `json:"created"`
	}
	if len(all) == 0 && !wantsJSON(cmd) {
		cmd.PrintErrln("No caller has signed in to an upstream.")
		return nil
	}
	var shown []description
	rows := table{{"CALLER", "UPSTREAM", "SIGNED IN"}}
	for _, l := range all {
		shown = append(shown, description{l.Caller, l.Upstream, l.Created.UTC()})
		rows.add(l.Caller, l.Upstream, l.Created.Local().Format(toTheMinute))
	}
	return show(cmd, struct {
		Logins []description `json:"logins"`
	}{shown}, rows.String())
}

func newLoginsRevoke() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke CALLER [UPSTREAM]",
		Short: "Delete a caller's logins, or one of them, on running gateways too",
		Example: `  mcpgate logins revoke ci
  mcpgate logins revoke ci tickets`,
		Args: argCount(1, 2, "logins revoke takes the name of one caller, and perhaps of one upstream"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withLogins(cmd, func(l *ledger.Ledger, all []ledger.Login) error {
				all = slices.DeleteFunc(all, func(login ledger.Login) bool {
					return login.Caller != args[0] || len(args) > 1 && login.Upstream != args[1]
				})
				if len(all) == 0 {
					return fmt.Errorf("%q has no such login; `mcpgate logins list` shows who has", args[0])
				}
				for _, login := range all {
					if err := l.Logins.Delete(cmd.Context(), login.ID); err != nil {
						return err
					}
					cmd.PrintErrf("Revoked the login of %s to %s.\n", printable.Line(login.Caller), printable.Line(login.Upstream))
				}
				return nil
			})
		},
	}
}
