package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/approval"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/lock"
)

func newApprove() *cobra.Command {
	var f surveyFlags
	cmd := &cobra.Command{
		Use:   "approve [UPSTREAM [TOOL]]",
		Short: "Show what is new in the upstreams, and pin it",
		Long: `Show what is new in the upstreams, and pin exactly that in mcpgate.lock.

TOOL is the server's own name for a tool or a prompt. A running gateway notices
the new lock, and serves what it had withheld.`,
		Example: `  mcpgate approve
  mcpgate approve files write_file
  mcpgate approve --yes`,
		Args: cobra.MaximumNArgs(2),
		RunE: f.approve,
	}
	cmd.Flags().Bool("full", false, "show every definition of an unpinned upstream in full")
	cmd.Flags().BoolP("yes", "y", false, "do not ask")
	f.add(cmd)
	return cmd
}

func (f *surveyFlags) approve(cmd *cobra.Command, args []string) error {
	cfg, all, err := f.compareAll(cmd, args[:min(len(args), 1)])
	if err != nil {
		return err
	}
	if len(args) == 2 {
		if err := all[0].Narrow(args[1]); err != nil {
			return err
		}
	}
	full, _ := cmd.Flags().GetBool("full")
	var texts, approved []string
	var outcome error
	for _, c := range all {
		texts = append(texts, c.Text(full))
		if c.CanApprove() {
			approved = append(approved, c.Name)
		} else if c.Error != "" {
			outcome = errFinding
		}
	}
	if err := show(cmd, approval.Report{Upstreams: all}, strings.Join(texts, "\n")); err != nil {
		return err
	}
	if len(approved) == 0 {
		conclude(cmd, "There is nothing to approve.")
		return outcome
	}
	unstable, err := f.startAgain(cmd, approval.ToStartAgain(all), nil)
	if err != nil {
		return err
	}
	if err := confirm(cmd, "Pin this in "+cfg.LockFile()+"?"); err != nil {
		return err
	}
	if err := approval.Pin(cfg.LockFile(), all); err != nil {
		return err
	}
	conclude(cmd, "\nPinned %s in %s.", strings.Join(approved, ", "), cfg.LockFile())
	for _, name := range unstable {
		if offerKeep(cmd, name, cfg.Path()) {
			if err := cfg.Edit(func(draft *config.Draft) error {
				return draft.SetInEntry(name, []string{"on_drift"}, jsontree.Str("keep"))
			}); err != nil {
				return err
			}
			conclude(cmd, "Set on_drift: keep for %s in %s.", name, cfg.Path())
		}
	}
	return outcome
}

// compareAll asks the named upstreams, or all, and compares each with its pin.
func (f *surveyFlags) compareAll(cmd *cobra.Command, names []string) (*config.Config, []approval.Comparison, error) {
	cfg, log, err := configureQuietly(cmd)
	if err != nil {
		return nil, nil, err
	}
	pins, err := lock.Read(cfg.LockFile())
	if err != nil {
		return nil, nil, err
	}
	upstreams, err := survey.Choose(cfg, names)
	if err != nil {
		return nil, nil, err
	}
	results, err := f.survey(cmd, upstreams, log)
	if err != nil {
		return nil, nil, err
	}
	all := make([]approval.Comparison, len(results))
	for i, result := range results {
		all[i] = approval.CompareWithRuntime(result, pins, cfg)
	}
	if len(names) == 0 {
		for _, name := range approval.OrphanedPins(cfg, pins) {
			fmt.Fprintf(cmd.ErrOrStderr(), "The lock pins %q, which %s does not have; `mcpgate remove` drops the pin.\n", name, cfg.File)
		}
	}
	return cfg, all, nil
}
