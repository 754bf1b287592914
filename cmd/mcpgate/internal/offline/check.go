package offline

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/modelrows"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/provider"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// These are the values of [Verdict.Verdict].
const (
	verdictOK          = "ok"
	verdictRepaired    = "repaired"
	verdictAsk         = "ask"
	verdictRejected    = "rejected"
	verdictUnknownTool = "unknown_tool"
	verdictDenied      = "denied"
	verdictSkipped     = "skipped"
	verdictBadLine     = "bad_line"
)

// A Verdict is the result of checking one call, or a line that could not be read.
type Verdict struct {
	Line       int              `json:"line"`
	Name       string           `json:"name,omitzero"`
	Verdict    string           `json:"verdict"`
	Profile    seal.Profile     `json:"profile,omitzero"`   // of a call from the ledger
	Rule       string           `json:"rule,omitzero"`      // the policy's
	Arguments  jsontext.Value   `json:"arguments,omitzero"` // as they would be forwarded, but for secrets
	Repairs    []seal.Repair    `json:"repairs,omitempty"`
	Violations []seal.Violation `json:"violations,omitempty"`
	Message    string           `json:"message,omitzero"`
}

// A CheckReport counts verdicts.
type CheckReport struct {
	Profile    seal.Profile  `json:"profile"`
	OnMismatch seal.Mismatch `json:"on_mismatch"`
	Verdicts   []Verdict     `json:"verdicts"`
	Calls      int           `json:"calls"`
	Repaired   int           `json:"repaired"`
	Denied     int           `json:"denied"`
	Failures   int           `json:"format_failures"`
	Rate       float64       `json:"format_failure_rate"`
	BadLines   int           `json:"bad_lines"`
	Skipped    int           `json:"skipped,omitzero"`

	// OtherProfiles is set if a call from the ledger was checked under another than Profile.
	OtherProfiles bool `json:"-"`

	// Failed is set if a call would not be sent, or a line could not be read.
	Failed bool `json:"-"`
}

// CheckLine checks the calls on one line of a recording; unreadable is the error of
// reading that line, if any. It fails only if no further line could be checked either.
func (v *View) CheckLine(ctx context.Context, line []byte, unreadable error) ([]Verdict, error) {
	var calls []provider.Call
	if unreadable == nil && len(line) > 0 {
		calls, unreadable = provider.Calls(line)
	}
	var verdicts []Verdict
	for _, call := range calls {
		verdict, err := v.check(ctx, call)
		if err != nil {
			return nil, err
		}
		verdicts = append(verdicts, verdict.redacted(v.redact))
	}
	if unreadable != nil {
		verdicts = append(verdicts, Verdict{Verdict: verdictBadLine, Message: unreadable.Error()})
	}
	return verdicts, context.Cause(ctx)
}

func (v *View) check(ctx context.Context, call provider.Call) (Verdict, error) {
	caller := v.Caller
	if call.Recorded != nil {
		if call.Arguments == nil {
			return Verdict{Name: call.Name, Verdict: verdictSkipped}, nil
		}
		caller = v.callerOf(call.Recorded)
		call.Name = cmp.Or(v.listedAs[[2]string{call.Recorded.Upstream, call.Name}], call.Name)
	}
	checked, err := v.CheckCall(ctx, caller, gateway.Call{Name: call.Name, Arguments: call.Arguments})
	out := Verdict{Name: call.Name, Verdict: verdictOK, Rule: checked.Rule, Arguments: jsontext.Value(checked.Arguments), Repairs: checked.Repairs}
	if call.Recorded != nil {
		row, _ := v.Models().Resolve(caller) // CheckCall has its error.
		out.Profile = row.Profile
		if err != nil && bytes.Contains(call.Arguments, []byte(redact.Placeholder)) {
			out.Message = "a value was redacted in the ledger, which may be the cause"
		}
	}
	rejection, rejected := errors.AsType[*seal.Rejection](err)
	denial, denied := errors.AsType[*gateway.Denial](err)
	switch {
	case denied:
		out.Verdict, out.Rule, out.Message = verdictDenied, denial.Rule, denial.Message
	case rejected && rejection.Violations[0].Rule == "unapproved":
		out.Verdict, out.Message = verdictDenied, "the tool has changed since it was approved; see `mcpgate diff`"
	case rejected:
		out.Verdict, out.Violations = verdictRejected, rejection.Violations
		if rejection.Omitted > 0 {
			out.Message = fmt.Sprintf("and %d more", rejection.Omitted)
		}
	case errors.Is(err, gateway.ErrUnknownTool), errors.Is(err, upstreams.ErrNotSent) && ctx.Err() == nil:
		out.Verdict, out.Message = verdictUnknownTool, err.Error()
	case err != nil:
		return out, err
	case checked.Ask:
		out.Verdict = verdictAsk
	case len(checked.Repairs) > 0:
		out.Verdict = verdictRepaired
	}
	return out, nil
}

// callerOf returns the caller of a call from the ledger, in all that no flag has named.
// It keeps the profile that the call was written for, unless the configuration picks one.
func (v *View) callerOf(recorded *provider.Recorded) gateway.Caller {
	caller := v.Caller
	caller.Model, caller.Client = cmp.Or(caller.Model, recorded.Model), cmp.Or(caller.Client, recorded.Client)
	rows, err := v.Models().Matching(caller)
	if err != nil || v.Caller.Model != "" || v.Caller.Client != "" {
		return caller
	}
	origin := modelrows.WithKey(rows, "profile")[0].Origin
	if (origin == "default" || origin == "built-in") && slices.Contains(seal.Profiles(), recorded.Profile) {
		caller.Profile = recorded.Profile
	}
	return caller
}

// Count adds a verdict to the totals.
func (r *CheckReport) Count(v Verdict) {
	if v.Verdict == verdictSkipped {
		r.Skipped++
		return
	}
	r.OtherProfiles = r.OtherProfiles || v.Profile != "" && v.Profile != r.Profile
	r.Failed = r.Failed || v.Verdict != verdictOK && v.Verdict != verdictRepaired && v.Verdict != verdictAsk
	switch v.Verdict {
	case verdictBadLine:
		r.BadLines++
		return
	case verdictRepaired, verdictAsk:
		r.Repaired += min(len(v.Repairs), 1)
	case verdictDenied:
		r.Denied++
	case verdictRejected, verdictUnknownTool:
		r.Failures++
	}
	r.Calls++
	r.Rate = float64(r.Failures) / float64(r.Calls)
}
