package edittool

import (
	"context"
	"fmt"
	"slices"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/shapes"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/upstreams"
)

// Tools are the edit tools of one gateway.
type Tools struct {
	// writing is full while a call may change files, so that no edit writes back a
	// stale text. It is a channel so that waiting for it can be cancelled.
	writing chan struct{}
}

// New returns the edit tools for a gateway.
func New() *Tools { return &Tools{writing: make(chan struct{}, 1)} }

// A target is an upstream with an editor, as one catalog knows it.
type target struct {
	*Editor
	upstream *catalog.Upstream
	entries  map[string]*catalog.Entry // by the upstream's own names
}

// Offer returns a view's catalog with the edit tool that the caller's row asks for.
// Its files are those of the first editor that the policy lets it read and write with.
// One that is down is not passed over, or a call would edit another server's file of
// the same name.
func (t *Tools) Offer(view *catalog.View) *catalog.Catalog {
	type targetsKey struct{}
	type offer struct {
		target *target
		shape  shapes.Shape
	}
	c := view.Catalog
	targets := catalog.Cached(c, targetsKey{}, func() []*target { return targetsOf(c) })
	var o offer
	i := slices.IndexFunc(targets, func(t *target) bool { return t.mayUse(t.Read.Name, view.Rules) && t.mayUse(t.Write.Name, view.Rules) })
	if i >= 0 && view.Row.Shape.Name() != "" && targets[i].canEdit() {
		o = offer{targets[i], view.Row.Shape}
	}
	return catalog.Cached(c, o, func() *catalog.Catalog { return c.WithEntries(t.entries(c, o.target, o.shape)) })
}

func targetsOf(c *catalog.Catalog) []*target {
	var targets []*target
	for i := range c.Upstreams {
		editor, ok := c.Upstreams[i].Extension.(*Editor)
		if !ok {
			continue
		}
		t := &target{Editor: editor, upstream: &c.Upstreams[i], entries: map[string]*catalog.Entry{}}
		for _, e := range c.Entries {
			if e.Upstream == t.upstream {
				t.entries[e.Tool.Name] = e
			}
		}
		targets = append(targets, t)
	}
	return targets
}

// entries puts an edit tool in the place of the tools of a target, which may be
// nil, and makes every other tool that changes files wait for edits.
func (t *Tools) entries(c *catalog.Catalog, edited *target, shape shapes.Shape) []*catalog.Entry {
	var entries []*catalog.Entry
	for _, e := range c.Entries {
		editor, ok := e.Upstream.Extension.(*Editor)
		offered := *e
		switch {
		case !ok || !editor.changesFiles(e.Tool.Name):
			entries = append(entries, e)
		case edited == nil || e.Upstream != edited.upstream || !editor.replaces(e.Tool.Name):
			offered.Handler = exclusive{e.Handler, t}
			entries = append(entries, &offered)
		case e.Tool.Name == editor.Write.Name:
			// It keeps the policy's target, so the edit tool is for whoever may write.
			offered.Name, offered.Handler = shape.Name(), &handler{t, edited, shape}
			override := catalog.Override{AlwaysList: e.Tool.Override.AlwaysList}
			offered.Tool = catalog.NewTool(upstreams.Tool{Name: shape.Name(), Definition: shape.Definition()}, override, e.Upstream.Log)
			entries = append(entries, &offered)
		}
	}
	return entries
}

func (t *target) canEdit() bool {
	return t.entries[t.Read.Name] != nil && t.entries[t.Write.Name] != nil
}

func (t *target) mayUse(tool string, rules *policy.View) bool {
	if e := t.entries[tool]; e != nil {
		return authz.Visible(rules, e.Target)
	}
	return authz.Visible(rules, policy.Target{Kind: policy.Tool, Upstream: t.upstream.Name, Name: tool, ReadOnly: tool == t.Read.Name})
}

// serverFor returns the editor's tools, less the optional ones that a caller cannot have.
func (t *target) serverFor(rules *policy.View) shapes.Server {
	s := t.Server
	for _, tool := range []*shapes.Tool{&s.MakeFolder, &s.Move, &s.Delete, &s.List, &s.ReadBytes} {
		if t.entries[tool.Name] == nil || !t.mayUse(tool.Name, rules) {
			*tool = shapes.Tool{}
		}
	}
	return s
}

// exclusively runs a call that may change files, once no other such call is running.
func (t *Tools) exclusively(ctx context.Context, run func() outcome.Outcome) outcome.Outcome {
	select {
	case t.writing <- struct{}{}:
		defer func() { <-t.writing }()
		return run()
	case <-ctx.Done():
		return outcome.Failed(fmt.Errorf("%w: another edit was still being made: %w", upstreams.ErrNotSent, context.Cause(ctx)))
	}
}

// exclusive is the handler of an upstream's own tool that changes files.
type exclusive struct {
	catalog.Handler
	tools *Tools
}

func (h exclusive) Run(ctx context.Context, call *catalog.Call, pipeline catalog.Pipeline) outcome.Outcome {
	return h.tools.exclusively(ctx, func() outcome.Outcome { return h.Handler.Run(ctx, call, pipeline) })
}
