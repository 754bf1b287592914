package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/launcher"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/internal/lock"
)

// offerVersion offers to write an exact version into an npx or uvx command. --yes is
// no answer to that, since a script has not asked for its command to be changed.
func (f *addFlags) offerVersion(cmd *cobra.Command, cfg *config.Config, reviewed survey.Result, log *slog.Logger) error {
	pkg, unpinned := launcher.Unpinned(f.entry.Command, f.entry.Args)
	if !unpinned {
		if f.pinVersion {
			terminal.Linef(cmd.ErrOrStderr(), "--pin-version found no npx or uvx package that lacks a version, so the command stays as it is.")
		}
		return nil
	}
	if !f.pinVersion {
		fmt.Fprintf(cmd.ErrOrStderr(), "\n%s has no exact version, so a later start may run code that you have not approved.\n", pkg.Name)
		if hasYes(cmd) {
			terminal.Linef(cmd.ErrOrStderr(), "--pin-version writes today's version into the command.")
			return nil
		}
		if accepted := confirm(cmd, "Write today's version into the command?") == nil; !accepted {
			return nil
		}
	}
	version, err := f.pinPackage(cmd, cfg, pkg, reviewed, log)
	if err != nil {
		return fmt.Errorf("cannot pin %s, so nothing was written; put a version in the command yourself, or add it unpinned: %s", pkg.Name, reviewed.Upstream.Redactor()(err.Error()))
	}
	conclude(cmd, "The command now runs %s %s.", pkg.Name, version)
	return nil
}

// pinPackage writes today's version into the entry, and checks that it is the server
// that was reviewed. A launcher may have run an older copy from its cache.
func (f *addFlags) pinPackage(cmd *cobra.Command, cfg *config.Config, pkg launcher.Package, reviewed survey.Result, log *slog.Logger) (string, error) {
	ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	version, err := pkg.Resolve(ctx, reviewed.Upstream.Env)
	if err != nil {
		return "", err
	}
	f.entry.Args = pkg.Pin(f.entry.Args, version)
	pinned, _, err := f.surveyNew(cmd, cfg, reviewed.Upstream.Name, log)
	if err != nil {
		return "", err
	}
	if pinned.Err != nil {
		return "", fmt.Errorf("version %s does not start: %w", version, pinned.Err)
	}
	differs := pinned.Found.Server != reviewed.Found.Server
	for _, drift := range lock.Compare(reviewed.Found, pinned.Found) {
		differs = differs || !drift.Keepable() // Some servers reword their tools at each start.
	}
	if differs {
		return "", errors.New("version " + version + " is not the server that you reviewed")
	}
	return version, nil
}
