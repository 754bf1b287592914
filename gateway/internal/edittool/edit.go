package edittool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/shapes"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/upstreams"
)

// writeGrace is how long an edit that has begun to write goes on once its caller
// has left. To stop would leave half a patch with nobody to tell, and let the next
// edit start while a write, which servers do not take back, is under way.
const writeGrace = 10 * time.Second

// An edit is one call to an edit tool.
type edit struct {
	shapes.Request
	target   *target
	server   shapes.Server // as far as the caller may use it
	view     *catalog.View
	pipeline catalog.Pipeline
	// confirmed are the decisions that a person has agreed to.
	confirmed []*authz.Decision
}

// apply reads the files, decides all writes together, and makes them. It returns
// an error only if nothing was written.
func (e *edit) apply(ctx context.Context) (json.RawMessage, error) {
	plan, err := e.server.Plan(ctx, e.Request, e.read)
	if errors.Is(err, shapes.ErrUnanswered) {
		return nil, fmt.Errorf("%w: a file could not be read first (%s)", upstreams.ErrNotSent, err.Error())
	}
	if err != nil {
		return nil, asRejection(err)
	}
	writes, err := e.decideWrites(plan)
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%w: %w", upstreams.ErrNotSent, context.Cause(ctx))
	}
	writing, stop := withGrace(ctx, writeGrace)
	defer stop()
	var last outcome.Outcome
	applied := plan.Apply(writing, func(ctx context.Context, step int) (json.RawMessage, error) {
		last = e.pipeline.Inner(ctx, writes[step])
		return answerOf(last)
	})
	if applied.Done == 0 && stoppedByGateway(last) {
		return nil, applied.Err
	}
	return applied.Result(), nil
}

// read makes one of the calls that planning needs.
func (e *edit) read(ctx context.Context, call shapes.Call) (json.RawMessage, error) {
	inner, err := e.inner(call)
	if err != nil {
		return nil, err
	}
	inner.Decision, err = authz.Decide(e.view.Rules, inner.Request())
	inner.Denial = explainDenial(call, err)
	if inner.Decision.Unconfirmed(e.confirmed) {
		return nil, unconfirmedError{inner.Decision}
	}
	o := e.pipeline.Inner(ctx, inner)
	// A call that is only a help, such as listing a new file's folder, may be denied without ending the edit.
	if o.Reason == authz.ReasonDenied && call.Tool != e.server.Read.Name {
		return nil, &shapes.ToolError{Message: o.Denial.Message}
	}
	return answerOf(o)
}

// decideWrites returns the steps of a plan under one decision, so that all are allowed or none.
func (e *edit) decideWrites(plan *shapes.Plan) ([]catalog.InnerCall, error) {
	var calls []shapes.Call
	for _, step := range plan.Steps {
		calls = append(calls, step.Call)
	}
	// An implied write that is plainly allowed stays out, so that it uses up no rate limit.
	for _, call := range plan.Implied {
		if verdict, err := e.verdict(call); err != nil || verdict.Effect != policy.Allow {
			calls = append(calls, call)
		}
	}
	decision := authz.NewDecision(e.view.Rules)
	writes := make([]catalog.InnerCall, len(calls))
	for i, call := range calls {
		var err error
		if writes[i], err = e.inner(call); err != nil {
			return nil, err
		}
		writes[i].Decision, writes[i].CommitsKey = decision, i == 0 // None is sent unless the first has been.
	}
	for i := range writes {
		if err := decision.Add(writes[i].Request()); err != nil {
			return nil, explainDenial(calls[i], err)
		}
	}
	if decision.Unconfirmed(e.confirmed) {
		return nil, unconfirmedError{decision}
	}
	return writes, nil
}

// verdict puts a call to the policy's rules, and does nothing else.
func (e *edit) verdict(call shapes.Call) (policy.Decision, error) {
	inner, err := e.inner(call)
	if err != nil {
		return policy.Decision{}, err
	}
	return e.view.Rules.Decide(inner.Entry.Target, inner.Arguments), nil
}

// inner checks a call to one of the upstream's tools. It has no _meta, so the
// outer call alone holds an idempotency key.
func (e *edit) inner(call shapes.Call) (inner catalog.InnerCall, err error) {
	inner.View, inner.Entry = e.view, e.target.entries[call.Tool]
	if inner.Entry == nil {
		return inner, asRejection(shapes.Unsupported("the server's tool %s is not served", call.Tool))
	}
	if inner.Entry.Tool.Withheld {
		return inner, inner.Entry.Unapproved()
	}
	inner.Contract, inner.Arguments, err = e.target.checkArguments(inner.Entry.Tool, call.Arguments)
	if budget.IsInternal(err) {
		return inner, outcome.Unchecked(err)
	}
	if err != nil {
		return inner, asRejection(shapes.Unsupported("the server's tool %s does not take the call for %.300s: %v", call.Tool, call.Path, err))
	}
	return inner, nil
}

// answerOf puts the outcome of an inner call as package shapes expects it.
func answerOf(o outcome.Outcome) (json.RawMessage, error) {
	switch {
	case o.RPCError != nil && o.RPCError.Code != wire.CodeMethodNotFound:
		return nil, &shapes.ToolError{Message: o.RPCError.Message}
	case o.Err == nil, stoppedByGateway(o):
		return o.Result, o.Err
	}
	return nil, fmt.Errorf("%w: %w", shapes.ErrUnanswered, o.Err)
}

// stoppedByGateway reports whether a call was refused or could not be sent.
func stoppedByGateway(o outcome.Outcome) bool {
	return o.Err != nil && o.NoEffect && o.RPCError == nil
}

// withGrace returns a context that ends a while after ctx does.
func withGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() {
		time.AfterFunc(grace, func() { cancel(context.Cause(ctx)) })
	})
	return later, func() {
		unwatch()
		cancel(nil)
	}
}
