package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// A Record is a call's record while the call is under way.
type Record struct {
	auditor *Auditor
	row     *ledger.Record
	peer    *peer.Peer
	span    telemetry.Operation
	sent    json.RawMessage // the arguments as the caller wrote them
	catalog *catalog.Catalog
	call    *catalog.Call
	outer   *Record // nil unless this is an inner call's
}

// Begin gives a call its id and its span. [Record.Describe] and [Record.Finish] must follow.
func (a *Auditor) Begin(ctx context.Context, p *peer.Peer, in telemetry.Inbound, tool string, arguments json.RawMessage) (context.Context, *Record) {
	in.Method = wire.MethodCallTool
	ctx, span := a.Telemetry.Serve(ctx, in)
	r := a.newRecord(ctx, p, span.Started(), tool, arguments)
	r.span = span
	return ctx, r
}

func (a *Auditor) newRecord(ctx context.Context, p *peer.Peer, began time.Time, tool string, arguments json.RawMessage) *Record {
	return &Record{auditor: a, peer: p, sent: arguments, row: &ledger.Record{
		ID: ledger.NewID(), Time: began, TraceID: telemetry.TraceID(ctx),
		Route: ledger.Route{Caller: cmp.Or(p.Name, ledger.Local), Client: peer.ClipName(p.Client), Model: p.Model, Tool: peer.ClipName(tool)},
	}}
}

// BeginInner begins and describes the record of a call that is made on behalf of r's.
func (r *Record) BeginInner(ctx context.Context, call *catalog.Call) (context.Context, *Record) {
	ctx, inner := r.auditor.Begin(ctx, call.View.Peer, telemetry.Inbound{}, call.Entry.Name, call.Arguments)
	inner.Describe(r.catalog, call)
	inner.outer, inner.row.Parent, inner.row.Model = r, r.row.ID, r.row.Model
	return ctx, inner
}

// ID is what a caller is told, and what `mcpgate why` takes.
func (r *Record) ID() string { return r.row.ID }

// Describe fills in as much as is known of the call.
func (r *Record) Describe(c *catalog.Catalog, call *catalog.Call) {
	row := r.row
	r.catalog, r.call, row.Config = c, call, c.LedgerScope
	if call.Wrapped {
		row.Tool, r.sent = peer.ClipName(call.Name), call.Sent
	}
	row.CallID, row.Thread = providerIDs(call.Meta)
	if call.View != nil {
		// A model named in _meta is the more exact, but never picks a row: the list was made without it.
		named := cmp.Or(call.Meta.Text("mcpgate/model"), call.Meta.Object("x-codex-turn-metadata").Text("model"))
		row.Model, row.Profile = peer.ClipName(cmp.Or(named, call.View.Row.Model)), string(call.View.Row.Profile)
	}
	if call.Entry != nil {
		row.Upstream = call.Entry.Upstream.Name
	}
	if call.Contract != nil {
		row.Contract = call.Entry.Tool.Digest(call.Contract)
	}
	if call.Arguments != nil {
		row.Digest = ledger.Digest(call.Arguments)
	} else {
		row.Digest = ledger.Digest(r.sent)
	}
	for _, repair := range call.Repairs {
		row.Repairs = append(row.Repairs, ledger.Violation{Path: repair.Path, Rule: repair.Rule, Message: repair.Message})
	}
}

// providerIDs returns what Claude Code and Codex pass on of the provider's ids.
func providerIDs(meta wire.Object) (call, thread string) {
	return cmp.Or(meta.Text("claudecode/toolUseId"), meta.Text("callId")), meta.Text("threadId")
}

// Start sees to it that a call which may be sent has a record, even if the gateway dies.
func (r *Record) Start() {
	if l := r.auditor.Ledger; l != nil {
		r.addEvidence(outcome.Outcome{})
		l.Calls.RecordStart(r.row)
	}
}

// AddUpstreamTime counts time that the call spent waiting for its upstream.
func (r *Record) AddUpstreamTime(took time.Duration) {
	r.row.UpstreamDuration += took
	if r.outer != nil {
		r.outer.AddUpstreamTime(took)
	}
}

// Finish writes down how the call ended. A record whose id is told to the caller,
// or to the repeats of its key, is stored by the time this returns.
func (r *Record) Finish(ctx context.Context, o outcome.Outcome) {
	row := r.row
	r.setOutcome(o)
	row.Duration = r.span.Elapsed()
	r.span.EndCall(ctx, row, o.ErrorType)
	told := o.Withheld != "" || row.Keyed && row.FirstID == "" || o.Err != nil && o.Kind != ledger.UpstreamError
	r.auditor.store(ctx, row, told)
}

// RecordDenial gives a prompt or a resource the only record that one ever gets.
// In a tool's place it has a name such as "prompt:review".
func (a *Auditor) RecordDenial(ctx context.Context, c *catalog.Catalog, p *peer.Peer, request authz.Request, denial *outcome.Denial) (id string) {
	r := a.newRecord(ctx, p, time.Now(), string(request.Target.Kind)+":"+c.Redact.Text(request.Target.Name), request.Arguments)
	r.Describe(c, &catalog.Call{})
	r.row.Upstream = request.Target.Upstream
	r.setOutcome(outcome.Failed(denial))
	a.store(ctx, r.row, true)
	return r.row.ID
}

func (r *Record) setOutcome(o outcome.Outcome) {
	row := r.row
	row.Outcome, row.Reason, row.Error = o.Kind, o.Reason, o.Withheld
	if o.Kind == ledger.NotSent && r.call.Arguments == nil {
		row.Contract = "" // The check came to no verdict, so the rates must not count it as passed.
	}
	switch {
	case o.Rejection != nil:
		row.Omitted = o.Rejection.Omitted
		for _, v := range o.Rejection.Violations {
			row.Violations = append(row.Violations, ledger.Violation{Path: v.Path, Rule: v.Rule, Message: v.Message, Origin: cmp.Or(v.Origin, o.Rejection.Origin, "gateway")})
		}
	case o.Denial != nil:
		row.Violations = []ledger.Violation{{Rule: o.Denial.Rule, Message: o.Denial.Message, Origin: "policy"}}
	case o.Err != nil:
		row.Error = o.Err.Error()
	case o.Kind == ledger.OK && len(row.Repairs) > 0:
		row.Outcome = ledger.Repaired
	}
	r.addEvidence(o)
}

// addEvidence adds what `mcpgate why` shows, and takes the secrets out of all that could hold one.
func (r *Record) addEvidence(o outcome.Outcome) {
	row, keep := r.row, r.catalog.RecordArguments
	if o.Err == nil && o.Reason == "" && len(row.Repairs) == 0 && keep != recordAll {
		return
	}
	redact := r.catalog.RedactFor(r.peer)
	for _, violations := range [][]ledger.Violation{row.Violations, row.Repairs} {
		for i, v := range violations {
			violations[i].Path, violations[i].Message = redact.Pointer(v.Path), redact.Text(v.Message)
		}
	}
	if r.call.Entry == nil {
		row.Tool = redact.Text(row.Tool) // The caller made it up.
	}
	if answer := o.RPCError; answer != nil && answer.Raw != nil && keep != recordAll {
		row.Error = "the upstream answered with error " + strconv.Itoa(answer.Code) // Its message may quote the arguments.
	}
	row.Error = redact.Text(row.Error)
	atFault := row.Refused() || len(row.Repairs) > 0
	wanted := keep == recordAll || keep != recordNone && (atFault || o.Reason == ledger.NoMatch)
	if wanted && row.Arguments == nil { // A call that has started has them already.
		row.Arguments, row.Truncated = redact.Arguments(r.sent)
	}
	if atFault && r.call.Contract != nil {
		row.Schema = r.call.Contract.Schema()
	}
}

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
