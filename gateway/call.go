package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/mcpgate/mcpgate/gateway/internal/audit"
	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/credential"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/gateway/internal/tasks"
	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// This file is the path of a call, and the only way to an upstream's tool.

// callTool admits a call, decides it and dispatches it. Whatever becomes of the call,
// it is recorded. The second result is what the reply needs to say of it.
func (g *Gateway) callTool(ctx context.Context, p *peer.Peer, sent Call) (outcome.Outcome, outcome.Call) {
	inbound := peer.Inbound(p.Request)
	inbound.Meta = sent.Meta
	ctx, record := g.audit.Begin(ctx, p, inbound, sent.Name, sent.Arguments)

	c, call, err := g.admit(ctx, p, sent)
	record.Describe(c, call)
	var decision *authz.Decision
	if err == nil {
		decision, err = decide(ctx, call)
	}
	var o outcome.Outcome
	d := &dispatch{enforcer: g.enforcer, tasks: g.tasks, call: call, record: record, direct: true}
	if err == nil {
		o = d.run(ctx, decision)
	} else {
		o = outcome.Failed(err)
	}
	if !o.Running {
		record.Finish(ctx, o)
	}

	reply := outcome.Call{ID: record.ID(), Tool: call.Name, Repairs: call.Repairs}
	if call.Wrapped {
		reply.Contract = call.Contract
	}
	if call.Entry != nil {
		reply.Upstream = call.Entry.Upstream.Name
	} else if unlisted, ok := errors.AsType[*outcome.UnlistedError](err); ok {
		reply.Upstream = unlisted.Upstream
	}
	return g.tasks.Deliver(ctx, call, d.credential, o, reply)
}

// admit returns the call that is to be decided: the one that was sent, or the one inside it.
func (g *Gateway) admit(ctx context.Context, p *peer.Peer, sent Call) (*catalog.Catalog, *catalog.Call, error) {
	c, call, err := g.admitCall(ctx, p, sent, false)
	if err == nil {
		if name, arguments, ok := g.search.Unwrap(call); ok {
			return g.admitWrapped(ctx, call, Call{Name: name, Arguments: arguments, Meta: sent.Meta})
		}
	}
	return c, call, err
}

// admitCall takes the catalog that the call will keep, finds the tool in the caller's
// view of it, checks the arguments against the tool's contract, and restores them
// to the upstream's shape. With an error it returns as much as it had found.
func (g *Gateway) admitCall(ctx context.Context, p *peer.Peer, sent Call, wrapped bool) (*catalog.Catalog, *catalog.Call, error) {
	meta, badMeta := metaOf(p, sent)
	call := &catalog.Call{Name: sent.Name, Sent: sent.Arguments, Wrapped: wrapped, Meta: meta}
	c, err := g.registry.AwaitTool(ctx, p, sent.Name, func(c *catalog.Catalog) bool { return badMeta != nil || c.CanCheck(sent.Name) })
	if badMeta != nil {
		return c, call, outcome.InvalidRequest(fmt.Errorf("%w: %w", outcome.ErrBadMeta, badMeta))
	}
	if err != nil {
		return c, call, fmt.Errorf("%w: the tool's upstream was still starting: %w", upstreams.ErrNotSent, err)
	}
	if call.View, err = g.viewOf(c, p); err != nil {
		return c, call, outcome.InvalidRequest(err)
	}
	if wrapped || !g.findSearchTool(ctx, call) {
		if err := call.View.CheckListed(sent.Name); err != nil {
			return c, call, err
		}
		if call.Entry, call.Contract, err = call.View.Find(sent.Name); err != nil {
			return c, call, err
		}
	}
	if err := g.relay.AdmitForApp(ctx, call); err != nil {
		return c, call, err
	}
	// Over HTTP, a stateless client repeats some arguments in headers, which must agree.
	if p.Stateless() && p.Request.Header != nil && !wrapped {
		if err := wire.ReadParamHeaders(call.Contract.Schema()).Check(p.Request.Header, sent.Arguments); err != nil {
			return c, &catalog.Call{Name: sent.Name, Meta: meta}, outcome.InvalidRequest(err)
		}
	}
	return c, call, limitMemory(ctx, call.Sent, call.Check)
}

// metaOf reads a call's _meta, unless the endpoint has done so.
func metaOf(p *peer.Peer, sent Call) (wire.Object, error) {
	switch {
	case p.Request != nil && p.Request.Meta != nil:
		return p.Request.Meta, nil
	case wire.Absent(sent.Meta):
		return nil, nil
	}
	return wire.ParseObject(sent.Meta)
}

// decide puts the call to the policy.
func decide(ctx context.Context, call *catalog.Call) (decision *authz.Decision, err error) {
	if call.View.Rules == nil {
		return call.Entry.Handler.Decide(call)
	}
	err = limitMemory(ctx, call.Arguments, func() (err error) {
		decision, err = call.Entry.Handler.Decide(call)
		return err
	})
	return decision, err
}

// limitMemory runs a step that parses the arguments, once there is memory for that.
// A step that comes to no verdict is the gateway's failure.
func limitMemory(ctx context.Context, arguments json.RawMessage, step func() error) error {
	switch err := budget.LimitMemory(ctx, len(arguments), step); {
	case budget.IsInternal(err):
		return outcome.Unchecked(err)
	case err != nil && errors.Is(err, ctx.Err()):
		return fmt.Errorf("%w: the call was waiting for other large calls to be checked: %w", upstreams.ErrNotSent, err)
	default:
		return err
	}
}

// A dispatch is an allowed call on its way to its upstream. It is the
// [catalog.Pipeline] that the tool's handler is given.
type dispatch struct {
	enforcer   *authz.Enforcer
	tasks      *tasks.Manager
	call       *catalog.Call
	record     *audit.Record
	credential *credential.Credential // nil if the upstream's callers share one
	claim      *audit.Claim           // nil without an idempotency key
	direct     bool                   // false for an inner call
}

// run runs the call, unless its caller lacks a credential for the upstream or its
// idempotency key already has an answer. Only then is it counted against rate
// limits, and confirmed if a rule asks for that.
func (d *dispatch) run(ctx context.Context, decision *authz.Decision) (o outcome.Outcome) {
	p := d.call.View.Peer
	own, question, err := d.call.Entry.Upstream.Backend.Credentials().ForCall(ctx, p)
	if question != nil || err != nil {
		return outcome.Of(question, err)
	}
	d.credential = own
	var answered *outcome.Outcome
	if d.claim, answered = d.record.Claim(ctx, own); answered != nil {
		return *answered
	}
	if question, err := d.enforcer.EnforceCall(ctx, p, decision); question != nil || err != nil {
		o = outcome.Of(question, err)
	} else {
		o = d.call.Entry.Handler.Run(ctx, d.call, d)
		d.enforcer.CarryOver(ctx, p, decision, o)
	}
	d.claim.Settle(o)
	return o
}

// Forward sends the call once, and checks the result against its output schema.
func (d *dispatch) Forward(ctx context.Context) outcome.Outcome {
	call, tool := d.call, d.call.Entry.Tool.Name
	request := backend.Request{
		Peer: call.View.Peer, Method: wire.MethodCallTool, Tool: tool, Meta: call.Meta,
		Credential: d.credential, Direct: d.direct, Stored: d.claim != nil, BeforeSend: d.beforeSend,
		// The params are built afresh. A member that was merely passed along, such
		// as "Arguments", could be read in place of the ones that were checked.
		Params: wire.Object{{Key: "name", Value: wire.String(tool)}, {Key: "arguments", Value: call.Arguments}},
	}
	if call.Entry.Tasks != catalog.TasksForbidden {
		return d.tasks.Forward(ctx, call, d.record, request)
	}
	o, took := call.Entry.Upstream.Send(ctx, request)
	d.record.AddUpstreamTime(took)
	return call.CheckOutput(d.record.ID(), o)
}

// beforeSend runs when the call has waited its turn at the server. The tool must
// still be the approved one, and the key is then taken for good.
func (d *dispatch) beforeSend(tools map[string]json.RawMessage) error {
	if err := d.call.CheckPin(tools); err != nil {
		return err
	}
	return d.claim.Commit()
}

// Enforce counts and confirms what a decision allows.
func (d *dispatch) Enforce(ctx context.Context, decision *authz.Decision) error {
	return d.enforcer.Enforce(ctx, d.call.View.Peer, decision)
}

// Inner forwards a call that a tool of the gateway's own makes, unless it was denied.
func (d *dispatch) Inner(ctx context.Context, call catalog.InnerCall) (o outcome.Outcome) {
	inner := &dispatch{enforcer: d.enforcer, tasks: d.tasks, call: &call.Call, credential: d.credential}
	ctx, inner.record = d.record.BeginInner(ctx, inner.call)
	if call.CommitsKey {
		inner.claim = d.claim
	}
	err := call.Denial
	if err == nil {
		err = inner.Enforce(ctx, call.Decision)
	}
	if err == nil {
		inner.record.Start()
		o = inner.Forward(ctx)
	} else {
		o = outcome.Failed(err)
	}
	inner.record.Finish(ctx, o)
	return o
}
