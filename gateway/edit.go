package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/internal/shapes"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// An edit is a call to a shape. It is never sent itself: it makes inner calls
// to its upstream's tools, each of which is decided, forwarded and recorded.
type edit struct {
	shapes.Request
	desk   *desk
	server shapes.Server // as far as the caller may use it
	caller Caller
	view   *policy.View
	// confirmed are the permits that a person has agreed to.
	confirmed []*permit
}

// admitEdit reads the arguments of a call to a shape. For any other it returns nil.
func admitEdit(call admitted, caller Caller, view *policy.View) (*edit, error) {
	d := call.entry.desk
	if d == nil {
		return nil, nil
	}
	request, err := call.entry.shape.Parse(call.arguments)
	if err != nil {
		return nil, asRejection(err)
	}
	server := d.server(func(tool string) bool { return d.tools[tool] != nil && d.mayUse(tool, view) })
	return &edit{Request: request, desk: d, server: server, caller: caller, view: view}, nil
}

// perform forwards a call, or makes the edit that it stands for. Whatever
// changes files takes its turn, so that no edit writes back a stale text.
func (g *Gateway) perform(ctx context.Context, call admitted) (json.RawMessage, error) {
	if call.edit != nil && !call.edit.ReadOnly() || call.edit == nil && call.entry.upstream.editor.changesFiles(call.entry.tool.name) {
		select {
		case g.editing <- struct{}{}:
			defer func() { <-g.editing }()
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: another edit was still being made: %w", upstreams.ErrNotSent, context.Cause(ctx))
		}
	}
	if call.edit == nil {
		return g.forward(ctx, call)
	}
	return g.makeEdit(ctx, call)
}

// makeEdit returns an error only if nothing was written.
func (g *Gateway) makeEdit(ctx context.Context, outer admitted) (json.RawMessage, error) {
	e := outer.edit
	plan, err := e.server.Plan(ctx, e.Request, func(ctx context.Context, call shapes.Call) (json.RawMessage, error) {
		inner, err := e.inner(call)
		if err != nil {
			return nil, err
		}
		err = needing(call, g.decide(e.caller, &inner))
		if err := e.checkConfirmed(inner.permit); err != nil {
			return nil, err
		}
		result, err := g.sendInner(ctx, outer, inner, err)
		// A look that is only a help, as at a new file's folder, may be denied without ending the edit.
		if denial, ok := errors.AsType[*Denial](err); ok && denial.Reason == reasonDenied && call.Tool != e.server.Read.Name {
			return nil, &shapes.ToolError{Message: denial.Message}
		}
		return result, err
	})
	if errors.Is(err, shapes.ErrUnanswered) {
		return nil, fmt.Errorf("%w: a file could not be read first (%s)", upstreams.ErrNotSent, err.Error())
	}
	if err != nil {
		return nil, asRejection(err)
	}
	writes, err := g.decideWrites(e, plan)
	if err == nil && len(writes) > 0 {
		writes[0].claim = outer.claim // None is sent unless the first has been.
		err = e.checkConfirmed(writes[0].permit)
	}
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%w: %w", upstreams.ErrNotSent, context.Cause(ctx))
	}
	writing, stop := outlast(ctx, writeGrace)
	defer stop()
	outcome := plan.Apply(writing, func(ctx context.Context, step int) (json.RawMessage, error) {
		return g.sendInner(ctx, outer, *writes[step], nil)
	})
	if _, denied := errors.AsType[*Denial](outcome.Err); outcome.Done == 0 && (denied || errors.Is(outcome.Err, upstreams.ErrNotSent)) {
		return nil, outcome.Err
	}
	return outcome.Result(), nil
}

// writeGrace is how long an edit that has begun to write goes on once its caller
// has left. To stop would leave half a patch with nobody to tell, and give the
// next edit its turn while a write, which servers do not take back, is under way.
const writeGrace = 10 * time.Second

// outlast returns a context that ends a while after ctx does.
func outlast(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() {
		time.AfterFunc(grace, func() { cancel(context.Cause(ctx)) })
	})
	return later, func() {
		unwatch()
		cancel(nil)
	}
}

// decideWrites returns the steps of a plan under one permit, so that all are allowed or none.
func (g *Gateway) decideWrites(e *edit, plan *shapes.Plan) ([]*admitted, error) {
	var calls []shapes.Call
	for _, step := range plan.Steps {
		calls = append(calls, step.Call)
	}
	// An implied write that is plainly allowed stays out, so that it uses up no rate limit.
	for _, call := range plan.Implied {
		if decision, err := e.judge(call); err != nil || decision.Effect != policy.Allow {
			calls = append(calls, call)
		}
	}
	writes := make([]*admitted, len(calls))
	for i, call := range calls {
		inner, err := e.inner(call)
		if err != nil {
			return nil, err
		}
		writes[i] = &inner
	}
	err := g.decide(e.caller, writes...)
	if i := slices.IndexFunc(writes, func(write *admitted) bool { return write.permit == nil }); i >= 0 {
		err = needing(calls[i], err)
	}
	return writes, err
}

// judge puts a call to the policy's rules, and does nothing else.
func (e *edit) judge(call shapes.Call) (policy.Decision, error) {
	inner, err := e.inner(call)
	if err != nil {
		return policy.Decision{}, err
	}
	return e.view.Decide(inner.entry.target(), inner.arguments), nil
}

// foresee judges an edit by its paths alone, for a check that may read no file.
func (e *edit) foresee() (strictest policy.Decision, _ error) {
	if e == nil {
		return strictest, nil
	}
	for _, call := range e.server.Foresee(e.Request) {
		decision, err := e.judge(call)
		if err != nil {
			return decision, err
		}
		if decision.Effect == policy.Deny {
			return decision, needing(call, denialOf(decision))
		}
		if strictest.Effect != policy.Ask {
			strictest = decision
		}
	}
	return strictest, nil
}

// inner admits a call of the gateway's own making. It has no _meta, so the
// outer call alone holds an idempotency key.
func (e *edit) inner(call shapes.Call) (admitted, error) {
	entry := e.desk.tools[call.Tool]
	if entry == nil {
		return admitted{}, asRejection(shapes.Unsupported("the server's tool %s is not served", call.Tool))
	}
	if entry.tool.withheld {
		return admitted{}, unapproved(entry)
	}
	arguments, err := e.desk.restore(entry.tool, call.Arguments)
	if err != nil {
		return admitted{}, asRejection(shapes.Unsupported("the server's tool %s does not take the call for %.300s: %v", call.Tool, call.Path, err))
	}
	return admitted{entry: entry, arguments: arguments}, nil
}

// sendInner forwards an inner call unless it was denied, and gives it a record
// that is linked to the outer one's.
func (g *Gateway) sendInner(ctx context.Context, outer, inner admitted, denied error) (json.RawMessage, error) {
	ctx, inner.attempt = g.begin(ctx, outer.edit.caller, Call{Name: inner.entry.name, Arguments: inner.arguments})
	inner.attempt.record.Parent = outer.attempt.record.ID
	inner.contract, inner.row, inner.model = inner.entry.tool.contract(exactly()), outer.row, outer.model
	var result json.RawMessage
	err := denied
	if err == nil {
		_, err = g.redeem(ctx, inner.permit, false)
	}
	if err == nil {
		g.depart(inner, false)
		result, err = g.forward(ctx, inner)
	}
	g.record(ctx, inner, result, err)
	outer.attempt.record.UpstreamDuration += inner.attempt.record.UpstreamDuration

	_, isDenial := errors.AsType[*Denial](err)
	switch refusal, answered := errors.AsType[*upstreams.RPCError](err); {
	case answered && refusal.Code != wire.CodeMethodNotFound:
		return nil, &shapes.ToolError{Message: refusal.Message}
	case err == nil, isDenial, errors.Is(err, upstreams.ErrNotSent):
		return result, err
	}
	return nil, fmt.Errorf("%w: %w", shapes.ErrUnanswered, err)
}

// needing says which of an edit's calls a denial is about.
func needing(call shapes.Call, err error) error {
	if denial, ok := errors.AsType[*Denial](err); ok {
		denial.Message = fmt.Sprintf("it needs %s for %.300s, and %s", call.Tool, call.Path, denial.Message)
	}
	return err
}

func asRejection(err error) error {
	if r, ok := errors.AsType[*shapes.Refusal](err); ok {
		return &seal.Rejection{Violations: []seal.Violation{{Path: r.Pointer, Rule: r.Rule, Message: r.Message}}}
	}
	return err
}
