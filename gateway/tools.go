package gateway

import (
	"context"
	"encoding/json"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/gateway/internal/search"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
)

// ErrUnknownTool is the error for a name that is not in the caller's list.
var ErrUnknownTool = outcome.ErrUnknownTool

// A Caller is whoever lists or calls tools. It must be the same for a list and
// for the calls made from that list.
type Caller struct {
	// Name is who the caller has proved to be: the name of its token, or the
	// subject of its JWT. It is empty on stdio and without authentication.
	Name string
	// Groups are those that the caller's token or JWT puts it in.
	Groups []string
	// Claims is the payload of the caller's verified JWT, a JSON object, or nil.
	Claims json.RawMessage

	// Client is the name that the caller gives itself.
	Client string
	// Model is the id of the model that it says it runs.
	Model string
	// Profile picks the caller's contracts outright. Empty leaves that to its
	// row in the [ModelTable].
	Profile seal.Profile
	// Toolset names one of [Config.Toolsets], outside of which the caller can neither
	// list, find nor call a tool.
	Toolset string
}

func (c Caller) peer() *peer.Peer { return &peer.Peer{Caller: peer.Caller(c)} }

// A Call is a caller's request to run a tool.
type Call struct {
	// Name is the tool's name in the caller's list.
	Name string
	// Arguments are in the shape of the tool's contract. Empty means {}.
	Arguments json.RawMessage
	// Meta is the request's _meta object, if it has one.
	Meta json.RawMessage
}

// ListTools returns the definitions of the caller's tools, as MCP lists them,
// each with its contract for an input schema. It waits only for upstreams that
// are starting and were never seen, and only as long as [Config.ListWait].
func (g *Gateway) ListTools(ctx context.Context, caller Caller) ([]json.RawMessage, error) {
	_, definitions, err := g.listTools(ctx, caller.peer())
	return definitions, err
}

func (g *Gateway) listTools(ctx context.Context, p *peer.Peer) (*catalog.Catalog, []json.RawMessage, error) {
	c := g.registry.AwaitList(ctx, p, (*catalog.Catalog).Listable)
	if ctx.Err() != nil {
		return nil, nil, context.Cause(ctx)
	}
	if !c.Listable() {
		g.log.Warn("listing without upstreams that are still starting", "upstreams", c.InPhase(catalog.Unseen))
	}
	view, err := g.viewOf(c, p)
	if err != nil {
		return nil, nil, err
	}
	if search.Enabled(view.Row) {
		if definitions := g.search.List(view); definitions != nil {
			return c, definitions, nil
		}
	}
	definitions := make([]json.RawMessage, 0, len(view.Entries))
	for e, contract := range view.Listed() {
		definitions = append(definitions, view.Definition(e, contract))
	}
	for e, contract := range view.AppTools() {
		definitions = append(definitions, view.Definition(e, contract))
	}
	return c, definitions, nil
}

// viewOf returns a catalog as a caller has it, with the gateway's own tools in place.
func (g *Gateway) viewOf(c *catalog.Catalog, p *peer.Peer) (*catalog.View, error) {
	view, err := c.ViewOf(p)
	if err == nil && c.Extended {
		view.Catalog = g.edits.Offer(view)
	}
	return view, err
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
	o, reply := g.callTool(ctx, caller.peer(), call)
	result, err := o.Reply(reply)
	if err != nil {
		return nil, publicError(o)
	}
	return result, nil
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

// CheckCall checks a call as [Gateway.CallTool] does, and stops before anything
// is sent or recorded. A call that breaks its contract gives a [*seal.Rejection],
// and one that the policy's rules refuse a [*Denial].
func (g *Gateway) CheckCall(ctx context.Context, caller Caller, call Call) (Checked, error) {
	_, admitted, err := g.admit(ctx, caller.peer(), call)
	var verdict policy.Decision
	if err == nil {
		verdict, err = admitted.Entry.Handler.DryRun(admitted)
	}
	if err != nil {
		return Checked{}, publicError(outcome.Failed(err))
	}
	return Checked{
		Upstream: admitted.Entry.Upstream.Name, Tool: admitted.Entry.Tool.Name, Arguments: admitted.Arguments, Repairs: admitted.Repairs,
		Rule: verdict.Rule, Ask: verdict.Effect == policy.Ask,
	}, nil
}

// A Denial is the policy's refusal of a request.
type Denial struct { //nolint:errname // It is named as seal.Rejection is.
	// Reason is the rejection's, such as "denied" or "rate_limited".
	Reason string
	// Rule is the name of the rule or the limit.
	Rule string
	// Message says why, and may quote an argument.
	Message string
}

func (d *Denial) Error() string { return d.Message }

// A hiddenToolError reads as if the tool did not exist, and wraps the denial for the operator.
type hiddenToolError struct {
	error
	denial *Denial
}

func (e hiddenToolError) Unwrap() []error { return []error{e.error, e.denial} }

// publicError returns an outcome's error in this package's types.
func publicError(o outcome.Outcome) error {
	switch {
	case o.Rejection != nil:
		return o.Rejection.Rejection
	case o.Denial == nil:
		return o.Err
	}
	denial := &Denial{Reason: o.Denial.Reason, Rule: o.Denial.Rule, Message: o.Denial.Error()}
	if o.Denial.ReportedAs != nil {
		return hiddenToolError{o.Denial.ReportedAs, denial}
	}
	return denial
}
