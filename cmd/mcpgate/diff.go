package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/approval"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/printable"
)

func newDiff() *cobra.Command {
	var f surveyFlags
	cmd := &cobra.Command{
		Use:   "diff [UPSTREAM...]",
		Short: "Show how the upstreams differ from what was approved",
		Long: `Show how the upstreams differ from mcpgate.lock. Each change is breaking,
compatible or wording.

The exit code is 1 if an upstream has drifted in any way, has no pin, or does not answer.`,
		Example: `  mcpgate diff
  mcpgate diff files --json`,
		RunE: f.diff,
	}
	f.add(cmd, "state_dir", "profile", "formats")
	return cmd
}

func (f *surveyFlags) diff(cmd *cobra.Command, args []string) error {
	_, all, err := f.compareAll(cmd, args)
	if err != nil {
		return err
	}
	texts := make([]string, len(all))
	var outcome error
	for i, c := range all {
		texts[i] = c.Text(false)
		if c.IsNew() && !c.Pinned {
			texts[i] = printable.Line(c.Name) + " has no pin, so nothing of it is approved.\n"
		}
		if c.IsNew() || c.Error != "" {
			outcome = errFinding
		}
	}
	if err := show(cmd, approval.Report{Upstreams: all}, strings.Join(texts, "\n")); err != nil {
		return err
	}
	if slices.ContainsFunc(all, func(c approval.Comparison) bool { return c.IsNew() }) {
		conclude(cmd, "\nTo accept this, run %s.", commandLine(cmd, "approve"))
	}
	return outcome
}
