package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// ErrUnknownTool is the error for a name that is not in the caller's list.
var ErrUnknownTool = errors.New("unknown tool")

var errBadMeta = errors.New("cannot read _meta")

// A Call is a caller's request to run a tool.
type Call struct {
	// Name is the tool's name in the caller's list.
	Name string
	// Arguments are in the shape of the tool's contract. Empty means {}.
	Arguments json.RawMessage
	// Meta is the request's _meta object, if it has one.
	Meta json.RawMessage

	inbound telemetry.Inbound // how it came, if not from Go
	meta    wire.Object       // Meta, if that has been read
}

// An admitted call has met its contract. It holds all that will be sent. The
// bytes that the caller wrote for its arguments are only for the record.
type admitted struct {
	entry     *entry
	contract  *seal.Contract
	arguments json.RawMessage // restored to the upstream's shape
	repairs   []seal.Repair
	edit      *edit // nil unless the tool is a shape
	meta      wire.Object
	row       ModelRow      // the caller's
	model     string        // for attribution
	permit    *permit       // from decide
	attempt   *attempt      // from begin
	claim     *ledger.Claim // from dispatch, if it has a key
}

// CallTool checks a call against its contract, forwards it once, and returns
// the upstream's result, with a note of any repairs. It is the only way to an upstream's tool.
//
// Each call leaves one record in the ledger. One with an idempotency key in its
// Meta is forwarded at most once, however often it is made.
//
// A call that is rejected, or that gets no answer, also has a result: one with
// isError set, written for a model to act on. An error means an unknown tool
// ([ErrUnknownTool]), an upstream's own [*upstreams.RPCError], a malformed
// Caller or Meta, or that ctx ended while the upstream was starting.
func (g *Gateway) CallTool(ctx context.Context, caller Caller, call Call) (json.RawMessage, error) {
	ctx, attempt := g.begin(ctx, caller, call)
	checked, err := g.admit(ctx, caller, call)
	checked.attempt = attempt
	if err == nil {
		err = g.decide(caller, &checked)
	}
	var result json.RawMessage
	if err == nil {
		result, err = g.dispatch(ctx, checked)
	}
	g.record(ctx, checked, result, err)
	return answer(checked, result, err)
}

// A Checked call is one that [Gateway.CallTool] would forward.
type Checked struct {
	// Upstream and Tool say where it would go. Tool is the upstream's own name.
	Upstream, Tool string
	// Arguments are what would be sent.
	Arguments json.RawMessage
	// Repairs are those that the caller's row allowed.
	Repairs []seal.Repair
	// Rule names the policy's rule that lets it through, if there is a policy.
	Rule string
	// Ask says that a person would first have to confirm it.
	Ask bool
}

// CheckCall judges a call as [Gateway.CallTool] does, and stops before anything
// is sent or recorded. A call that breaks its contract gives a [*seal.Rejection],
// and one that the policy's rules refuse a [*Denial].
func (g *Gateway) CheckCall(ctx context.Context, caller Caller, call Call) (Checked, error) {
	checked, err := g.admit(ctx, caller, call)
	if err == nil {
		err = g.decide(caller, &checked)
	}
	var decision policy.Decision
	if err == nil {
		decision, err = checked.foreseen()
	}
	if err != nil {
		return Checked{}, err
	}
	return Checked{
		Upstream: checked.entry.upstream.name, Tool: checked.entry.tool.name, Arguments: checked.arguments, Repairs: checked.repairs,
		Rule: decision.Rule, Ask: decision.Effect == policy.Ask,
	}, nil
}

// admit finds the tool in the caller's view, checks the arguments against its
// contract, and restores them. With an error it returns what it had found.
func (g *Gateway) admit(ctx context.Context, caller Caller, call Call) (admitted, error) {
	meta := call.meta
	if meta == nil && !wire.Absent(call.Meta) {
		var err error
		if meta, err = wire.ParseObject(call.Meta); err != nil {
			return admitted{}, fmt.Errorf("%w: %w", errBadMeta, err)
		}
	}

	c, err := g.await(ctx, func(c *catalog) bool { return c.settled(call.Name) })
	if err != nil {
		return admitted{meta: meta}, fmt.Errorf("%w: the tool's upstream was still starting: %w", upstreams.ErrNotSent, err)
	}
	row, err := c.models.Resolve(caller)
	if err != nil {
		return admitted{}, err
	}
	view := c.viewOf(caller)
	c = c.inShape(row.Shape, view)
	checked := admitted{entry: c.byName[call.Name], meta: meta, row: row, model: attributedModel(row, meta)}
	if checked.contract, err = c.find(call.Name, c.models.sealing(row), view); err != nil {
		return checked, err
	}
	if err := checkMirrors(ctx, checked.contract, call.Arguments); err != nil {
		return admitted{meta: meta}, err
	}
	checked.arguments, checked.repairs, err = checked.contract.Repair(call.Arguments, row.tolerance())
	if err == nil {
		checked.edit, err = admitEdit(checked, caller, view)
	}
	return checked, err
}

// decide puts the exact arguments to the policy, and gives the calls a permit,
// or returns the first [*Denial]. It changes nothing else, so calls that stand
// or fall together are decided together, before any is dispatched.
func (g *Gateway) decide(caller Caller, calls ...*admitted) error {
	view := g.catalog.Load().viewOf(caller)
	if view == nil {
		return nil
	}
	shared := &permit{view: view}
	for _, call := range calls {
		if call.edit != nil {
			continue // The policy knows it by the reads and writes that it makes.
		}
		if err := shared.add(call.use()); err != nil {
			return err
		}
		call.permit = shared
	}
	return nil
}

// dispatch forwards a decided call, unless its idempotency key already has an
// answer. Only then is it counted against rates, and confirmed if a rule asks.
func (g *Gateway) dispatch(ctx context.Context, call admitted) (json.RawMessage, error) {
	key, err := call.idempotencyKey()
	if err != nil {
		return nil, err
	}
	g.depart(call, key.Value != "")
	var replay json.RawMessage
	if call.claim, replay, err = g.claim(ctx, call, key); replay != nil || err != nil {
		return replay, err
	}
	result, err := g.redeem(ctx, call.permit, call.isDirect(ctx))
	if result == nil && err == nil {
		result, err = g.performAsking(ctx, call)
		g.carryOver(ctx, call, result)
	}
	g.settle(call.claim, result, err)
	return result, err
}

// forward sends a call whose permit is redeemed, once.
func (g *Gateway) forward(ctx context.Context, call admitted) (json.RawMessage, error) {
	// The params are built afresh. A member that was merely passed along, such
	// as "Arguments", could be read in place of the ones that were checked.
	params := wire.Object{
		{Key: "name", Value: wire.String(call.entry.tool.name)},
		{Key: "arguments", Value: call.arguments},
	}
	meta, span := g.telemetry.Send(ctx, call.entry.upstream.outbound(wire.MethodCallTool, call.entry.tool.name), wire.EndToEnd(call.meta))
	result, err := call.entry.upstream.link.send(ctx, errand{call.attempt.record.Caller, wire.MethodCallTool, params, meta, call.isDirect(ctx)}, g.lastWord(call))
	call.attempt.answered(ctx, &span, result, err)
	if err != nil {
		return nil, err
	}
	return g.checkOutput(call, result), nil
}

// lastWord is what stands between a call and its server once it has waited its
// turn: the tool must still be the approved one, and the key is then taken for good.
func (g *Gateway) lastWord(call admitted) vetFunc {
	vet := call.entry.vet()
	if call.claim == nil {
		return vet
	}
	claim, id := call.claim, call.attempt.record.ID
	return func(tools map[string]json.RawMessage) error {
		if vet != nil {
			if err := vet(tools); err != nil {
				return err
			}
		}
		if err := claim.Commit(); err != nil {
			return g.unguarded(id, err)
		}
		return nil
	}
}
