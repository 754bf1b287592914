// Package audit keeps what is known of each call: its record in the ledger, its
// span, its line in the log and its idempotency key.
package audit

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/telemetry"
)

// The choices of whose arguments are recorded, beside the default: those of the
// calls that were refused or repaired.
const (
	recordNone = "none"
	recordAll  = "all"
)

// An Auditor is where the records of one gateway go.
type Auditor struct {
	Ledger    *ledger.Ledger // nil without a state folder or a database
	Telemetry *telemetry.Telemetry

	log            *slog.Logger
	closeTelemetry sync.Once
}

// Open starts telemetry, and opens the ledger if cfg has a place for one.
func Open(cfg ledger.Config) (a *Auditor, err error) {
	a = &Auditor{log: cfg.Log}
	ctx, lost := context.Background(), func() int64 { return 0 }
	if cfg.Dir != "" || cfg.URL != "" {
		if a.Ledger, err = ledger.Start(ctx, cfg); err != nil {
			return nil, err
		}
		lost = a.Ledger.Calls.Lost
	}
	if a.Telemetry, err = telemetry.New(ctx, a.log, lost); err != nil {
		return nil, errors.Join(err, a.closeLedger())
	}
	return a, nil
}

// Close does not fail for a collector that is down: the gateway did its work.
func (a *Auditor) Close() error {
	err := a.closeLedger()
	a.closeTelemetry.Do(func() {
		if err := a.Telemetry.Close(); err != nil {
			a.log.Warn("the last spans or metrics were not exported", "error", err)
		}
	})
	return err
}

func (a *Auditor) closeLedger() error {
	if a.Ledger == nil {
		return nil
	}
	return a.Ledger.Close()
}

// store adds a record to the ledger and the log. With wait, it is stored when this
// returns, unless the ledger is locked or away.
func (a *Auditor) store(ctx context.Context, r *ledger.Record, wait bool) {
	a.logCall(ctx, r)
	if a.Ledger == nil {
		return
	}
	a.Ledger.Calls.Append(r)
	if wait {
		a.Ledger.Calls.Await()
	}
}

// logCall leaves messages out, since they can quote values.
func (a *Auditor) logCall(ctx context.Context, r *ledger.Record) {
	level, message := slog.LevelDebug, "call answered"
	var details []any
	switch {
	case r.Outcome == ledger.Denied:
		level, message, details = slog.LevelWarn, "call denied", []any{"caller", r.Caller, "reason", r.Reason, "rule", r.Violations[0].Rule}
	case r.Outcome == ledger.Rejected:
		level, message, details = slog.LevelWarn, "call rejected", []any{"client", r.Client, "violations", summarize(r.Violations), "reason", r.Reason}
	case r.Outcome == ledger.NotSent, r.Outcome == ledger.Unknown:
		level, message, details = slog.LevelWarn, "call failed", []any{"client", r.Client, "upstream", r.Upstream, "error", r.Error}
	case len(r.Repairs) > 0:
		level, message, details = slog.LevelInfo, "call repaired", []any{"client", r.Client, "model", r.Model, "repairs", summarize(r.Repairs)}
	case !a.log.Enabled(ctx, level):
		return
	default:
		details = []any{"client", r.Client, "outcome", r.Outcome, "duration", r.Duration}
	}
	if r.TraceID != "" {
		details = append(details, "trace_id", r.TraceID)
	}
	a.log.Log(ctx, level, message, append([]any{"id", r.ID, "tool", r.Tool}, details...)...)
}

func summarize(violations []ledger.Violation) string {
	texts := make([]string, len(violations))
	for i, v := range violations {
		texts[i] = v.Rule + " at " + cmp.Or(v.Path, "(arguments)")
	}
	return strings.Join(texts, ", ")
}
