package provider

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/seal"
)

// What Anthropic allows one request, summed over its strict tools.
const (
	maxStrictTools = 20
	maxOptional    = 24
	maxUnions      = 16
)

// unbounded stands for an infinite count, and keeps sums from overflowing.
const unbounded = 1 << 20

type cost struct{ tools, optional, unions int }

func (c cost) plus(d cost) cost {
	return cost{c.tools + d.tools, min(c.optional+d.optional, unbounded), min(c.unions+d.unions, unbounded)}
}

// weight is the part of the budgets that c takes, on a common scale.
func (c cost) weight() int { return c.optional*maxUnions + c.unions*maxOptional }

// A Loose tool is one that goes without strict, though its row asks for it.
type Loose struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// HasBudget reports whether Anthropic's limits apply. They are Claude's, also
// behind another vendor's API, and not those of a local server that copies Claude's.
func (f Format) HasBudget(profile seal.Profile) bool {
	return f == Anthropic && profile != seal.Local || profile == seal.Anthropic
}

// FitBudget turns Strict off for the tools that Anthropic's limits leave no room
// for. The tools named in first take priority, then those that change things;
// among equals the cheaper, so that more fit.
func FitBudget(tools []Tool, first []string) []Loose {
	costs := make([]cost, len(tools))
	order := make([]int, len(tools))
	for i, tool := range tools {
		costs[i], order[i] = costOf(tool), i
	}
	rank := func(i int) int {
		if named := slices.Index(first, tools[i].Name); named >= 0 {
			return named
		}
		return len(first) + int(tools[i].Effect)
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(rank(a)-rank(b), costs[a].weight()-costs[b].weight())
	})

	var used cost
	var loose []Loose
	for _, i := range order {
		if tools[i].Native {
			continue
		}
		if reason := overBudget(used, costs[i]); reason != "" {
			tools[i].Strict = false
			loose = append(loose, Loose{tools[i].Name, reason})
		} else {
			used = used.plus(costs[i])
		}
	}
	return loose
}

func overBudget(used, c cost) string {
	switch {
	case c.optional == unbounded || c.unions == unbounded:
		return "its schema is recursive, or too large to count"
	case c.optional > maxOptional:
		return fmt.Sprintf("it has %d optional parameters, and a request may have %d", c.optional, maxOptional)
	case c.unions > maxUnions:
		return fmt.Sprintf("it has %d unions, and a request may have %d", c.unions, maxUnions)
	case used.tools+c.tools > maxStrictTools:
		return fmt.Sprintf("a request may have %d strict tools, and those are taken", maxStrictTools)
	case used.optional+c.optional > maxOptional:
		return fmt.Sprintf("it needs %d of the %d optional parameters, with %d left", c.optional, maxOptional, maxOptional-used.optional)
	case used.unions+c.unions > maxUnions:
		return fmt.Sprintf("it needs %d of the %d unions, with %d left", c.unions, maxUnions, maxUnions-used.unions)
	}
	return ""
}

func costOf(tool Tool) cost {
	root, err := jsontree.Parse(tool.Schema)
	if err != nil {
		return cost{1, unbounded, unbounded}
	}
	c := counter{root: root, refs: map[string]cost{}}
	return c.count(root).plus(cost{tools: 1})
}

// A counter charges a shared definition at each use. Anthropic does not say how
// it counts them, and no other way gives more.
type counter struct {
	root jsontree.Value
	refs map[string]cost
}

func (c counter) count(schema jsontree.Value) cost {
	var total cost
	if kind, _ := schema.Get("type"); kind.Kind == jsontree.Array || schema.Has("anyOf") {
		total.unions = 1
	}
	required, _ := schema.Get("required")
	for _, keyword := range schema.Members {
		switch keyword.Key {
		case "properties":
			for _, property := range keyword.Value.Members {
				if !slices.ContainsFunc(required.Items, jsontree.Str(property.Key).Equal) {
					total.optional++
				}
				total = total.plus(c.count(property.Value))
			}
		case "items", "additionalProperties":
			total = total.plus(c.count(keyword.Value))
		case "anyOf", "prefixItems":
			for _, branch := range keyword.Value.Items {
				total = total.plus(c.count(branch))
			}
		case "$ref":
			total = total.plus(c.follow(keyword.Value.Text))
		}
	}
	return total
}

func (c counter) follow(ref string) cost {
	if _, known := c.refs[ref]; !known {
		c.refs[ref] = cost{optional: unbounded} // what a use inside itself finds
		pointer, err := url.PathUnescape(strings.TrimPrefix(ref, "#"))
		if target, found := c.root.At(jsontree.Split(pointer)...); err == nil && found {
			c.refs[ref] = c.count(target)
		}
	}
	return c.refs[ref]
}
