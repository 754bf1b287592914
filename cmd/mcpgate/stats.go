package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/explain"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/rates"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/internal/printable"
)

type statsFlags struct {
	query   explain.Query
	by      string
	compare bool
}

func newStats() *cobra.Command {
	var f statsFlags
	cmd := &cobra.Command{
		Use:   "stats [--compare A B]",
		Short: "Show how often each model's calls fail to fit their contracts",
		Long: `Show how often each model's calls fail to fit their contracts.

A failure is a call that was rejected for its arguments, or repaired. Policy
denials and upstream errors are none. "Recovered" is how often the caller's next
call to that tool fitted, and "runs" counts three or more rejections in a row.`,
		Example: `  mcpgate stats --since 7d
  mcpgate stats --by tool --model gpt-5
  mcpgate stats --compare gpt-5 claude-opus-5`,
		Args: func(_ *cobra.Command, args []string) error {
			if f.compare != (len(args) > 0) || f.compare && len(args) != 2 {
				return errors.New("stats takes no arguments, or two names after --compare")
			}
			return nil
		},
		RunE: f.run,
	}
	cmd.Flags().StringVar(&f.by, "by", "model", "group by model, client, tool, caller or upstream")
	cmd.Flags().BoolVar(&f.compare, "compare", false, "say whether the gap between A and B exceeds sampling error")
	cmd.Flags().Bool("json", false, "write the report as JSON")
	addQueryFlags(cmd.Flags(), &f.query)
	config.AddFlags(cmd.Flags(), "state_dir", "ledger")
	return cmd
}

func (f *statsFlags) run(cmd *cobra.Command, names []string) error {
	if !slices.Contains(rates.AllGroupings(), f.by) {
		return usage.Errorf("--by: cannot group by %q; choose from %s", f.by, strings.Join(rates.AllGroupings(), ", "))
	}
	filter, err := f.query.Filter(time.Now())
	if err != nil {
		return usage.Errorf("--%v", err)
	}
	cfg, l, err := readLedger(cmd)
	if err != nil {
		return err
	}
	defer l.Close()
	all, err := rates.Read(cmd.Context(), l, filter, f.by)
	if err != nil {
		return err
	}
	if !f.compare {
		if len(all) == 0 {
			conclude(cmd, "No checked calls match in the ledger %s.", l.Name())
		}
		unmet, err := rates.ReadUsage(cmd.Context(), l, cfg.Scope(), filter)
		if err != nil {
			return err
		}
		return show(cmd, struct {
			By    string       `json:"by"`
			Rates []rates.Rate `json:"rates"`
			rates.Usage
		}{f.by, all, unmet}, f.table(all)+unmet.String()+pointToSuggest(cmd, all))
	}

	var known []string
	for _, rate := range all {
		known = append(known, rate.Name)
	}
	var pair []rates.Rate
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return fmt.Errorf("the %s %q has no calls in the ledger %s; %s", f.by, name, l.Name(), usage.Hint(name, known, "leave --compare out to see which have"))
		}
		pair = append(pair, all[i])
	}
	comparison := rates.Compare(pair[0], pair[1])
	return show(cmd, comparison, f.table(pair)+"\n"+printable.Line(comparison.Verdict())+"\n")
}

func pointToSuggest(cmd *cobra.Command, all []rates.Rate) string {
	if !slices.ContainsFunc(all, func(r rates.Rate) bool { return r.Rejected > 0 }) {
		return ""
	}
	return "\n" + commandLine(cmd, "suggest") + " looks for changes that would let the rejected calls through.\n"
}

func (f *statsFlags) table(all []rates.Rate) string {
	if len(all) == 0 {
		return ""
	}
	rows := table{{strings.ToUpper(f.by), "CALLS", "FAILED (95% INTERVAL)", "REJECTED", "REPAIRED", "RECOVERED", "RUNS", "INVENTED KEYS"}}
	for _, r := range all {
		recovered, invented := "-", "-"
		if r.Retried > 0 {
			recovered = fmt.Sprintf("%d of %d", r.Recovered, r.Retried)
		}
		for _, key := range r.Invented[:min(3, len(r.Invented))] {
			invented = strings.TrimPrefix(fmt.Sprintf("%s, %.40s (%d)", invented, key.Key, key.Calls), "-, ")
		}
		rows.add(r.Name, r.Calls, r.Percent()+" ("+r.Interval()+")", r.Rejected, r.Repaired, recovered, r.Runs, invented)
	}
	return rows.String()
}
