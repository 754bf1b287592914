package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/login"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// loginTimeout is about as long as authorization servers keep a request open.
const loginTimeout = 10 * time.Minute

func newLogin() *cobra.Command {
	var noBrowser bool
	var scopes []string
	cmd := &cobra.Command{
		Use:   "login UPSTREAM",
		Short: "Sign in to an upstream with OAuth",
		Example: `  mcpgate login tickets
  mcpgate login tickets --no-browser`,
		Args: argCount(1, 1, "login takes the name of one upstream"),
		RunE: func(cmd *cobra.Command, args []string) error {
			account, err := findAccount(cmd, args[0])
			if err != nil {
				return err
			}
			return signIn(cmd, account, shareInput(cmd), !noBrowser, scopes)
		},
	}
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address, to open on any machine")
	cmd.Flags().StringArrayVar(&scopes, "scope", nil, "a `scope` to ask for beside the usual ones; may be repeated")
	config.AddFlags(cmd.Flags(), "state_dir")
	return cmd
}

func findAccount(cmd *cobra.Command, name string) (login.Account, error) {
	cfg, _, err := configureQuietly(cmd)
	if err != nil {
		return login.Account{}, err
	}
	upstream, ok := cfg.Upstream(name)
	if !ok {
		return login.Account{}, survey.NoSuchUpstream(cfg, name)
	}
	account, ok := cfg.Account(upstream.Config)
	switch {
	case upstream.Err != nil:
		return account, upstream.Err
	case upstream.URL == "":
		return account, usage.Errorf("%s is a command, and only a url has a login; give it its secrets in env", name)
	case !ok:
		return account, usage.Errorf("%s has credentials in its Authorization header or its url; take them out to use a login", name)
	}
	return account, nil
}

// signIn takes the answer from whichever comes first: a browser that can reach
// this machine, or the address pasted from one that cannot.
func signIn(cmd *cobra.Command, account login.Account, pasted <-chan string, browser bool, scopes []string) error {
	ctx, stop := untilStopped(cmd)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, errors.New("no answer came within ten minutes; run the command again"))
	defer cancel()
	name := printable.Line(account.Name)
	err := account.SignIn(ctx, login.User{
		Visit: func(address string) {
			cmd.PrintErrf("To sign in to %s, open this address in a browser:\n\n  %s\n\n"+
				"A browser on another machine will end on a page that does not load. Paste that page's address here.\n", name, printable.Line(address))
			if browser {
				terminal.OpenBrowser(address)
			}
		},
		Pasted: pasted,
		Mistyped: func() {
			cmd.PrintErrln("That is not the answer to this login. Paste the whole address, with its code= and state=.")
		},
	}, scopes)
	if err != nil {
		return fmt.Errorf("cannot sign in to %s: %w", account.Name, err)
	}
	cmd.PrintErrf("Signed in to %s.\n", name)
	return nil
}
