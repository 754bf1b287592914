package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/modelrows"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/printable"
)

func newModels() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "models [MODEL]",
		Short: "Show the model table, or the row that a model gets and why",
		Example: `  mcpgate models
  mcpgate models claude-opus-5
  mcpgate models gpt-5 --client codex-mcp-client`,
		Args: argCount(0, 1, "models takes at most one model id"),
		RunE: runModels,
	}
	cmd.Flags().String("client", "", "show the row for the client with this `name`")
	cmd.Flags().Bool("json", false, "write the report as JSON")
	config.AddFlags(cmd.Flags(), "state_dir", "ledger", "profile", "on_mismatch", "ignore_fields")
	return cmd
}

// modelsReport holds the whole table, or the rows that match a caller.
type modelsReport struct {
	Row  *gateway.ModelRow     `json:"row,omitzero"`
	Rows []gateway.ModelRow    `json:"rows"`
	Seen []modelrows.SeenModel `json:"seen_without_row,omitempty"`
}

func runModels(cmd *cobra.Command, args []string) error {
	cfg, log, err := configure(cmd)
	if err != nil {
		return err
	}
	models, err := gateway.NewModelTable(cfg.Gateway(log))
	if err != nil {
		return err
	}
	client, _ := cmd.Flags().GetString("client")
	caller := gateway.Caller{Model: strings.Join(args, ""), Client: client, Profile: profileFlag(cmd, cfg)}
	if caller.Model == "" && caller.Client == "" {
		r := modelsReport{Rows: models.Rows(), Seen: modelrows.SeenWithoutRow(cmd.Context(), cfg.Ledger(), models, log)}
		return show(cmd, r, r.tableText())
	}
	rows, err := models.Matching(caller)
	if err != nil {
		return err
	}
	row, err := models.Resolve(caller)
	if err != nil {
		return err
	}
	r := modelsReport{Row: &row, Rows: rows}
	return show(cmd, r, r.choiceText())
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

func (r modelsReport) tableText() string {
	var rows, seen table
	for _, row := range r.Rows {
		var sets []string
		for _, s := range modelrows.Settings(row) {
			sets = append(sets, s.Key+": "+s.Value)
		}
		rows.add(strings.TrimSpace(row.Origin+" "+row.Date), matchOf(row))
		rows.add("", "  "+strings.Join(sets, ", "))
	}
	text := "Each field comes from the first matching row that sets it.\n\n" + rows.String()
	for _, m := range r.Seen {
		seen.add("  "+m.Model, "since "+m.Since.Format(toTheMinute))
	}
	if len(seen) > 0 {
		text += "\nSeen in calls, without a row; `mcpgate probe` finds one:\n\n" + seen.String()
	}
	return text
}

func (r modelsReport) choiceText() string {
	var settings table
	for _, s := range modelrows.Settings(*r.Row) {
		rows := modelrows.WithKey(r.Rows, s.Key)
		why := "from " + rows[0].Origin + ", for " + matchOf(rows[0])
		if !slices.Contains(modelrows.Settings(rows[0]), s) {
			why += ", with what the client is known to add"
		}
		settings.add("  "+s.Key+":", s.Value, why)
	}
	var out strings.Builder
	fmt.Fprintf(&out, "For %s:\n\n%s", matchOf(*r.Row), settings)
	for _, row := range r.Rows {
		if row.Source != "" {
			fmt.Fprintf(&out, "\nThe built-in row for %s is of %s.\nSource: %s.\n", matchOf(row), row.Date, row.Source)
		}
	}
	if r.Row.Model != "" && !modelrows.NameAModel(r.Rows) {
		out.WriteString("\nNo row names this model. `mcpgate probe` finds the row for it.\n")
	}
	return out.String()
}
