package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"cel.dev/cel-go/common/types/ref"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A Decision is a policy's answer to one request.
type Decision struct {
	Effect Effect
	// Rule names the rule that decided. It is empty if there is no policy.
	Rule    string
	Message string
	// Err is why the rule could not be evaluated; the effect is then Deny. Its
	// text may quote an argument.
	Err error
}

// A View is the part of a policy that concerns one caller. A nil *View allows
// everything.
type View struct {
	caller Caller
	claims jsontree.Value
	err    error // of reading the claims
	rules  []*rule
	limits []*Limit
}

// For returns the caller's view of the policy.
func (p *Policy) For(caller Caller) *View {
	if p == nil {
		return nil
	}
	v := &View{caller: caller}
	if v.claims, v.err = parseObject(caller.Claims); v.err != nil {
		v.err = fmt.Errorf("cannot read the caller's claims: %w", v.err)
		return v
	}
	for i := range p.rules {
		if p.rules[i].matchesCaller(caller, v.claims) {
			v.rules = append(v.rules, &p.rules[i])
		}
	}
	for i := range p.limits {
		if p.limits[i].matchesCaller(caller, v.claims) {
			v.limits = append(v.limits, &p.limits[i])
		}
	}
	return v
}

// Decide evaluates a use of target with the given arguments, which must be the
// very ones that its upstream would get. It changes nothing, so it also answers
// "would this be allowed?".
func (v *View) Decide(target Target, arguments json.RawMessage) Decision {
	if v == nil {
		return Decision{Effect: Allow}
	}
	args := sync.OnceValue(func() ref.Val { return argumentsValue(arguments) })
	return v.strictest(target, func(target Target) Decision {
		for _, r := range v.rules {
			if r.covers(target) != coversAll {
				continue
			}
			if decision, decided := v.apply(r, target, args); decided {
				return decision
			}
		}
		return Decision{Effect: Deny, Rule: DefaultRule}
	})
}

// Foresee evaluates target before any arguments are known. Deny means that the
// caller can never use it, and so should not see it listed.
func (v *View) Foresee(target Target) Decision {
	if v == nil {
		return Decision{Effect: Allow}
	}
	return v.strictest(target, func(target Target) Decision {
		for _, r := range v.rules {
			switch coverage := r.covers(target); {
			case coverage == coversNone:
			case coverage == coversSome || r.condition.needsRequest(target):
				if r.Effect != Deny {
					return r.decision()
				}
			default:
				if decision, decided := v.apply(r, target, func() ref.Val { return argumentsValue(nil) }); decided {
					return decision
				}
			}
		}
		return Decision{Effect: Deny, Rule: DefaultRule}
	})
}

// strictest decides on each variant of target, and returns the strictest decision.
func (v *View) strictest(target Target, decide func(Target) Decision) Decision {
	if v.err != nil {
		return Decision{Effect: Deny, Rule: DefaultRule, Err: v.err}
	}
	if target.ambiguous() {
		return Decision{Effect: Deny, Rule: DefaultRule, Err: errors.New(`the URI has ".." together with an escaped, doubled or backward slash`)}
	}
	var strictest Decision
	for _, variant := range target.variants() {
		switch decision := decide(variant); {
		case decision.Effect == Deny:
			return decision
		case strictest.Effect == "" || decision.Effect == Ask:
			strictest = decision
		}
	}
	return strictest
}

// apply returns the decision of a rule that covers target, unless the rule's
// condition is false.
func (v *View) apply(r *rule, target Target, args func() ref.Val) (Decision, bool) {
	if r.condition == nil {
		return r.decision(), true
	}
	holds, err := r.condition.holds(&activation{view: v, target: target, args: args})
	if err != nil {
		return Decision{Effect: Deny, Rule: r.Name, Message: r.Message, Err: err}, true
	}
	return r.decision(), holds
}

func (r *rule) decision() Decision {
	return Decision{Effect: r.Effect, Rule: r.Name, Message: r.Message}
}
