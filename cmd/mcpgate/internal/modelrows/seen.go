package modelrows

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// A SeenModel has made calls, and has no row that names it.
type SeenModel struct {
	Model string    `json:"model"`
	Since time.Time `json:"since"`
	Last  time.Time `json:"last"`
}

// SeenWithoutRow returns the models in the ledger that no row names. A ledger that
// cannot be read is only a warning, since the table is still worth showing.
func SeenWithoutRow(ctx context.Context, where ledger.Config, table *gateway.ModelTable, log *slog.Logger) []SeenModel {
	if where.Dir == "" && where.URL == "" {
		return nil
	}
	var models []ledger.ModelUsage
	l, err := ledger.OpenExisting(ctx, where)
	if err == nil {
		defer l.Close()
		models, err = l.Calls.Models(ctx)
	}
	if err != nil && !errors.Is(err, ledger.ErrNoLedger) {
		log.Warn("cannot say which models were seen", "error", err)
	}
	var seen []SeenModel
	for _, s := range models {
		rows, _ := table.Matching(gateway.Caller{Model: s.Model}) // Only a profile can be at fault.
		if !NameAModel(rows) {
			seen = append(seen, SeenModel{s.Model, s.First, s.Last})
		}
	}
	return seen
}
