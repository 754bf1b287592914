package audit

import (
	"context"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// The record of a call that is answered with a task stays open until the task ends,
// which may be in another process.

// Saved returns what [Auditor.Resume] needs of a record.
func (r *Record) Saved() ledger.Record { return *r.row }

// Resume opens a record again that another process began. The ledger must be open.
func (a *Auditor) Resume(ctx context.Context, c *catalog.Catalog, id string, row ledger.Record) (context.Context, *Record) {
	row.ID = id
	ctx, span := a.Telemetry.Serve(ctx, telemetry.Inbound{Method: wire.MethodCallTool})
	a.Ledger.Calls.RecordResume(&row)
	return ctx, &Record{auditor: a, row: &row, span: span, catalog: c, call: &catalog.Call{}}
}

// FinishTask is [Record.Finish] for a task. The record is stored when it returns.
func (r *Record) FinishTask(ctx context.Context, o outcome.Outcome) {
	row := r.row
	r.setOutcome(o)
	row.Duration = time.Since(row.Time)
	row.UpstreamDuration = row.Duration
	r.span.EndCall(ctx, row, o.ErrorType)
	r.auditor.store(ctx, row, true)
}

// Disown leaves the record to the process that has taken its task over.
func (r *Record) Disown(ctx context.Context) {
	r.span.End(ctx, "")
	if err := r.auditor.Ledger.Calls.Disown(ctx, r.row.ID); err != nil {
		r.auditor.log.Warn("cannot hand a task's record over, so it may say that the outcome is unknown", "id", r.row.ID, "error", err)
	}
}
