package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/modelrows"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/printable"
)

type modelsFlags struct {
	client string
	json   bool
}

func newModels() *cobra.Command {
	var f modelsFlags
	cmd := &cobra.Command{
		Use:   "models [MODEL]",
		Short: "Show the model table, or the row that a model gets and why",
		Example: `  mcpgate models
  mcpgate models claude-opus-5
  mcpgate models gpt-5 --client codex-mcp-client`,
		Args: argCount(0, 1, "models takes at most one model id"),
		RunE: f.run,
	}
	cmd.Flags().StringVar(&f.client, "client", "", "show the row for the client with this `name`")
	cmd.Flags().BoolVar(&f.json, "json", false, "write the report as JSON")
	config.AddFlags(cmd.Flags(), "state_dir", "ledger", "profile", "on_mismatch", "ignore_fields")
	return cmd
}

// modelsReport holds the whole table, or the rows that match a caller.
type modelsReport struct {
	Row  *gateway.ModelRow     `json:"row,omitzero"`
	Rows []gateway.ModelRow    `json:"rows"`
	Seen []modelrows.SeenModel `json:"seen_without_row,omitempty"`
}

func (f *modelsFlags) run(cmd *cobra.Command, args []string) error {
	cfg, log, err := configure(cmd)
	if err != nil {
		return err
	}
	table, err := gateway.NewModelTable(cfg.Gateway(log))
	if err != nil {
		return err
	}
	r := modelsReport{Rows: table.Rows()}
	caller := gateway.Caller{Model: strings.Join(args, ""), Client: f.client, Profile: profileFlag(cmd, cfg)}
	if caller.Model != "" || caller.Client != "" {
		r.Row = new(gateway.ModelRow)
		if r.Rows, err = table.Matching(caller); err != nil {
			return err
		}
		if *r.Row, err = table.Resolve(caller); err != nil {
			return err
		}
	}
	if r.Row == nil {
		r.Seen = modelrows.SeenWithoutRow(cmd.Context(), cfg.Ledger(), table, log)
	}
	switch {
	case f.json:
		return printJSON(cmd.OutOrStdout(), r)
	case r.Row != nil:
		return r.printChoice(cmd.OutOrStdout())
	}
	return cmp.Or(r.printTable(cmd.OutOrStdout()), printSeen(cmd.OutOrStdout(), r.Seen))
}

// matchOf says whom a row is for.
func matchOf(row gateway.ModelRow) string {
	var parts []string
	if row.Model != "" {
		parts = append(parts, "model "+row.Model)
	}
	if row.Client != "" {
		parts = append(parts, "client "+row.Client)
	}
	return printable.Line(cmp.Or(strings.Join(parts, " and "), "every caller"))
}

func (r modelsReport) printTable(w io.Writer) error {
	fmt.Fprint(w, "Each field comes from the first matching row that sets it.\n\n")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range r.Rows {
		var sets []string
		for _, s := range modelrows.Settings(row) {
			sets = append(sets, s.Key+": "+s.Value)
		}
		fmt.Fprintf(table, "%s\t%s\n\t  %s\n", strings.TrimSpace(row.Origin+" "+row.Date), matchOf(row), strings.Join(sets, ", "))
	}
	return table.Flush()
}

func (r modelsReport) printChoice(w io.Writer) error {
	fmt.Fprintf(w, "For %s:\n\n", matchOf(*r.Row))
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, s := range modelrows.Settings(*r.Row) {
		rows := modelrows.WithKey(r.Rows, s.Key)
		why := "from " + rows[0].Origin + ", for " + matchOf(rows[0])
		if !slices.Contains(modelrows.Settings(rows[0]), s) {
			why += ", with what the client is known to add"
		}
		fmt.Fprintf(table, "  %s:\t%s\t%s\n", s.Key, s.Value, why)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, row := range r.Rows {
		if row.Source != "" {
			fmt.Fprintf(w, "\nThe built-in row for %s is of %s.\nSource: %s.\n", matchOf(row), row.Date, row.Source)
		}
	}
	if r.Row.Model != "" && !modelrows.NameAModel(r.Rows) {
		fmt.Fprintln(w, "\nNo row names this model. `mcpgate probe` finds the row for it.")
	}
	return nil
}

func printSeen(w io.Writer, seen []modelrows.SeenModel) error {
	if len(seen) == 0 {
		return nil
	}
	fmt.Fprint(w, "\nSeen in calls, without a row; `mcpgate probe` finds one:\n\n")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, m := range seen {
		fmt.Fprintf(table, "  %s\tsince %s\n", printable.Line(m.Model), m.Since.Format("2006-01-02 15:04"))
	}
	return table.Flush()
}
