package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/login"
	"github.com/mcpgate/mcpgate/gateway"
)

// surveyNew looks over a server that is not in the file yet, and offers to sign
// in if it asks for that. undo deletes a login that was made here.
func (f *addFlags) surveyNew(cmd *cobra.Command, cfg *config.Config, u gateway.Upstream, log *slog.Logger) (_ []sighting, undo func(), _ error) {
	undo = func() {}
	account, canSignIn := cfg.Account(u.Config)
	if canSignIn {
		u.RoundTripper = account.Transport()
	}
	sightings, err := f.survey(cmd, []gateway.Upstream{u}, log)
	if err != nil || !is[*login.NeededError](sightings[0].err) {
		return sightings, undo, err
	}

	typed := shareInput(cmd)
	yes, _ := cmd.Flags().GetBool("yes")
	// A script must not be left waiting for a browser that it did not ask for.
	unattended := yes && !term.IsTerminal(int(os.Stdin.Fd()))
	if !f.login && (unattended || confirm(cmd, u.Name+" wants credentials (HTTP 401). Sign in with OAuth?") != nil) {
		return nil, undo, fmt.Errorf("%s wants credentials (HTTP 401), so nothing was written; "+
			"pass --login to sign in as `mcpgate login` does, or give an API key with --header", u.Name)
	}
	if err := signIn(cmd, account, typed, !f.noBrowser, nil); err != nil {
		return nil, undo, errors.Join(err, errors.New("nothing was written"))
	}
	u.RoundTripper = account.Transport()
	sightings, err = f.survey(cmd, []gateway.Upstream{u}, log)
	return sightings, func() { _, _ = account.SignOut() }, err
}

// forgetLogin deletes the tokens of an upstream that has been removed.
func forgetLogin(cfg *config.Config, name string) (err error) {
	u, _ := cfg.Upstream(name)
	if account, ok := cfg.Account(u.Config); ok {
		_, err = account.SignOut()
	}
	return err
}
