package relay

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/upstreams"
)

// resourceOwners returns the upstreams that have resources, in the order of precedence.
func resourceOwners(c *catalog.Catalog) []*catalog.Upstream {
	var owners []*catalog.Upstream
	for i := range c.Upstreams {
		if u := &c.Upstreams[i]; u.Capability("resources") != nil {
			owners = append(owners, u)
		}
	}
	return owners
}

// ListResources asks all upstreams at once for their resources or their templates.
// Of a URI that two list, the earlier's is shown, as that is the one that is read.
func (r *Relay) ListResources(ctx context.Context, p *peer.Peer, kind policy.Kind) json.RawMessage {
	key := "resources"
	if kind == policy.Template {
		key = "resourceTemplates"
	}
	// A client may show its model no tool until it has every list. It is told when
	// an upstream that was left out for still starting turns out to have resources.
	c := r.Registry.AwaitList(ctx, p, (*catalog.Catalog).Listable)
	owners := slices.DeleteFunc(resourceOwners(c), func(u *catalog.Upstream) bool { return u.Phase != catalog.Live })
	lists := make([][]upstreams.Resource, len(owners))
	var reading sync.WaitGroup
	for i, u := range owners {
		reading.Go(func() {
			var err error
			lists[i], err = u.Backend.List(ctx, p, kind)
			if err != nil && !errors.Is(err, backend.ErrSlowList) && ctx.Err() == nil {
				u.Log.Warn("listing without an upstream's "+key, "error", u.Redact(err.Error()))
			}
		})
	}
	reading.Wait()

	var definitions []json.RawMessage
	rules, taken := c.PolicyFor(p), map[string]bool{}
	for i, u := range owners {
		for _, resource := range lists[i] {
			uri := c.ListedURI(u, resource.URI)
			if owner, own := c.AppResource(uri); owner != nil && (owner != u || own != resource.URI) {
				continue // It is read from the upstream whose tool names it.
			}
			if !taken[uri] && authz.Visible(rules, policy.Target{Kind: kind, Upstream: u.Name, Name: resource.URI}) {
				fields := catalog.ListableFields(resource.Definition)
				if uri != resource.URI {
					fields = fields.With("uri", wire.String(uri))
				}
				if fields.Text("name") == "" {
					fields = fields.With("name", wire.String(resource.URI)) // Clients refuse the whole list without.
				}
				definitions = append(definitions, fields.JSON())
			}
			taken[uri] = true
		}
	}
	return wire.Object{{Key: key, Value: wire.Array(definitions...)}}.JSON()
}

// ReadResource answers resources/read.
func (r *Relay) ReadResource(ctx context.Context, p *peer.Peer) (result json.RawMessage, err error) {
	uri := p.Request.Params.Text("uri")
	err = r.tryOwners(ctx, p, uri, func(c *catalog.Catalog, u *catalog.Upstream, alone bool) (err error) {
		_, own := c.AppResource(uri)
		result, err = send(ctx, p, u, wire.Object{{Key: "uri", Value: wire.String(own)}}, alone)
		result = withContentsURI(withoutDeniedContents(c.PolicyFor(p), u.Name, result), own, uri)
		return err
	})
	return result, err
}

// ownersOf returns the upstreams to ask for a URI, in order: the one whose tool has it
// for an app, or else the first that lists it, or else the first with a template that fits,
// or else all, since a tool's result can link to what no list has.
// It leaves out those that the policy hides it at.
func (r *Relay) ownersOf(ctx context.Context, p *peer.Peer, kind policy.Kind, uri string) (*catalog.Catalog, []*catalog.Upstream) {
	c := r.Registry.AwaitList(ctx, p, (*catalog.Catalog).Started)
	if resourceOwners(c) == nil {
		c, _ = r.Registry.AwaitName(ctx, p, "", func(c *catalog.Catalog) bool { return resourceOwners(c) != nil || c.Started() })
	}
	owners := resourceOwners(c)
	app, uri := c.AppResource(uri)
	if app != nil {
		owners = []*catalog.Upstream{app}
	} else if len(owners) > 1 {
		backends := make([]*backend.Backend, len(owners))
		for i, u := range owners {
			backends[i] = u.Backend
		}
		if i := backend.Owner(ctx, p, backends, uri); i >= 0 {
			owners = owners[i : i+1]
		}
	}
	rules := c.PolicyFor(p)
	at := func(u *catalog.Upstream) policy.Target { return policy.Target{Kind: kind, Upstream: u.Name, Name: uri} }
	visible := slices.DeleteFunc(slices.Clone(owners), func(u *catalog.Upstream) bool { return !authz.Visible(rules, at(u)) })
	if len(visible) == 0 && len(owners) > 0 {
		r.recordHidden(ctx, c, p, at(owners[0]))
	}
	return c, visible
}

// tryOwners goes through the upstreams that may have a resource, until use works.
// alone says that there is no other.
func (r *Relay) tryOwners(ctx context.Context, p *peer.Peer, uri string, use func(c *catalog.Catalog, u *catalog.Upstream, alone bool) error) error {
	if uri == "" {
		return wire.Errorf(wire.CodeInvalidParams, `params: "uri" must be the URI of a resource`)
	}
	c, owners := r.ownersOf(ctx, p, policy.Resource, uri)
	_, own := c.AppResource(uri)
	var failure error
	for _, u := range owners {
		err := r.authorize(ctx, c, p, authz.Request{Target: policy.Target{Kind: policy.Resource, Upstream: u.Name, Name: own}})
		if err == nil {
			err = use(c, u, len(owners) == 1)
		}
		if err == nil || len(owners) == 1 {
			return err
		}
		if refusal, ok := errors.AsType[*wire.Error](err); failure == nil && (!ok || refusal.Code != wire.CodeNoResource && refusal.Code != wire.CodeInvalidParams) {
			failure = err
		}
	}
	if failure != nil {
		return failure
	}
	return wire.ErrorWithData(wire.CodeNoResource, "Resource not found", wire.Object{{Key: "uri", Value: wire.String(uri)}})
}

// withoutDeniedContents takes out of what was read the other resources that a
// rule denies, such as some files of a folder. No rule need allow them, since a
// server may spell the URI that was asked for in its own way.
func withoutDeniedContents(rules *policy.View, upstream string, result json.RawMessage) json.RawMessage {
	if rules == nil {
		return result
	}
	fields, _ := wire.ParseObject(result)
	contents, _ := wire.ParseArray(fields.Get("contents"))
	kept := slices.DeleteFunc(slices.Clone(contents), func(raw json.RawMessage) bool {
		content, _ := wire.ParseObject(raw)
		verdict := rules.Decide(policy.Target{Kind: policy.Resource, Upstream: upstream, Name: content.Text("uri")}, nil)
		return verdict.Effect == policy.Deny && verdict.Rule != policy.DefaultRule
	})
	if len(kept) == len(contents) {
		return result
	}
	return fields.With("contents", wire.Array(kept...)).JSON()
}

// withContentsURI gives what was read of an app's page the URI that the client asked for.
func withContentsURI(result json.RawMessage, own, asked string) json.RawMessage {
	if own == asked {
		return result
	}
	fields, _ := wire.ParseObject(result)
	contents, err := wire.ParseArray(fields.Get("contents"))
	if err != nil {
		return result
	}
	for i, content := range contents {
		contents[i] = withURI(content, own, asked)
	}
	return fields.With("contents", wire.Array(contents...)).JSON()
}

// withURI changes an object's uri, if that is the upstream's own for the one that was asked for.
func withURI(object json.RawMessage, own, asked string) json.RawMessage {
	if own == asked {
		return object
	}
	if fields, _ := wire.ParseObject(object); fields.Text("uri") == own {
		return fields.With("uri", wire.String(asked)).JSON()
	}
	return object
}
