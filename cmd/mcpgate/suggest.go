package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/explain"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/suggestion"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
)

type suggestFlags struct {
	query explain.Query
	apply bool
}

func newSuggest() *cobra.Command {
	var f suggestFlags
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Find the changes to the configuration that would save rejected calls",
		Long: `Find the changes to the configuration that would save rejected calls.

Recent rejections are grouped by tool and cause. Each group gets the smallest
change that lets its calls through as they were meant, with the evidence from
replaying the stored calls. No upstream is started, and no call is sent.`,
		Example: `  mcpgate suggest
  mcpgate suggest --tool files__edit_file --apply
  mcpgate suggest --since 30d --json`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.apply, "apply", false, "write the changes to the configuration, after asking")
	flags.BoolP("yes", "y", false, "with --apply, do not ask")
	flags.Bool("json", false, "write the report as JSON")
	addQueryFlags(flags, &f.query)
	f.query.Since, flags.Lookup("since").DefValue = suggestion.DefaultPeriod, suggestion.DefaultPeriod
	config.AddFlags(flags, "state_dir", "ledger")
	return cmd
}

func (f *suggestFlags) run(cmd *cobra.Command, _ []string) error {
	filter, err := f.query.Filter(time.Now())
	switch {
	case err != nil:
		return usage.Errorf("--%v", err)
	case hasYes(cmd) && !f.apply:
		return usage.Errorf("--yes goes with --apply, which writes the changes")
	}
	cfg, _, err := configureQuietly(cmd)
	if err != nil {
		return err
	}
	l, err := openLedger(cmd, cfg)
	if err != nil {
		return err
	}
	defer l.Close()
	found, err := suggestion.Find(cmd.Context(), l, cfg.Gateway(nil), filter)
	if err != nil {
		return err
	}
	if err := show(cmd, found, found.Text()); err != nil {
		return err
	}
	changes := found.Changes()
	switch {
	case found.Rejections == 0:
		conclude(cmd, "No rejections under %s match in the ledger %s, with --since %s.", cfg.File, l.Name(), f.query.Since)
	case len(changes) == 0:
	case !f.apply:
		conclude(cmd, "Run this again with --apply to write them to %s.", cfg.File)
	default:
		if err := confirm(cmd, "Write "+report.Count(len(changes), "change")+" to "+cfg.File+"?"); err != nil {
			return err
		}
		if err := suggestion.Apply(cfg, changes); err != nil {
			return err
		}
		conclude(cmd, "Wrote %s to %s. A gateway that is running reloads it.", report.Count(len(changes), "change"), cfg.File)
	}
	return nil
}
