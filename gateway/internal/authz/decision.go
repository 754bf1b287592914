// Package authz applies the policy to a request, in two steps. A [Decision]
// evaluates the rules and changes nothing. An [Enforcer] then counts the request
// against rate limits and has a person confirm it, just before it is sent. So an
// offline check or a replayed call uses nothing up and troubles nobody.
package authz

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/policy"
)

// ReasonDenied is the reason of a denial by a rule.
const ReasonDenied = "denied"

// A Request is one use of a tool, a prompt or a resource.
type Request struct {
	Target    policy.Target
	Arguments json.RawMessage
	// Fixed are the arguments that the operator set. They may be secrets.
	Fixed map[string]json.RawMessage

	verdict policy.Decision
}

// A Decision allows one request, or several that stand or fall together. It is
// nil if there is no policy, and its methods then allow everything.
type Decision struct {
	view     *policy.View
	requests []Request
	enforced bool
}

// NewDecision returns a decision that has no request yet.
func NewDecision(view *policy.View) *Decision {
	if view == nil {
		return nil
	}
	return &Decision{view: view}
}

// Decide evaluates one request. Its error is an [*outcome.Denial].
func Decide(view *policy.View, r Request) (*Decision, error) {
	d := NewDecision(view)
	return d, d.Add(r)
}

// Add extends the decision to one more request, or returns an [*outcome.Denial].
func (d *Decision) Add(r Request) error {
	if d == nil {
		return nil
	}
	r.verdict = d.view.Decide(r.Target, r.Arguments)
	if r.verdict.Effect == policy.Deny {
		if r.verdict.Err != nil && len(r.Fixed) > 0 {
			r.verdict.Err = errors.New("the error is withheld, since it could quote a fixed argument")
		}
		return DenialOf(r.verdict)
	}
	d.requests = append(d.requests, r)
	return nil
}

// Verdict returns what the rules said of the first request.
func (d *Decision) Verdict() policy.Decision {
	if d == nil || len(d.requests) == 0 {
		return policy.Decision{}
	}
	return d.requests[0].verdict
}

// Unconfirmed reports whether a person has yet to confirm the decision. If they
// have confirmed an earlier one for the very same requests, it counts as enforced.
func (d *Decision) Unconfirmed(earlier []*Decision) bool {
	if d == nil || d.toConfirm() == nil {
		return false
	}
	same := func(a, b Request) bool { return a.Target == b.Target && bytes.Equal(a.Arguments, b.Arguments) }
	d.enforced = slices.ContainsFunc(earlier, func(e *Decision) bool { return slices.EqualFunc(e.requests, d.requests, same) })
	return !d.enforced
}

// Visible reports whether the caller could ever use the target.
func Visible(view *policy.View, target policy.Target) bool {
	return view.Foresee(target).Effect != policy.Deny
}

// DenialOf words a verdict that denies.
func DenialOf(verdict policy.Decision) *outcome.Denial {
	message := fmt.Sprintf("the policy's rule %q denies it", verdict.Rule)
	switch {
	case verdict.Err != nil:
		message = fmt.Sprintf("the policy's rule %q denies what it cannot judge (%.200s)", verdict.Rule, verdict.Err)
	case verdict.Rule == policy.DefaultRule:
		message = "no rule of the policy allows it"
	}
	if verdict.Message != "" {
		message += ": " + strings.Join(strings.Fields(verdict.Message), " ") // A denial is one line.
	}
	return &outcome.Denial{Reason: ReasonDenied, Rule: verdict.Rule, Message: message}
}
