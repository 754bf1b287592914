// Package relay serves the parts of MCP that are not tools: prompts, resources,
// completions, subscriptions and apps. The policy applies to them, and they have no contracts.
package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/mcpgate/mcpgate/gateway/internal/audit"
	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/gateway/internal/registry"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A Relay must not be copied. Set its exported fields, and call [Relay.Wait] at the end.
type Relay struct {
	Registry *registry.Registry
	Enforcer *authz.Enforcer
	Audit    *audit.Auditor

	subscriptions sync.Map // from a subscription to the *context.CancelFunc that ends it
	watchers      sync.WaitGroup
}

// send forwards the peer's request with other params, and returns the answer as a client is to get it.
func send(ctx context.Context, p *peer.Peer, u *catalog.Upstream, params wire.Object, direct bool) (json.RawMessage, error) {
	o, _ := u.Send(ctx, backend.Request{Peer: p, Method: p.Request.Method, Params: params, Meta: p.Request.Meta, Direct: direct})
	return o.Result, clientError(u, o.Err)
}

// clientError returns the error that a client gets for an upstream's.
func clientError(u *catalog.Upstream, err error) error {
	if _, answered := errors.AsType[*upstreams.RPCError](err); answered || err == nil {
		return outcome.ProtocolError(err)
	}
	return fmt.Errorf("the request to upstream %q failed, %w", u.Name, err)
}

// authorize decides a request and enforces the decision. It records a denial.
func (r *Relay) authorize(ctx context.Context, c *catalog.Catalog, p *peer.Peer, request authz.Request) error {
	decision, err := authz.Decide(c.PolicyFor(p), request)
	if err == nil {
		err = r.Enforcer.Enforce(ctx, p, decision)
	}
	if denial, ok := errors.AsType[*outcome.Denial](err); ok {
		return denial.ProtocolError(r.Audit.RecordDenial(ctx, c, p, request, denial))
	}
	return err
}

// recordHidden records a request that the policy made look like one for something that does not exist.
func (r *Relay) recordHidden(ctx context.Context, c *catalog.Catalog, p *peer.Peer, target policy.Target) {
	if verdict := c.PolicyFor(p).Foresee(target); verdict.Effect == policy.Deny {
		r.Audit.RecordDenial(ctx, c, p, authz.Request{Target: target}, authz.DenialOf(verdict))
	}
}
