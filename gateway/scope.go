package gateway

import (
	"context"
	"slices"

	"github.com/mcpgate/mcpgate/internal/endpoint"
)

// seenFrom returns the catalog as it is to the client that ctx belongs to.
func (g *Gateway) seenFrom(ctx context.Context) *catalog {
	c := g.catalog.Load()
	in := endpoint.RequestOf(ctx)
	if in == nil {
		return c
	}
	if in.Client.Scope != "" {
		c = c.only(in.Client.Scope)
	}
	// Null can mean "keep" under one profile and "clear" under another, so a
	// client stays with the table that it met. One without a session may hold a
	// list of any age, and so stays with the first.
	met := g.firstModels
	if in.Session != nil {
		met = in.Session.Pin(c.models).(*ModelTable)
	}
	if met == c.models {
		return c
	}
	steady := *c
	steady.models = c.models.keeping(met)
	return &steady
}

// keeping returns a table that is t, but for the form of the tools.
func (t *ModelTable) keeping(forms *ModelTable) *ModelTable {
	kept := *t
	kept.forms = forms
	return &kept
}

// only returns the catalog of /mcp/NAME: one upstream, without its prefix.
func (c *catalog) only(name string) *catalog {
	scoped, ok := c.scopes.Load(name)
	if !ok {
		members := slices.DeleteFunc(slices.Clone(c.members), func(m member) bool { return m.name != name })
		for i := range members {
			members[i].prefix = ""
		}
		alone := newCatalog(members, c.settings)
		alone.replaced = c.replaced
		scoped, _ = c.scopes.LoadOrStore(name, alone)
	}
	return scoped.(*catalog)
}

func (c *catalog) member(name string) *member {
	if i := slices.IndexFunc(c.members, func(m member) bool { return m.name == name }); i >= 0 {
		return &c.members[i]
	}
	return nil
}

// awaitListing returns the catalog once no upstream is in a phase that is not
// good enough, or as it is when [Config.ListWait] has passed.
func (g *Gateway) awaitListing(ctx context.Context, lacking func(phase) bool) *catalog {
	patience, cancel := context.WithDeadline(ctx, g.listDeadline())
	defer cancel()
	c, _ := g.await(patience, func(c *catalog) bool { return !c.has(lacking) })
	return c
}

func (c *catalog) has(such func(phase) bool) bool {
	return slices.ContainsFunc(c.members, func(m member) bool { return such(m.phase) })
}

func isUnseen(p phase) bool { return p == unseen }
