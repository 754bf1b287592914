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
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "why [ID]",
		Short: "Show what a call sent, what was wrong with it, and what came next",
		Long: `Show what a call sent, what was wrong with it, and what came next.

ID is the one in a rejection, its first few digits, or a trace id. Without one,
this shows the latest rejection.`,
		Example: `  mcpgate why
  mcpgate why 8430ef`,
		Args: argCount(0, 1, "why takes at most one id"),
		RunE: func(cmd *cobra.Command, args []string) error { return runWhy(cmd, strings.Join(args, ""), asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "write the call as JSON")
	config.AddFlags(cmd.Flags(), "state_dir", "ledger")
	return cmd
}

func runWhy(cmd *cobra.Command, reference string, asJSON bool) error {
	l, err := readLedger(cmd)
	if err != nil {
		return err
	}
	defer l.Close()
	s, err := explain.Find(cmd.Context(), l, reference)
	switch {
	case errors.Is(err, ledger.ErrNotFound) && reference == "":
		return fmt.Errorf("there is no rejection in the ledger %s; %s", l.Name(), otherLedger)
	case errors.Is(err, ledger.ErrNotFound):
		return fmt.Errorf("no call has the id or trace id %q in the ledger %s; it may be running still, or have been pruned; %s", reference, l.Name(), otherLedger)
	case err != nil:
		return err
	case asJSON:
		return printRecord(cmd.OutOrStdout(), s, "  ")
	}
	if _, err = io.WriteString(cmd.OutOrStdout(), s.Text()); err == nil && s.Reason == ledger.InvalidArguments {
		conclude(cmd, "\n%s looks for a change that would let such calls through.", commandLine(cmd, "suggest --tool "+s.Tool))
	}
	return err
}
