package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"sync"

	"github.com/yosida95/uritemplate/v3"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A shelf is what an upstream was last seen to list, by which URIs are routed.
type shelf struct {
	uris     map[string]bool // of resources, and the templates as they are written
	patterns []*regexp.Regexp
	stale    bool
}

// shelfOf reads the lists again if they may have changed.
func (l *link) shelfOf(ctx context.Context) *shelf {
	old := l.shelf.Load()
	if old != nil && !old.stale {
		return old
	}
	var templates []upstreams.Resource
	var errTemplates error
	var reading sync.WaitGroup
	reading.Go(func() { templates, errTemplates = l.list(ctx, l.shared, policy.Template) })
	resources, errResources := l.list(ctx, l.shared, policy.Resource)
	reading.Wait()
	fresh := &shelf{uris: map[string]bool{}, stale: ctx.Err() != nil}
	if old != nil && errors.Join(errResources, errTemplates) != nil {
		fresh.uris, fresh.patterns = old.uris, old.patterns // Its URIs must not fall to another upstream.
	} else {
		for _, r := range slices.Concat(resources, templates) {
			fresh.uris[r.URI] = true
		}
		for _, t := range templates {
			if template, err := uritemplate.New(t.URI); err == nil {
				fresh.patterns = append(fresh.patterns, template.Regexp())
			}
		}
	}
	l.shelf.CompareAndSwap(old, fresh)
	return fresh
}

func (l *link) unsettleShelf() {
	if old := l.shelf.Load(); old != nil {
		l.shelf.Store(&shelf{old.uris, old.patterns, true})
	}
}

// keepers returns the upstreams that have resources, in the order of precedence.
func (c *catalog) keepers() []*member {
	var keepers []*member
	for i := range c.members {
		if c.members[i].offers("resources") {
			keepers = append(keepers, &c.members[i])
		}
	}
	return keepers
}

// listResources asks all upstreams at once. Of a URI that two list, the
// earlier's is shown, as that is the one that is read.
func (g *Gateway) listResources(ctx context.Context, caller Caller, kind policy.Kind) json.RawMessage {
	key := "resources"
	if kind == policy.Template {
		key = "resourceTemplates"
	}
	c := g.awaitListing(ctx, phase.starting)
	keepers := slices.DeleteFunc(c.keepers(), func(m *member) bool { return m.phase != live })
	lists := make([][]upstreams.Resource, len(keepers))
	var reading sync.WaitGroup
	for i, m := range keepers {
		reading.Go(func() {
			server, release, err := m.link.serverFor(ctx, caller.Name)
			if err == nil {
				lists[i], err = m.link.list(ctx, server, kind)
				release()
			}
			if m.link.unsettleShelf(); err != nil && !errors.Is(err, errLate) && ctx.Err() == nil {
				g.log.Warn("listing without an upstream's "+key, "upstream", m.name, "error", m.approval.redact(err.Error()))
			}
		})
	}
	reading.Wait()

	var definitions []json.RawMessage
	view, taken := c.viewOf(caller), map[string]bool{}
	for i, m := range keepers {
		for _, r := range lists[i] {
			if !taken[r.URI] && shows(view, policy.Target{Kind: kind, Upstream: m.name, Name: r.URI}) {
				fields := listable(r.Definition)
				if fields.Text("name") == "" {
					fields = fields.With("name", wire.String(r.URI)) // Clients refuse the whole list without.
				}
				definitions = append(definitions, fields.JSON())
			}
			taken[r.URI] = true
		}
	}
	return wire.Object{{Key: key, Value: wire.Array(definitions...)}}.JSON()
}

// keepersOf returns the upstreams to ask for a URI, in order: the first that
// lists it, or else the first with a template that fits, or else all, since a
// tool's result can link to what no list has. It leaves out those that the
// policy hides it at.
func (g *Gateway) keepersOf(ctx context.Context, caller Caller, kind policy.Kind, uri string) []*member {
	c := g.awaitListing(ctx, phase.starting)
	if len(c.keepers()) == 0 {
		c, _ = g.await(ctx, func(c *catalog) bool { return len(c.keepers()) > 0 || !c.has(phase.starting) })
	}
	keepers := c.keepers()
	if len(keepers) > 1 {
		keepers = narrow(ctx, keepers, uri)
	}
	view := c.viewOf(caller)
	at := func(m *member) policy.Target { return policy.Target{Kind: kind, Upstream: m.name, Name: uri} }
	shown := slices.DeleteFunc(slices.Clone(keepers), func(m *member) bool { return !shows(view, at(m)) })
	if len(shown) == 0 && len(keepers) > 0 {
		g.recordHidden(ctx, caller, view, at(keepers[0]))
	}
	return shown
}

func narrow(ctx context.Context, keepers []*member, uri string) []*member {
	shelves := make([]*shelf, len(keepers))
	// Side by side, so that slow upstreams do not add up.
	fetch := sync.OnceFunc(func() {
		var reading sync.WaitGroup
		for i, m := range keepers {
			reading.Go(func() { shelves[i] = m.link.shelfOf(ctx) })
		}
		reading.Wait()
	})
	for i, m := range keepers {
		if s := m.link.shelf.Load(); s != nil && !s.stale {
			shelves[i] = s
		} else {
			fetch()
		}
		if shelves[i].uris[uri] {
			return keepers[i : i+1]
		}
	}
	for i, s := range shelves {
		if slices.ContainsFunc(s.patterns, func(p *regexp.Regexp) bool { return p.MatchString(uri) }) {
			return keepers[i : i+1]
		}
	}
	return keepers
}

func (g *Gateway) readResource(ctx context.Context, caller Caller, request endpoint.Request) (result json.RawMessage, err error) {
	uri := request.Params.Text("uri")
	err = g.tryKeepers(ctx, caller, uri, func(m *member, alone bool) (err error) {
		params := wire.Object{{Key: "uri", Value: wire.String(uri)}}
		result, err = g.relay(ctx, m, errand{caller.Name, wire.MethodReadResource, params, request.Meta, alone})
		result = withoutDeniedContents(g.catalog.Load().viewOf(caller), m.name, result)
		return err
	})
	return result, err
}

// tryKeepers goes through the upstreams that may have a resource, until use
// works. alone says that there is no other.
func (g *Gateway) tryKeepers(ctx context.Context, caller Caller, uri string, use func(m *member, alone bool) error) error {
	if uri == "" {
		return wire.Errorf(wire.CodeInvalidParams, `params: "uri" must be the URI of a resource`)
	}
	keepers := g.keepersOf(ctx, caller, policy.Resource, uri)
	var failure error
	for _, m := range keepers {
		err := g.allow(ctx, caller, policy.Target{Kind: policy.Resource, Upstream: m.name, Name: uri}, nil)
		if err == nil {
			err = use(m, len(keepers) == 1)
		}
		if err == nil || len(keepers) == 1 {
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
