package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A Call is a call to a tool, as far as it has been read. A [Handler] gets only
// one that has met its contract.
type Call struct {
	// Name and Sent are the tool and the arguments as the caller wrote them.
	Name string
	Sent json.RawMessage
	// Wrapped says that they came inside a call to another tool, so the caller may never have seen the contract.
	Wrapped bool

	View     *View
	Entry    *Entry
	Contract *seal.Contract
	// Arguments are restored to the upstream's shape, and are what will be sent.
	Arguments json.RawMessage
	Repairs   []seal.Repair
	Meta      wire.Object
}

// A Handler runs the calls of a tool. An upstream's tool forwards them. A tool
// of the gateway's own makes inner calls instead.
type Handler interface {
	// Decide puts the call to the policy, and changes nothing. The pipeline
	// enforces the decision, which is nil if only the inner calls are decided.
	Decide(call *Call) (*authz.Decision, error)
	// DryRun is Decide for an offline check, which cannot run the inner calls.
	DryRun(call *Call) (policy.Decision, error)
	// Run makes the call.
	Run(ctx context.Context, call *Call, pipeline Pipeline) outcome.Outcome
}

// A Pipeline is the gateway's path to the upstreams, for the call that is being run.
type Pipeline interface {
	// Forward sends the call itself to its upstream, once.
	Forward(ctx context.Context) outcome.Outcome
	// Enforce enforces a decision ahead of the inner calls that it is for.
	Enforce(ctx context.Context, d *authz.Decision) error
	// Inner forwards an inner call, and gives it a record that names the outer one.
	Inner(ctx context.Context, inner InnerCall) outcome.Outcome
}

// An InnerCall is one that a tool of the gateway's own makes to an upstream's.
type InnerCall struct {
	Call
	// Decision and Denial are what [Handler.Decide] gave. A denied call is only recorded.
	Decision *authz.Decision
	Denial   error
	// CommitsKey says that sending it uses up the outer call's idempotency key.
	CommitsKey bool
}

// Check holds the arguments that the caller sent to the contract, repairs them if the
// tool's override or else the caller's row allows, and restores them.
// A bug met on the way is not the caller's fault.
func (c *Call) Check() (err error) {
	c.chooseContract()
	tolerance := seal.Tolerance{OnMismatch: cmp.Or(c.Entry.Tool.Override.OnMismatch, c.View.Row.OnMismatch), IgnoreFields: c.View.Row.IgnoreFields}
	if c.Entry.WrapsCall && tolerance.OnMismatch == seal.MismatchForgive {
		tolerance.OnMismatch = seal.MismatchRepair // An unknown key may be an argument of the inner call.
	}
	tolerance.ToolNames = []string{c.Entry.Name, c.Entry.Tool.Name}
	c.Arguments, c.Repairs, err = c.Contract.Repair(c.Sent, tolerance)
	if c.Entry.Tool.logBug(err) {
		return fmt.Errorf("%w: mcpgate met a bug of its own while it checked the arguments, and its log has the details", upstreams.ErrNotSent)
	}
	return err
}

// Request is the call as the policy sees it.
func (c *Call) Request() authz.Request {
	r := authz.Request{Target: c.Entry.Target, Arguments: c.Arguments}
	if overrides := c.Entry.Tool.Override.Schema; overrides != nil {
		r.Fixed = overrides.Fix
	}
	return r
}

// forwarder is the handler of an upstream's tool.
type forwarder struct{}

func (forwarder) Decide(call *Call) (*authz.Decision, error) {
	return authz.Decide(call.View.Rules, call.Request())
}

func (f forwarder) DryRun(call *Call) (policy.Decision, error) {
	d, err := f.Decide(call)
	return d.Verdict(), err
}

func (forwarder) Run(ctx context.Context, _ *Call, pipeline Pipeline) outcome.Outcome {
	return pipeline.Forward(ctx)
}
