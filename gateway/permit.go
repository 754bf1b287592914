package gateway

import (
	"time"

	"github.com/mcpgate/mcpgate/policy"
)

// A permit is the policy's leave for one call, or for several that stand or
// fall together. Rules are judged when it is issued. Rates are counted only
// when it is redeemed, so that a check or a replay uses nothing up.
type permit struct {
	view     *policy.View
	targets  []policy.Target
	redeemed bool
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
func (e *entry) shownTo(view *policy.View) bool {
	return view.Foresee(e.target()).Effect != policy.Deny
}

// add extends the permit to one more use, or returns a [*Denial].
func (p *permit) add(target policy.Target, arguments []byte) error {
	if decision := p.view.Decide(target, arguments); decision.Effect != policy.Allow {
		return denialOf(decision)
	}
	p.targets = append(p.targets, target)
	return nil
}

// redeem is the last step before a request is sent. The first of a permit's
// calls redeems it for all. A nil permit means that there is no policy.
func (g *Gateway) redeem(p *permit) error {
	if p == nil || p.redeemed {
		return nil
	}
	if limit, wait := g.meter.Take(time.Now(), p.view, p.targets...); wait > 0 {
		return rateLimited(limit, wait)
	}
	p.redeemed = true
	return nil
}
