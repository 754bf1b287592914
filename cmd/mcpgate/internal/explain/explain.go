// Package explain says what became of a recorded call, and why. The terminal,
// the console and JSON output all show the same explanation.
package explain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/suggestion"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// An explanation shows at most this many retries and inner calls.
const (
	maxLater = 20
	maxInner = 100
)

// A Call is a record as it is shown.
type Call struct {
	ID         string         `json:"id"`
	Time       time.Time      `json:"time"`
	Outcome    ledger.Outcome `json:"outcome"`
	Config     string         `json:"config"`
	Caller     string         `json:"caller"`
	Client     string         `json:"client"`
	Model      string         `json:"model"`
	Upstream   string         `json:"upstream"`
	Tool       string         `json:"tool"`
	Profile    string         `json:"profile"`
	Contract   string         `json:"contract_digest"`
	Digest     string         `json:"arguments_digest"`
	Ms         float64        `json:"duration_ms"`
	UpstreamMs float64        `json:"upstream_duration_ms"`
	TraceID    string         `json:"trace_id"`
	Parent     string         `json:"parent_id,omitempty"`
	ledger.Detail
}

// Calls returns records as they are shown.
func Calls(records ...ledger.Record) []Call {
	calls := make([]Call, len(records))
	for i, r := range records {
		calls[i] = Call{
			ID: r.ID, Time: r.Time, Outcome: r.Outcome, Config: r.Config, Caller: r.Caller,
			Client: cmp.Or(r.Client, ledger.Unnamed), Model: cmp.Or(r.Model, ledger.Unnamed),
			Upstream: r.Upstream, Tool: r.Tool, Profile: r.Profile, Contract: r.Contract, Digest: r.Digest,
			Ms: float64(r.Duration.Microseconds()) / 1000, UpstreamMs: float64(r.UpstreamDuration.Microseconds()) / 1000,
			TraceID: r.TraceID, Parent: r.Parent, Detail: r.Detail,
		}
	}
	return calls
}

// Took gives the call's duration to two or three digits.
func (c Call) Took() string { return formatMs(c.Ms) }

func formatMs(ms float64) string {
	return formatDuration(time.Duration(ms * float64(time.Millisecond)))
}

func formatDuration(d time.Duration) string {
	switch {
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.1fms", d.Seconds()*1000)
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// Summary says in a few words what went wrong, if anything did.
func (c Call) Summary() string {
	faults := slices.Concat(c.Violations, c.Repairs)
	switch {
	case len(faults) > 0:
		summary := faults[0].Rule
		if faults[0].Path != "" {
			summary += " at " + faults[0].Path
		}
		if more := len(faults) - 1 + c.Omitted; more > 0 {
			summary += fmt.Sprintf(", and %d more", more)
		}
		return summary
	case c.Outcome == ledger.Replayed:
		return "from " + c.FirstID
	}
	first, _, _ := strings.Cut(c.Error, "\n")
	return shorten(first, 80)
}

// Headline says what became of the call.
func (c Call) Headline() string {
	switch c.Outcome {
	case ledger.Rejected:
		if c.Reason == ledger.InvalidArguments {
			return "The arguments did not fit the contract, so nothing was sent."
		}
		return "The gateway turned it away (" + c.Reason + "), so nothing was sent."
	case ledger.Denied:
		return "The policy refused it, so nothing was sent."
	case ledger.Repaired:
		return "The arguments were repaired, and the upstream answered."
	case ledger.Replayed:
		return "Its idempotency key had an answer, so it was not sent again."
	case ledger.InputRequired:
		return "The upstream asked for more input."
	case ledger.ToolError:
		return "It was sent, and the tool reported an error."
	case ledger.UpstreamError:
		return "It was sent, and the upstream failed."
	case ledger.NotSent:
		return "It did not reach the upstream, so it is safe to repeat."
	case ledger.Unknown:
		return "No answer came, so the tool may or may not have run."
	}
	return "It was sent, and the upstream answered."
}

// An Explanation is a call with its contract, its retries and its inner calls.
type Explanation struct {
	Call
	// Schema is the contract that the call was held to, if the call was at fault.
	Schema json.RawMessage `json:"contract,omitempty"`
	// Opening is set if the tool lists no arguments, and was sent some.
	Opening *suggestion.Change `json:"opening_override,omitempty"`
	// Recovered is set if the call was refused, and the caller called that tool
	// again. It is true if one of the calls in Later got through.
	Recovered *bool  `json:"recovered"`
	Later     []Call `json:"later_calls"`
	Inner     []Call `json:"inner_calls,omitempty"`

	// tries counts the later calls. Of many, Later has the first few and the one that got through.
	tries int
}

// Find looks a call up by its id or its trace id, and explains it. An empty
// reference means the latest rejection.
func Find(ctx context.Context, l *ledger.Ledger, reference string) (*Explanation, error) {
	r, err := l.Calls.Find(ctx, reference)
	if err != nil {
		return nil, err
	}
	e := &Explanation{Call: Calls(r)[0], Later: []Call{}}
	if r.Refused() || len(r.Repairs) > 0 {
		if e.Schema, err = l.Calls.Contract(ctx, r.Contract); err != nil {
			return nil, err
		}
	}
	if r.Refused() {
		later, err := l.Calls.Later(ctx, r, maxLater)
		if err != nil {
			return nil, err
		}
		recovery, refused, err := l.Calls.Recovery(ctx, r)
		if err != nil {
			return nil, err
		}
		e.tries = refused
		if recovery != nil {
			e.tries, later = refused+1, append(later[:min(len(later), refused, maxLater-1)], *recovery)
		}
		e.Later = Calls(later...)
		if len(later) > 0 {
			e.Recovered = new(recovery != nil)
		}
	}
	if e.Opening, err = suggestion.Opening(ctx, l, r); err != nil {
		return nil, err
	}
	inner, err := l.Calls.List(ctx, ledger.Filter{Parent: r.ID}, maxInner)
	slices.Reverse(inner)
	e.Inner = Calls(inner...)
	return e, err
}

// LatestRejection returns the id of the latest rejected or denied call under one
// configuration, or "".
func LatestRejection(ctx context.Context, l *ledger.Ledger, scope string) (id string, _ error) {
	found := errors.New("found") // It ends the scan.
	refused := ledger.Filter{Outcomes: []ledger.Outcome{ledger.Rejected, ledger.Denied}}
	err := l.Calls.Scan(ctx, scope, refused, func(call *ledger.Scanned) error {
		id = call.ID()
		return found
	})
	if id != "" {
		return id, nil
	}
	return "", err
}

// Recovery says what the caller did next, or "" if there was nothing to recover from.
func (e *Explanation) Recovery() string {
	if e.Outcome != ledger.Rejected && e.Outcome != ledger.Denied {
		return ""
	}
	if len(e.Later) == 0 {
		return "The caller has not called this tool since."
	}
	last := e.Later[len(e.Later)-1]
	switch after := formatDuration(last.Time.Sub(e.Time)); {
	case !*e.Recovered && e.tries == 1:
		return "The caller did not recover: its next call to this tool was refused too."
	case !*e.Recovered:
		return fmt.Sprintf("The caller did not recover: its next %d calls to this tool were refused too.", e.tries)
	case len(last.Repairs) > 0:
		return fmt.Sprintf("The caller got through %s later, but only with repairs.", after)
	case e.tries == 1:
		return fmt.Sprintf("The caller recovered with its next call, %s later.", after)
	default:
		return fmt.Sprintf("The caller recovered after %d more tries, %s later.", e.tries, after)
	}
}

// A Fault is a violation or a repair, with the number that marks it.
type Fault struct {
	ledger.Violation
	Number int
	Repair bool
}

// Faults returns the violations, then the repairs.
func (e *Explanation) Faults() []Fault {
	var faults []Fault
	for i, v := range slices.Concat(e.Violations, e.Repairs) {
		faults = append(faults, Fault{v, i + 1, i >= len(e.Violations)})
	}
	return faults
}

// Source says where a fault's rule came from.
func (f Fault) Source() string {
	switch {
	case f.Repair:
		return "repaired by the gateway"
	case f.Origin == "upstream":
		return "a rule of the upstream's schema"
	case f.Origin == "sealing":
		return "a rule from sealing"
	}
	return "a rule of the " + f.Origin
}

func shorten(text string, runes int) string {
	if short := fmt.Sprintf("%.*s", runes, text); short != text {
		return short + "…"
	}
	return text
}
