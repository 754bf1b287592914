package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/tokens"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

func newToken() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke the bearer tokens of HTTP callers",
		Example: `  mcpgate token create ci
  mcpgate token list`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usage.Errorf("say what to do: token create NAME, token list, or token revoke NAME")
		},
	}
	cmd.AddCommand(newTokenCreate(), newTokenList(), newTokenRevoke())
	for _, child := range cmd.Commands() {
		config.AddFlags(child.Flags(), "state_dir", "ledger")
	}
	return cmd
}

func newTokenCreate() *cobra.Command {
	var token ledger.Token
	var expires string
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Show a new token once; from the first on, HTTP callers need one",
		Example: `  mcpgate token create ci --group builders --expires 90d
  mcpgate token create admin --operator`,
		Args: argCount(1, 1, "token create takes the name of one caller"),
		RunE: func(cmd *cobra.Command, args []string) error {
			token.Name = args[0]
			if err := tokens.Check(token); err != nil {
				return err
			}
			if cmd.Flags().Changed("expires") {
				lifetime, err := ledger.ParsePeriod(expires)
				if err != nil {
					return usage.Errorf("--expires: %v", err)
				}
				token.Expires = time.Now().Add(lifetime)
			}
			return createToken(cmd, token)
		},
	}
	cmd.Flags().StringSliceVar(&token.Groups, "group", nil, "a `group` that the caller is in, for the policy; may be repeated")
	cmd.Flags().BoolVar(&token.Operator, "operator", false, "also open the console and /metrics")
	cmd.Flags().StringVar(&expires, "expires", "", "how `long` it works, such as 90d or 12h (default for ever)")
	cmd.Flags().Bool("json", false, "print the token and its details as JSON")
	return cmd
}

func createToken(cmd *cobra.Command, token ledger.Token) error {
	cfg, _, err := configure(cmd)
	if err != nil {
		return err
	}
	l, err := ledger.Open(cmd.Context(), cfg.Ledger())
	if err != nil {
		return err
	}
	defer l.Close()
	token.Created = time.Now()
	secret, err := auth.Create(cmd.Context(), l, token)
	if errors.Is(err, ledger.ErrTokenExists) {
		return fmt.Errorf("%s already has a token; choose another name, or run `mcpgate token revoke %[1]s` first", token.Name)
	}
	if err != nil {
		return err
	}
	shown := tokens.Describe(token)
	shown.Token = secret
	// Only the token goes to stdout, so that a script can capture it.
	if err := show(cmd, shown, secret+"\n"); err != nil {
		return fmt.Errorf("the token was made but could not be shown, so revoke it: %w", err)
	}
	cmd.PrintErrf("This token is not shown again. Send it in the header Authorization: Bearer TOKEN.\n"+
		"Every gateway that uses %s now needs a credential over HTTP.\n", l.Name())
	return nil
}

func newTokenList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List every token there has been, without its secret",
		Example: `  mcpgate token list`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, _, err := configure(cmd)
			if err != nil {
				return err
			}
			all, where, err := tokens.Read(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			if len(all) == 0 && !wantsJSON(cmd) {
				cmd.PrintErrf("There are no tokens in %s; `mcpgate token create NAME` makes one.\n", where)
				return nil
			}
			return printTokens(cmd, all)
		},
	}
	cmd.Flags().Bool("json", false, "write the report as JSON")
	return cmd
}

func newTokenRevoke() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME",
		Short:   "End a caller's token, on running gateways too",
		Example: `  mcpgate token revoke ci`,
		Args:    argCount(1, 1, "token revoke takes the name of one caller"),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, _, err := configure(cmd)
			if err != nil {
				return err
			}
			l, err := ledger.OpenExisting(cmd.Context(), cfg.Ledger())
			if err != nil {
				return err
			}
			defer l.Close()
			if err = auth.Revoke(cmd.Context(), l, args[0]); errors.Is(err, ledger.ErrNoToken) {
				return fmt.Errorf("%q has no token to revoke in %s; `mcpgate token list` shows who has", args[0], l.Name())
			}
			if err == nil {
				cmd.PrintErrf("Revoked the token of %s.\n", args[0])
			}
			return err
		},
	}
}

func printTokens(cmd *cobra.Command, all []ledger.Token) error {
	var shown []tokens.Description
	rows := table{{"NAME", "STATE", "ROLE", "GROUPS", "CREATED", "EXPIRES"}}
	for _, token := range all {
		t := tokens.Describe(token)
		role, expires := "caller", "never"
		if t.Operator {
			role = "operator"
		}
		if !t.Expires.IsZero() {
			expires = t.Expires.Local().Format(toTheMinute)
		}
		shown = append(shown, t)
		rows.add(t.Name, t.State, role, cmp.Or(strings.Join(t.Groups, ","), "-"), t.Created.Local().Format(toTheMinute), expires)
	}
	return show(cmd, struct {
		Tokens []tokens.Description `json:"tokens"`
	}{shown}, rows.String())
}
