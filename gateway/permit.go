package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/mcpgate/mcpgate/policy"
)

// A permit is the policy's leave for one request, or for several that stand or
// fall together. Rules are judged when it is issued. Rates are counted and the
// person is asked only when it is redeemed, so that a check or a replay uses
// nothing up and troubles nobody.
type permit struct {
	view     *policy.View
	uses     []use
	redeemed bool
}

// A use is one request under a permit.
type use struct {
	target    policy.Target
	arguments json.RawMessage
	fixed     map[string]json.RawMessage // the arguments that are the operator's, not the caller's
	decision  policy.Decision
}

// viewOf returns nil, which allows everything, if there is no policy.
func (s settings) viewOf(caller Caller) *policy.View {
	return s.policy.For(policy.Caller{Name: caller.Name, Groups: caller.Groups, Claims: caller.Claims})
}

func (e *entry) target() policy.Target {
	if e.desk != nil { // A shape is for whoever may write.
		e = e.desk.tools[e.desk.Write.Name]
	}
	return policy.Target{Kind: policy.Tool, Upstream: e.upstream.name, Name: e.tool.name, ReadOnly: e.tool.readOnly}
}

// shownTo reports whether the caller could ever use the tool.
func (e *entry) shownTo(view *policy.View) bool { return shows(view, e.target()) }

func shows(view *policy.View, target policy.Target) bool {
	return view.Foresee(target).Effect != policy.Deny
}

func (call *admitted) use() use {
	u := use{target: call.entry.target(), arguments: call.arguments}
	if overrides := call.entry.tool.override.Schema; overrides != nil {
		u.fixed = overrides.Fix
	}
	return u
}

// foreseen returns the decision that an offline check reports for a decided call.
func (call *admitted) foreseen() (policy.Decision, error) {
	if call.permit != nil {
		return call.permit.uses[0].decision, nil
	}
	return call.edit.foresee()
}

// add extends the permit to one more use, or returns a [*Denial].
func (p *permit) add(u use) error {
	if u.decision = p.view.Decide(u.target, u.arguments); u.decision.Effect == policy.Deny {
		if u.decision.Err != nil && len(u.fixed) > 0 {
			u.decision.Err = errors.New("the error is withheld, since it could quote a fixed argument")
		}
		return denialOf(u.decision)
	}
	p.uses = append(p.uses, u)
	return nil
}

// redeem is the last step before a request is sent. The first of a permit's
// requests redeems it for all. A nil permit means that there is no policy.
//
// inRounds says that the request is a stateless client's own, which can be
// answered with a question. The request is then not to be sent, but comes again.
func (g *Gateway) redeem(ctx context.Context, p *permit, inRounds bool) (interim json.RawMessage, err error) {
	if p == nil || p.redeemed {
		return nil, nil
	}
	if inRounds {
		if p.redeemed, err = g.resume(ctx, p); p.redeemed || err != nil {
			return nil, err
		}
	}
	q, err := p.question(ctx)
	if err != nil {
		return nil, err
	}
	targets := make([]policy.Target, len(p.uses))
	for i, u := range p.uses {
		targets[i] = u.target
	}
	// Before the question, so that a limit also bounds how often a person is asked.
	if limit, wait := g.meter.Take(time.Now(), p.view, targets...); wait > 0 {
		return nil, rateLimited(limit, wait)
	}
	if q != nil && inRounds {
		if interim = g.adjourn(ctx, p, q); interim != nil {
			return interim, nil
		}
	}
	if q != nil {
		err = p.ask(ctx, q)
	}
	p.redeemed = err == nil
	return nil, err
}
