package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// An attempt is one call on its way to becoming one record.
type attempt struct {
	record  *ledger.Record
	span    telemetry.Operation
	catalog *catalog
	sent    Call

	described bool
	named     bool // in a result that would otherwise pass for the upstream's
}

// begin gives a call its id and its span. [Gateway.record] must follow.
func (g *Gateway) begin(ctx context.Context, caller Caller, call Call) (context.Context, *attempt) {
	a := &attempt{catalog: g.catalog.Load(), sent: call}
	in := call.inbound
	in.Method, in.Meta = wire.MethodCallTool, call.Meta
	ctx, a.span = g.telemetry.Serve(ctx, in)
	a.record = &ledger.Record{
		ID: ledger.NewID(), Time: a.span.Started(), TraceID: telemetry.TraceID(ctx),
		Route: ledger.Route{
			Config: a.catalog.ledger.Scope, Caller: cmp.Or(caller.Name, ledger.Local),
			Client: clipName(caller.Client), Model: caller.Model, Tool: clipName(call.Name),
		},
	}
	return ctx, a
}

// describe fills in what is known of a call before it is sent, from as much of
// it as was admitted.
func (a *attempt) describe(call admitted) {
	if a.described {
		return
	}
	a.described = true
	r := a.record
	r.Model, r.Profile = cmp.Or(call.model, r.Model), string(call.row.Profile)
	r.CallID, r.Thread = providerIDs(call.meta)
	if call.entry != nil {
		r.Upstream = call.entry.upstream.name
	}
	if call.contract != nil {
		r.Contract = call.entry.tool.digestOf(call.contract)
	}
	r.Digest = call.digest()
	for _, repair := range call.repairs {
		r.Repairs = append(r.Repairs, ledger.Violation{Path: repair.Path, Rule: repair.Rule, Message: repair.Message})
	}
}

// depart sees to it that a call which may be sent has a record, even if the gateway dies.
func (g *Gateway) depart(call admitted, keyed bool) {
	a := call.attempt
	a.describe(call)
	if a.record.Keyed = keyed; g.ledger != nil {
		a.keepEvidence(call, nil)
		g.ledger.Depart(a.record)
	}
}

// record writes down how a call ended. Whatever has its id told to the caller, or
// to the repeats of its key, is stored by the time this returns.
func (g *Gateway) record(ctx context.Context, call admitted, result json.RawMessage, err error) {
	a, r := call.attempt, call.attempt.record
	a.describe(call)
	errorType := judge(r, result, err)
	a.keepEvidence(call, err)
	r.Duration = a.span.Elapsed()
	a.span.EndCall(ctx, r, errorType)
	g.logCall(ctx, r)
	if g.ledger != nil {
		told := a.named || r.Keyed && r.FirstID == "" || err != nil && r.Outcome != ledger.UpstreamError
		if g.ledger.Append(r); told {
			g.ledger.Flush()
		}
	}
}

// digest is of the restored arguments, if the call got so far as to have them.
func (call admitted) digest() string {
	if call.arguments != nil {
		return ledger.Digest(call.arguments)
	}
	return ledger.Digest(call.attempt.sent.Arguments)
}

func (t *tool) digestOf(contract *seal.Contract) string {
	digest, ok := t.digests.Load(contract)
	if !ok {
		digest, _ = t.digests.LoadOrStore(contract, ledger.Digest(contract.Schema()))
	}
	return digest.(string)
}

// judge fills in a record's outcome, and returns the error.type of its span.
func judge(r *ledger.Record, result json.RawMessage, err error) string {
	rejection, rejected := errors.AsType[*seal.Rejection](err)
	denial, denied := errors.AsType[*Denial](err)
	switch {
	case rejected:
		r.Outcome, r.Reason, r.Omitted = ledger.Rejected, wordsFor(rejection, "").reason, rejection.Omitted
		for _, v := range rejection.Violations {
			origin := cmp.Or(v.Origin, "gateway")
			if isUnapproved(rejection) {
				origin = "lock"
			}
			r.Violations = append(r.Violations, ledger.Violation{Path: v.Path, Rule: v.Rule, Message: v.Message, Origin: origin})
		}
		return toolError
	case denied:
		r.Outcome, r.Reason = ledger.Denied, denial.Reason
		r.Violations = []ledger.Violation{{Rule: denial.Rule, Message: denial.Message, Origin: "policy"}}
		return toolError
	case r.Outcome == ledger.Replayed:
	case errors.Is(err, upstreams.ErrNotSent):
		r.Outcome = ledger.NotSent
	case errors.Is(err, upstreams.ErrOutcomeUnknown):
		r.Outcome = ledger.Unknown
	case errors.Is(err, ErrUnknownTool):
		r.Outcome, r.Reason = ledger.Rejected, ledger.UnknownTool
	case err != nil && r.Contract == "", isOwnAnswer(err):
		r.Outcome, r.Reason = ledger.Rejected, "invalid_request"
	case err != nil:
		r.Outcome = ledger.UpstreamError
	case isToolError(result):
		r.Outcome = ledger.ToolError
		return toolError
	case asksForInput(result):
		r.Outcome = ledger.InputRequired
	case len(r.Repairs) > 0:
		r.Outcome = ledger.Repaired
	default:
		r.Outcome = ledger.OK
	}
	if err != nil {
		r.Error = err.Error()
	}
	return errorTypeOf(err)
}

// isOwnAnswer reports whether err was given in a server's stead, before anything was sent.
func isOwnAnswer(err error) bool {
	answer, ok := errors.AsType[*upstreams.RPCError](err)
	return ok && answer.Raw == nil
}

const toolError = "tool_error"

// errorTypeOf returns a value for error.type, of which there must be few.
func errorTypeOf(err error) string {
	if err == nil {
		return ""
	}
	if answer, ok := errors.AsType[*upstreams.RPCError](err); ok {
		return strconv.Itoa(answer.Code)
	}
	if own, ok := errors.AsType[*wire.Error](err); ok {
		return strconv.Itoa(own.Code)
	}
	switch {
	case errors.Is(err, upstreams.ErrNotSent):
		return "not_sent"
	case errors.Is(err, upstreams.ErrOutcomeUnknown):
		return "outcome_unknown"
	case errors.Is(err, ErrUnknownTool), errors.Is(err, errBadMeta):
		return strconv.Itoa(wire.CodeInvalidParams)
	}
	return telemetry.Other
}

func isToolError(result json.RawMessage) bool { return hasMember(result, `"isError"`, `true`) }

func asksForInput(result json.RawMessage) bool {
	return hasMember(result, `"resultType"`, `"input_required"`)
}

// hasMember parses a result only if its bytes say that it might have the member.
func hasMember(result json.RawMessage, key, value string) bool {
	// Searching from the opening quote would stop at every other one.
	for rest := []byte(result); ; {
		var found bool
		if _, rest, found = bytes.Cut(rest, []byte(key[1:])); !found {
			return false
		}
		if bytes.HasPrefix(bytes.TrimLeft(rest, ": \t\r\n"), []byte(value)) {
			fields, _ := wire.ParseObject(result)
			return string(fields.Get(strings.Trim(key, `"`))) == value
		}
	}
}

// keepEvidence adds what `why` shows, and takes the secrets out of all that
// could hold one.
func (a *attempt) keepEvidence(call admitted, err error) {
	r, keep := a.record, a.catalog.ledger.RecordArguments
	if err == nil && len(r.Repairs) == 0 && keep != RecordAll {
		return
	}
	redactor := a.catalog.redactor()
	for _, faults := range [][]ledger.Violation{r.Violations, r.Repairs} {
		for i, fault := range faults {
			faults[i].Path, faults[i].Message = redactor.Pointer(fault.Path), redactor.Text(fault.Message)
		}
	}
	if call.entry == nil {
		r.Tool = redactor.Text(r.Tool) // The caller made it up.
	}
	if answer, ok := errors.AsType[*upstreams.RPCError](err); ok && answer.Raw != nil && keep != RecordAll {
		r.Error = "the upstream answered with error " + strconv.Itoa(answer.Code) // Its message may quote the arguments.
	}
	r.Error = redactor.Text(r.Error)
	atFault := r.Refused() || len(r.Repairs) > 0
	wanted := keep == RecordAll || keep != RecordNone && atFault
	if wanted && r.Arguments == nil { // A call that has departed has them already.
		r.Arguments, r.Truncated = redactor.Arguments(a.sent.Arguments)
	}
	if atFault && call.contract != nil {
		r.Schema = call.contract.Schema()
	}
}

// logCall leaves messages out, since they can quote values.
func (g *Gateway) logCall(ctx context.Context, r *ledger.Record) {
	level, message := slog.LevelDebug, "call answered"
	var details []any
	switch {
	case r.Outcome == ledger.Denied:
		level, message, details = slog.LevelWarn, "call denied", []any{"caller", r.Caller, "reason", r.Reason, "rule", r.Violations[0].Rule}
	case r.Outcome == ledger.Rejected:
		level, message, details = slog.LevelWarn, "call rejected", []any{"client", r.Client, "violations", listFaults(r.Violations), "reason", r.Reason}
	case r.Outcome == ledger.NotSent, r.Outcome == ledger.Unknown:
		level, message, details = slog.LevelWarn, "call failed", []any{"client", r.Client, "upstream", r.Upstream, "error", r.Error}
	case len(r.Repairs) > 0:
		level, message, details = slog.LevelInfo, "call repaired", []any{"client", r.Client, "model", r.Model, "repairs", listFaults(r.Repairs)}
	case !g.log.Enabled(ctx, level):
		return
	default:
		details = []any{"client", r.Client, "outcome", r.Outcome, "duration", r.Duration}
	}
	if r.TraceID != "" {
		details = append(details, "trace_id", r.TraceID)
	}
	g.log.Log(ctx, level, message, append([]any{"id", r.ID, "tool", r.Tool}, details...)...)
}

func listFaults(faults []ledger.Violation) string {
	texts := make([]string, len(faults))
	for i, fault := range faults {
		texts[i] = fault.Rule + " at " + cmp.Or(fault.Path, "(arguments)")
	}
	return strings.Join(texts, ", ")
}
