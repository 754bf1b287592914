package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/explain"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

const otherLedger = "if the gateway has another state_dir, name its configuration with --config"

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
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("why takes at most one id")
			}
			return nil
		},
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
	_, err = io.WriteString(cmd.OutOrStdout(), s.Text())
	return err
}

// readLedger opens the ledger that a gateway with this configuration writes.
func readLedger(cmd *cobra.Command) (*ledger.Ledger, error) {
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return nil, err
	}
	l, err := ledger.OpenExisting(cmd.Context(), cfg.Ledger())
	if errors.Is(err, ledger.ErrNoLedger) {
		err = fmt.Errorf("%w; %s", err, otherLedger)
	}
	return l, err
}

// printRecord lets through the duplicate keys that a rejected call may have had.
func printRecord(w io.Writer, value any, indent string) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, printable.Text(text.String()))
	return err
}
