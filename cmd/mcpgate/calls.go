package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/explain"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/printable"
)

type callsFlags struct {
	query  explain.Query
	before string
	limit  int
	follow bool

	widths []int // of the columns, which only grow while following
}

func newCalls() *cobra.Command {
	var f callsFlags
	cmd := &cobra.Command{
		Use:   "calls",
		Short: "List the latest calls in the ledger",
		Example: `  mcpgate calls --outcome rejected,repaired --since 2h
  mcpgate calls --tool files__edit_file --follow`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	addQueryFlags(flags, &f.query)
	flags.StringVar(&f.query.Outcome, "outcome", "", "only these `outcomes`, separated by commas, such as rejected,denied")
	flags.StringVar(&f.query.Trace, "trace", "", "only the trace with this `id`")
	flags.StringVar(&f.before, "before", "", "only calls before the one with this `id`, to turn the page")
	flags.IntVarP(&f.limit, "limit", "n", 50, "how many calls to show")
	flags.BoolVarP(&f.follow, "follow", "f", false, "go on to show calls as they are recorded")
	flags.Bool("json", false, "write JSON; with --follow, one call a line")
	cmd.MarkFlagsMutuallyExclusive("follow", "before")
	config.AddFlags(flags, "state_dir", "ledger")
	return cmd
}

func (f *callsFlags) run(cmd *cobra.Command, _ []string) error {
	filter, err := f.query.Filter(time.Now())
	switch {
	case err != nil:
		return usage.Errorf("--%v", err)
	case f.limit < 0 || f.limit == 0 && !f.follow:
		return usage.Errorf("--limit: %d calls are too few to show", f.limit)
	case f.follow:
		return f.followLedger(cmd, filter)
	}
	_, l, err := readLedger(cmd)
	if err != nil {
		return err
	}
	defer l.Close()
	filter.Before = f.before
	out, shown := cmd.OutOrStdout(), 0
	// The latest goes last, next to the prompt.
	err = l.Calls.Latest(cmd.Context(), filter, f.limit, func(records []ledger.Record) error {
		first := shown == 0
		shown += len(records)
		if wantsJSON(cmd) {
			return printCallItems(out, records, first)
		}
		return f.print(out, records)
	})
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return fmt.Errorf("--before: no call has the id %q in the ledger %s", f.before, l.Name())
	case err != nil:
		return err
	}
	end := "\n  ]\n}\n"
	if shown == 0 {
		conclude(cmd, "No calls match in the ledger %s.", l.Name())
		end = "{\n  \"calls\": []\n}\n"
	}
	if wantsJSON(cmd) {
		_, err = io.WriteString(out, end)
	}
	return err
}

// printCallItems writes a part of {"calls": [...]}, which is never in memory whole.
func printCallItems(w io.Writer, records []ledger.Record, first bool) error {
	var list strings.Builder
	if err := printRecord(&list, explain.Calls(records...), "  "); err != nil {
		return err
	}
	start := ","
	if first {
		start = "{\n  \"calls\": ["
	}
	items := strings.TrimSuffix(strings.TrimPrefix(list.String(), "["), "\n]\n")
	_, err := io.WriteString(w, start+strings.ReplaceAll(items, "\n", "\n  "))
	return err
}

// followLedger prints calls as they are recorded. It may be started before any
// gateway has made the ledger.
func (f *callsFlags) followLedger(cmd *cobra.Command, filter ledger.Filter) error {
	ctx, stop := untilStopped(cmd)
	defer stop()
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	l, err := ledger.Open(ctx, cfg.Ledger())
	if err != nil {
		return err
	}
	defer l.Close()
	fmt.Fprintf(cmd.ErrOrStderr(), "Following the ledger %s. Press Ctrl-C to stop.\n", printable.Line(l.Name()))
	err = l.Calls.Follow(ctx, filter, f.limit, func(records []ledger.Record) error {
		if !wantsJSON(cmd) {
			return f.print(cmd.OutOrStdout(), records)
		}
		for _, call := range explain.Calls(records...) {
			if err := printRecord(cmd.OutOrStdout(), call, ""); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return err
}

// print does not use a tabwriter, which would align each batch on its own.
func (f *callsFlags) print(w io.Writer, records []ledger.Record) error {
	var rows [][]string
	if f.widths == nil && len(records) > 0 {
		rows = [][]string{{"TIME", "ID", "OUTCOME", "TOOL", "MODEL", "CALLER", "TOOK", ""}}
		f.widths = make([]int, len(rows[0]))
	}
	for _, c := range explain.Calls(records...) {
		rows = append(rows, []string{c.Time.Format("Jan _2 15:04:05"), c.ID, string(c.Outcome), c.Tool, c.Model, c.Caller, c.Took(), c.Summary()})
	}
	for _, row := range rows {
		for i := range row {
			row[i] = printable.Line(row[i])
			f.widths[i] = max(f.widths[i], min(utf8.RuneCountInString(row[i]), 48))
		}
	}
	var out strings.Builder
	for _, row := range rows {
		for i, cell := range row {
			row[i] = fmt.Sprintf("%-*s", f.widths[i], cell)
		}
		out.WriteString(strings.TrimRight(strings.Join(row, "  "), " ") + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}
