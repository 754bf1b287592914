package gateway

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/mcpgate/mcpgate/internal/shapes"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A Shape is the form in which a caller is offered file editing, if an upstream
// has an [Editor]. Empty leaves the choice to later rows.
type Shape string

// The shapes, and the tools that they are listed as.
const (
	ShapeNone       Shape = "none"        // the upstream's own tools
	ShapeEdit       Shape = "edit"        // Edit
	ShapeTextEditor Shape = "text_editor" // str_replace_based_edit_tool
	ShapeApplyPatch Shape = "apply_patch" // apply_patch
)

func (s Shape) check() error {
	if s != "" && s != ShapeNone && shapes.Shape(s).Name() == "" {
		return fmt.Errorf("unknown shape %q; use edit, text_editor, apply_patch or none", s)
	}
	return nil
}

// A desk is an upstream with an editor, as one catalog knows it.
type desk struct {
	*Editor
	upstream *member
	tools    map[string]*entry // by the upstream's own names
	// catalogs are for the callers of each shape. There are none unless the
	// upstream can both read and write.
	catalogs map[Shape]func() *catalog
}

// shapeNames returns the names that no other tool may have. That holds for all
// callers alike, so that a tool has one name.
func shapeNames(members ...member) []string {
	if !slices.ContainsFunc(members, func(m member) bool { return m.editor != nil }) {
		return nil
	}
	var names []string
	for _, shape := range shapes.All() {
		names = append(names, shape.Name())
	}
	return names
}

func (c *catalog) addDesks() {
	for i := range c.members {
		m := &c.members[i]
		if m.editor == nil {
			continue
		}
		d := &desk{Editor: m.editor, upstream: m, tools: map[string]*entry{}, catalogs: map[Shape]func() *catalog{}}
		for _, e := range c.entries {
			if e.upstream == m {
				d.tools[e.tool.name] = e
			}
		}
		if c.desks = append(c.desks, d); d.tools[d.Read.Name] == nil || d.tools[d.Write.Name] == nil {
			continue
		}
		for _, shape := range shapes.All() {
			d.catalogs[Shape(shape)] = sync.OnceValue(func() *catalog { return c.withShape(d, shape) })
		}
	}
}

// withShape returns a copy in which a shape has the place of a desk's editing tools.
func (c *catalog) withShape(d *desk, shape shapes.Shape) *catalog {
	listed := upstreams.Tool{Name: shape.Name(), Definition: shape.Definition()}
	native := &entry{name: listed.Name, upstream: d.upstream, tool: newTool(listed, Override{}, d.upstream.approval.log), shape: shape, desk: d}

	shaped := *c
	shaped.entries, shaped.byName = nil, maps.Clone(c.byName)
	for _, e := range c.entries {
		if e.upstream != d.upstream || !d.replaces(e.tool.name) {
			shaped.entries = append(shaped.entries, e)
			continue
		}
		if delete(shaped.byName, e.name); e.tool.name == d.Write.Name {
			shaped.entries, shaped.byName[native.name] = append(shaped.entries, native), native
		}
	}
	return &shaped
}

// inShape returns the catalog as a caller with that shape has it. Its editor is
// the first that the policy lets it read and write with. One that is down is
// not passed over, or a call would edit another server's file of the same name.
func (c *catalog) inShape(shape Shape, view *policy.View) *catalog {
	for _, d := range c.desks {
		if d.mayUse(d.Read.Name, view) && d.mayUse(d.Write.Name, view) {
			if shaped := d.catalogs[shape]; shaped != nil {
				return shaped()
			}
			break
		}
	}
	return c
}

func (d *desk) mayUse(tool string, view *policy.View) bool {
	target := policy.Target{Kind: policy.Tool, Upstream: d.upstream.name, Name: tool, ReadOnly: tool == d.Read.Name}
	if e := d.tools[tool]; e != nil {
		target = e.target()
	}
	return view.Foresee(target).Effect != policy.Deny
}
