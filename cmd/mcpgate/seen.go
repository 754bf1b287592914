package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// A seenModel has made calls, and has no row that names it.
type seenModel struct {
	Model string    `json:"model"`
	Since time.Time `json:"since"`
	Last  time.Time `json:"last"`
}

// seenWithoutRow only warns of a ledger that it cannot read: the table is still worth showing.
func seenWithoutRow(ctx context.Context, where ledger.Config, table *gateway.ModelTable, log *slog.Logger) []seenModel {
	if where.Dir == "" && where.URL == "" {
		return nil
	}
	var sightings []ledger.Sighting
	l, err := ledger.OpenExisting(ctx, where)
	if err == nil {
		defer l.Close()
		sightings, err = l.Models(ctx)
	}
	if err != nil && !errors.Is(err, ledger.ErrNoLedger) {
		log.Warn("cannot say which models were seen", "error", err)
	}
	var seen []seenModel
	for _, s := range sightings {
		rows, _ := table.Matching(gateway.Caller{Model: s.Model}) // Only a profile can be at fault.
		if !slices.ContainsFunc(rows, func(row gateway.ModelRow) bool { return row.Model != "" }) {
			seen = append(seen, seenModel{s.Model, s.First, s.Last})
		}
	}
	return seen
}

func printSeen(w io.Writer, seen []seenModel) error {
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
