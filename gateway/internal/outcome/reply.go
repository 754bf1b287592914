package outcome

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// A Call is what a reply needs to say of its call.
type Call struct {
	// ID is that of the call's record, and Tool the name that the caller used.
	ID, Tool string
	// Upstream is empty if the tool was never found.
	Upstream string
	Repairs  []seal.Repair
	// Contract, if set, goes into a rejection of the arguments.
	Contract *seal.Contract
}

// Reply returns what the caller gets. A call that was refused, or whose upstream
// gave no answer, has a result that says so and names its record.
//
//nolint:nilerr // A refusal is an error here, and a result to the caller.
func (o Outcome) Reply(call Call) (json.RawMessage, error) {
	switch {
	case o.Rejection != nil:
		return o.Rejection.result(call), nil
	case o.Denial != nil && o.Denial.ReportedAs != nil:
		return Failed(o.Denial.ReportedAs).Reply(call)
	case o.Denial != nil:
		return o.Denial.result(call), nil
	case call.Upstream != "" && (o.Kind == ledger.NotSent || o.Kind == ledger.Unknown):
		return withRepairs(o.unanswered(call), call.Repairs), nil
	}
	return withRepairs(o.Result, call.Repairs), o.Err
}

// result words a rejection so that a model gets its next try right.
func (r *Rejection) result(call Call) json.RawMessage {
	var text strings.Builder
	fmt.Fprintf(&text, "Not executed: %s.\n", strings.Replace(r.Headline, "{tool}", call.Tool, 1))
	violations := make([]json.RawMessage, len(r.Violations))
	for i, v := range r.Violations {
		if r.Reason == ledger.InvalidArguments {
			fmt.Fprintf(&text, "- %s: ", printable.Line(cmp.Or(v.Path, "(arguments)")))
		}
		fmt.Fprintln(&text, printable.Line(v.Message))
		violations[i] = violation(v.Path, v.Rule, v.Message)
	}
	details := rejectionDetails(call.ID, r.Reason, violations...)
	if r.Omitted > 0 {
		fmt.Fprintf(&text, "- and %d more\n", r.Omitted)
		details = details.With("omitted", json.RawMessage(strconv.Itoa(r.Omitted)))
	}
	if call.Contract != nil && r.Reason == ledger.InvalidArguments {
		fmt.Fprintf(&text, "The input schema is:\n%s\n", call.Contract.Schema())
		details = details.With("inputSchema", call.Contract.Schema())
	}
	fmt.Fprintf(&text, "%s (rejection %s)", r.Advice, call.ID)
	return errorResult(text.String(), "mcpgate/rejection", details)
}

// result words a denial so that a model neither tries again in vain nor looks for a way round.
func (d *Denial) result(call Call) json.RawMessage {
	advice := "Do not repeat the call or work around this; tell the user."
	if d.RetryAfter > 0 {
		advice = fmt.Sprintf("Wait %s, then call the tool again.", d.RetryAfter)
	}
	text := fmt.Sprintf("Not executed: this call of `%s` was refused, since %s\n%s (rejection %s)", call.Tool, d.Error(), advice, call.ID)
	return errorResult(text, "mcpgate/rejection", d.details(call.ID))
}

// ProtocolError words a denial of a prompt or a resource, whose results cannot say that they failed.
func (d *Denial) ProtocolError(id string) error {
	data := wire.Object{{Key: "mcpgate/rejection", Value: d.details(id).JSON()}}
	return wire.ErrorWithData(wire.CodeInvalidRequest, "refused, since "+d.Error()+" (rejection "+id+")", data)
}

func (d *Denial) details(id string) wire.Object {
	details := rejectionDetails(id, d.Reason, violation("", d.Rule, d.Message))
	if d.RetryAfter > 0 {
		details = details.With("retry_after_ms", strconv.AppendInt(nil, d.RetryAfter.Milliseconds(), 10))
	}
	return details
}

// unanswered says of a call that got no answer whether it is safe to repeat.
func (o Outcome) unanswered(call Call) json.RawMessage {
	advice := "The tool may or may not have run. Check its effects before you call it again."
	if o.NoEffect {
		advice = "The tool did not run, so it is safe to call it again later."
	}
	return failureResult(call.ID, string(o.Kind), fmt.Sprintf("The call to upstream %q failed, %v.\n%s", call.Upstream, o.Err, advice))
}

// BadOutput is the outcome of a call whose result is withheld on account of its output schema.
func BadOutput(id, why string) Outcome {
	because := "withheld, since " + why
	text := "The tool ran, but its result is " + because + ".\nCheck the tool's effects before you call it again."
	return Outcome{Kind: ledger.ToolError, Result: failureResult(id, "bad_output", text), ErrorType: toolError, Withheld: "the result was " + because}
}

func failureResult(id, kind, text string) json.RawMessage {
	details := wire.Object{{Key: "id", Value: wire.String(id)}, {Key: "outcome", Value: wire.String(kind)}}
	return errorResult(text+" (failure "+id+")", "mcpgate/failure", details)
}

func rejectionDetails(id, reason string, violations ...json.RawMessage) wire.Object {
	return wire.Object{{Key: "id", Value: wire.String(id)}, {Key: "reason", Value: wire.String(reason)}, {Key: "violations", Value: wire.Array(violations...)}}
}

// violation keeps the path exact, since programs follow it. The message is for showing.
func violation(path, rule, message string) json.RawMessage {
	return wire.Object{{Key: "path", Value: wire.String(path)}, {Key: "rule", Value: wire.String(rule)}, {Key: "message", Value: wire.String(printable.Line(message))}}.JSON()
}

// errorResult puts details in _meta, not in structuredContent, which clients
// would hold to the tool's output schema.
func errorResult(text, key string, details wire.Object) json.RawMessage {
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":true,"_meta":{%s:%s}}`,
		wire.String(text), wire.String(key), details.JSON())
}

// withRepairs states in a result what was changed in its call. The note goes
// after the upstream's content, whose first block programs often parse.
func withRepairs(result json.RawMessage, repairs []seal.Repair) json.RawMessage {
	if len(repairs) == 0 {
		return result
	}
	fields, err := wire.ParseObject(result)
	if err != nil {
		return result
	}
	var text strings.Builder
	text.WriteString("Note: the arguments did not fit the input schema, and were repaired before the call.\n")
	list := make([]json.RawMessage, len(repairs))
	for i, repair := range repairs {
		fmt.Fprintf(&text, "- %s: %s\n", printable.Line(cmp.Or(repair.Path, "(arguments)")), printable.Line(repair.Message))
		list[i] = violation(repair.Path, repair.Rule, repair.Message)
	}
	text.WriteString("The result above is that of the repaired call. Follow the schema next time.")
	fields = fields.With("_meta", fields.Object("_meta").With("mcpgate/repairs", wire.Array(list...)).JSON())

	// A result that asks for input has no content; the one that follows it will.
	if kind := fields.Text("resultType"); kind != "" && kind != "complete" {
		return fields.JSON()
	}
	content, err := wire.ParseArray(fields.Get("content"))
	if err != nil && !wire.Absent(fields.Get("content")) {
		return fields.JSON() // It is malformed, but not ours to throw away.
	}
	note := wire.Object{{Key: "type", Value: wire.String("text")}, {Key: "text", Value: wire.String(text.String())}}
	return fields.With("content", wire.Array(append(content, note.JSON())...)).JSON()
}
