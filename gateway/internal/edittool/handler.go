package edittool

import (
	"context"
	"errors"
	"fmt"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/shapes"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
)

// A handler runs the calls of one edit tool.
type handler struct {
	tools  *Tools
	target *target
	shape  shapes.Shape
}

func (h *handler) parse(call *catalog.Call) (*edit, error) {
	request, err := h.shape.Parse(call.Arguments)
	if err != nil {
		return nil, asRejection(err)
	}
	return &edit{Request: request, target: h.target, server: h.target.serverFor(call.View.Rules), view: call.View}, nil
}

// Decide only checks the arguments. The policy knows an edit by its reads and writes.
func (h *handler) Decide(call *catalog.Call) (*authz.Decision, error) {
	_, err := h.parse(call)
	return nil, err
}

// DryRun goes by the edit's paths alone, and returns the strictest verdict.
func (h *handler) DryRun(call *catalog.Call) (strictest policy.Decision, _ error) {
	e, err := h.parse(call)
	if err != nil {
		return strictest, err
	}
	for _, step := range e.server.Foresee(e.Request) {
		verdict, err := e.verdict(step)
		if err != nil {
			return verdict, err
		}
		if verdict.Effect == policy.Deny {
			return verdict, explainDenial(step, authz.DenialOf(verdict))
		}
		if strictest.Effect != policy.Ask {
			strictest = verdict
		}
	}
	return strictest, nil
}

// Run lets no edit hold up the others while a person thinks about a confirmation.
// The edit then starts again, so they are asked anew if the files have changed meanwhile.
func (h *handler) Run(ctx context.Context, call *catalog.Call, pipeline catalog.Pipeline) outcome.Outcome {
	e, err := h.parse(call)
	if err != nil {
		return outcome.Failed(err)
	}
	e.pipeline = pipeline
	attempt := func() outcome.Outcome { return outcome.Of(e.apply(ctx)) }
	for {
		var o outcome.Outcome
		if e.ReadOnly() {
			o = attempt()
		} else {
			o = h.tools.exclusively(ctx, attempt)
		}
		pending, ok := errors.AsType[unconfirmedError](o.Err)
		if !ok {
			return o
		}
		if err := pipeline.Enforce(ctx, pending.decision); err != nil {
			return outcome.Failed(err)
		}
		e.confirmed = append(e.confirmed, pending.decision)
	}
}

// An unconfirmedError stops an edit, before any write, at a decision that a person has yet to confirm.
type unconfirmedError struct{ decision *authz.Decision }

func (unconfirmedError) Error() string { return "the edit needs a confirmation" }

// explainDenial says which of an edit's calls a denial is about.
func explainDenial(call shapes.Call, err error) error {
	if denial, ok := errors.AsType[*outcome.Denial](err); ok {
		denial.Message = fmt.Sprintf("it needs %s for %.300s, and %s", call.Tool, call.Path, denial.Message)
	}
	return err
}

func asRejection(err error) error {
	refusal, ok := errors.AsType[*shapes.Refusal](err)
	if !ok {
		return err
	}
	violation := seal.Violation{Path: refusal.Pointer, Rule: refusal.Rule, Message: refusal.Message}
	if shapes.OfFiles(refusal.Rule) {
		return outcome.Cause{Reason: "edit_refused", Headline: "no file was changed", Advice: "Correct the call before you make it again."}.Reject(violation)
	}
	return &seal.Rejection{Violations: []seal.Violation{violation}}
}
