package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/explain"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

func newWhy() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why [ID]",
		Short: "Show what a call sent, what was wrong with it, and what came next",
		Long: `Show what a call sent, what was wrong with it, and what came next.

ID is the one in a rejection, its first few digits, or a trace id. Without one,
this shows the latest rejection, and says if another configuration made it.`,
		Example: `  mcpgate why
  mcpgate why 8430ef`,
		Args: argCount(0, 1, "why takes at most one id"),
		RunE: runWhy,
	}
	cmd.Flags().Bool("json", false, "write the report as JSON")
	config.AddFlags(cmd.Flags(), "state_dir", "ledger")
	return cmd
}

func runWhy(cmd *cobra.Command, args []string) error {
	cfg, l, err := readLedger(cmd)
	if err != nil {
		return err
	}
	defer l.Close()
	reference := strings.Join(args, "")
	s, err := explain.Find(cmd.Context(), l, reference)
	switch {
	case errors.Is(err, ledger.ErrNotFound) && reference == "":
		return fmt.Errorf("there is no rejection in the ledger %s; %s", l.Name(), otherLedger)
	case errors.Is(err, ledger.ErrNotFound):
		return fmt.Errorf("no call has the id or trace id %q in the ledger %s; it may be running still, or have been pruned; %s", reference, l.Name(), otherLedger)
	case err != nil:
		return err
	case wantsJSON(cmd):
		err = printRecord(cmd.OutOrStdout(), s, "  ")
	default:
		_, err = io.WriteString(cmd.OutOrStdout(), s.Text())
	}
	switch {
	case err != nil:
		return err
	case reference == "" && cfg.File != "" && s.Config != cfg.Scope():
		return pointToOwnRejection(cmd, l, cfg)
	case !wantsJSON(cmd) && s.Reason == ledger.InvalidArguments:
		conclude(cmd, "\n%s looks for a change that would let such calls through.", commandLine(cmd, "suggest --tool "+s.Tool))
	}
	return nil
}

// pointToOwnRejection follows a rejection of another project that shares the ledger.
func pointToOwnRejection(cmd *cobra.Command, l *ledger.Ledger, cfg *config.Config) error {
	id, err := explain.LatestRejection(cmd.Context(), l, cfg.Scope())
	if err != nil {
		return err
	}
	own := cfg.File + " has none"
	if id != "" {
		own = "For the latest under " + cfg.File + ", run " + commandLine(cmd, "why "+id)
	}
	conclude(cmd, "\nThis rejection is from another configuration that shares the ledger. %s.", own)
	return nil
}
