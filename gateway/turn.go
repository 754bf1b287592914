package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/upstreams"
)

// Two steps of a call parse its arguments, which then take many times their size
// in memory. This file has a large call wait its turn for each.

// check holds the arguments to the call's contract.
func check(ctx context.Context, call *catalog.Call, arguments json.RawMessage) error {
	return inTurn(ctx, arguments, func() error { return call.Check(arguments) })
}

// decide puts the call to the policy.
func decide(ctx context.Context, call *catalog.Call) (decision *authz.Decision, err error) {
	if call.View.Rules == nil {
		return call.Entry.Handler.Decide(call)
	}
	err = inTurn(ctx, call.Arguments, func() (err error) {
		decision, err = call.Entry.Handler.Decide(call)
		return err
	})
	return decision, err
}

// inTurn runs a step once there is room. One that comes to no verdict is the gateway's failure.
func inTurn(ctx context.Context, arguments json.RawMessage, step func() error) error {
	switch err := budget.InTurn(ctx, len(arguments), step); {
	case budget.IsInternal(err):
		return outcome.Unchecked(err)
	case err != nil && errors.Is(err, ctx.Err()):
		return fmt.Errorf("%w: the call was waiting for other large calls to be checked: %w", upstreams.ErrNotSent, err)
	default:
		return err
	}
}
