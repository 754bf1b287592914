package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/mcpgate/mcpgate/internal/shapes"
	"github.com/mcpgate/mcpgate/internal/suggest"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
)

// A catalog is an immutable snapshot of the upstreams and their tools.
type catalog struct {
	settings
	members  []member
	entries  []*entry // in the order of listing
	byName   map[string]*entry
	prompts  func() []*entry // named when first asked for
	scopes   *sync.Map       // the catalogs of /mcp/NAME, by name
	desks    []*desk
	replaced chan struct{} // closed when there is a newer catalog
}

// settings are what the configuration says of all calls. They pass from catalog
// to catalog.
type settings struct {
	models *ModelTable
	policy *policy.Policy
	ledger LedgerConfig
}

// An entry is a tool under the name that callers know it by.
type entry struct {
	name     string
	upstream *member
	tool     *tool
	// A shape has these as well, and its tool is the gateway's own.
	shape shapes.Shape
	desk  *desk
}

func newCatalog(members []member, s settings) *catalog {
	c := &catalog{settings: s, members: members, byName: map[string]*entry{}, replaced: make(chan struct{})}
	for i := range members {
		for _, tool := range members[i].tools {
			c.entries = append(c.entries, &entry{upstream: &members[i], tool: tool})
		}
	}
	assignNames(c.entries, shapeNames(members...)...)
	for _, e := range c.entries {
		c.byName[e.name] = e
	}
	c.addDesks()
	c.prompts, c.scopes = sync.OnceValue(func() []*entry { return promptEntries(members) }), new(sync.Map)
	return c
}

// await returns the first catalog that is ready, or the latest and an error if
// ctx ends before there is one.
func (g *Gateway) await(ctx context.Context, ready func(*catalog) bool) (*catalog, error) {
	for {
		c := g.seenFrom(ctx)
		if ready(c) {
			return c, nil
		}
		select {
		case <-c.replaced:
		case <-ctx.Done():
			return c, context.Cause(ctx)
		}
	}
}

// unseen names the upstreams of whose tools nothing is known yet.
func (c *catalog) unseen() []string {
	var names []string
	for _, m := range c.members {
		if m.phase == unseen {
			names = append(names, m.name)
		}
	}
	return names
}

// settled reports whether name is past depending on an upstream that is still
// starting. A remembered tool will do for a list, but not to check a call.
func (c *catalog) settled(name string) bool {
	if e, ok := c.byName[name]; ok {
		return !e.upstream.phase.starting()
	}
	return !slices.ContainsFunc(c.members, func(m member) bool { return m.phase.starting() && m.couldOwn(name) })
}

// find returns a tool of the caller's view. One that the policy hides looks unknown.
func (c *catalog) find(name string, opts seal.Options, view *policy.View) (*seal.Contract, error) {
	if e, ok := c.byName[name]; ok {
		if decision := view.Foresee(e.target()); decision.Effect == policy.Deny {
			return nil, concealed{c.unknown(name, opts, view), denialOf(decision)}
		}
		if e.tool.withheld {
			return nil, unapproved(e)
		}
		if contract := e.tool.contract(opts); contract != nil {
			return contract, nil
		}
	}
	return nil, c.unknown(name, opts, view)
}

func (c *catalog) unknown(name string, opts seal.Options, view *policy.View) error {
	if meant, ok := c.closest(name, opts, view); ok {
		return fmt.Errorf("%w %.128q; did you mean `%s`?", ErrUnknownTool, name, meant)
	}
	return fmt.Errorf("%w %.128q; list the tools to see their names", ErrUnknownTool, name)
}

// closest returns the listed name that a caller most likely meant.
func (c *catalog) closest(name string, opts seal.Options, view *policy.View) (string, bool) {
	var listed, bare []string
	for _, e := range c.entries {
		if e.upstream.phase != down && e.shownTo(view) && e.tool.contract(opts) != nil {
			listed, bare = append(listed, e.name), append(bare, e.tool.name)
		}
	}
	if meant, ok := suggest.Closest(name, listed); ok {
		return meant, true
	}
	// Models often leave the prefix off, or put their client's before it.
	if i := strings.LastIndex(name, "__"); i >= 0 {
		name = name[i+len("__"):]
	}
	if meant, ok := suggest.Closest(name, bare); ok {
		return listed[slices.Index(bare, meant)], true
	}
	return "", false
}

// ListTools returns the definitions of the caller's tools, as MCP lists them,
// each with its contract for an input schema. It waits only for upstreams that
// are starting and were never seen, and only as long as [Config.ListWait].
func (g *Gateway) ListTools(ctx context.Context, caller Caller) ([]json.RawMessage, error) {
	patience, cancel := context.WithDeadline(ctx, g.listDeadline())
	defer cancel()
	c, err := g.await(patience, func(c *catalog) bool { return len(c.unseen()) == 0 })
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		g.log.Warn("listing without upstreams that are still starting", "upstreams", c.unseen())
	}
	row, err := c.models.Resolve(caller)
	if err != nil {
		return nil, err
	}
	opts, view := c.models.sealing(row), c.viewOf(caller)
	c = c.inShape(row.Shape, view)
	definitions := make([]json.RawMessage, 0, len(c.entries))
	for _, e := range c.entries {
		if e.upstream.phase == down || !e.shownTo(view) {
			continue
		}
		if contract := e.tool.contract(opts); contract != nil {
			definitions = append(definitions, e.tool.withOutput(ctx, e.definition(contract)))
		}
	}
	return definitions, nil
}
