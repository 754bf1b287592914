package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/gateway"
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
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("models takes at most one model id")
			}
			return nil
		},
		RunE: f.run,
	}
	cmd.Flags().StringVar(&f.client, "client", "", "show the row for the client with this `name`")
	cmd.Flags().BoolVar(&f.json, "json", false, "write the rows as JSON")
	config.AddFlags(cmd.Flags(), "state_dir", "ledger", "profile", "on_mismatch", "ignore_fields")
	return cmd
}

// modelsReport holds the whole table, or the rows that match a caller.
type modelsReport struct {
	Row  *gateway.ModelRow  `json:"row,omitzero"`
	Rows []gateway.ModelRow `json:"rows"`
	Seen []seenModel        `json:"seen_without_row,omitempty"`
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
	if caller := (gateway.Caller{Model: strings.Join(args, ""), Client: f.client, Profile: profileFlag(cmd, cfg)}); caller.Model != "" || caller.Client != "" {
		r.Row = new(gateway.ModelRow)
		if r.Rows, err = table.Matching(caller); err != nil {
			return err
		}
		if *r.Row, err = table.Resolve(caller); err != nil {
			return err
		}
	}
	if r.Row == nil {
		r.Seen = seenWithoutRow(cmd.Context(), cfg.Ledger(), table, log)
	}
	switch {
	case f.json:
		return printJSON(cmd.OutOrStdout(), r)
	case r.Row != nil:
		return r.printChoice(cmd.OutOrStdout())
	}
	return cmp.Or(r.printTable(cmd.OutOrStdout()), printSeen(cmd.OutOrStdout(), r.Seen))
}

// A rowSetting is a field that a row sets, as the configuration writes it.
type rowSetting struct{ key, value string }

func settingsOf(row gateway.ModelRow) []rowSetting {
	flag := func(set *bool) string {
		if set == nil {
			return ""
		}
		return strconv.FormatBool(*set)
	}
	ignored := ""
	if row.IgnoreFields != nil {
		ignored = "[" + printable.Line(strings.Join(row.IgnoreFields, ", ")) + "]"
	}
	return slices.DeleteFunc([]rowSetting{
		{"profile", string(row.Profile)},
		{"strict", flag(row.Strict)},
		{"on_mismatch", string(row.OnMismatch)},
		{"ignore_fields", ignored},
		{"hide_closedness", flag(row.HideClosedness)},
		{"hide_formats", flag(row.HideFormats)},
		{"restate_bounds", flag(row.RestateBounds)},
		{"shape", string(row.Shape)},
	}, func(s rowSetting) bool { return s.value == "" })
}

// setting returns those of the rows that set a key.
func setting(rows []gateway.ModelRow, key string) []gateway.ModelRow {
	return slices.DeleteFunc(slices.Clone(rows), func(row gateway.ModelRow) bool {
		return !slices.ContainsFunc(settingsOf(row), func(s rowSetting) bool { return s.key == key })
	})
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
		for _, s := range settingsOf(row) {
			sets = append(sets, s.key+": "+s.value)
		}
		fmt.Fprintf(table, "%s\t%s\n\t  %s\n", strings.TrimSpace(row.Origin+" "+row.Date), matchOf(row), strings.Join(sets, ", "))
	}
	return table.Flush()
}

func (r modelsReport) printChoice(w io.Writer) error {
	fmt.Fprintf(w, "For %s:\n\n", matchOf(*r.Row))
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, s := range settingsOf(*r.Row) {
		rows := setting(r.Rows, s.key)
		why := "from " + rows[0].Origin + ", for " + matchOf(rows[0])
		if !slices.Contains(settingsOf(rows[0]), s) {
			why += ", with what the client is known to add"
		}
		fmt.Fprintf(table, "  %s:\t%s\t%s\n", s.key, s.value, why)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, row := range r.Rows {
		if row.Source != "" {
			fmt.Fprintf(w, "\nThe built-in row for %s is of %s.\nSource: %s.\n", matchOf(row), row.Date, row.Source)
		}
	}
	if r.Row.Model != "" && !slices.ContainsFunc(r.Rows, func(row gateway.ModelRow) bool { return row.Model != "" }) {
		fmt.Fprintln(w, "\nNo row names this model. `mcpgate probe` finds the row for it.")
	}
	return nil
}
