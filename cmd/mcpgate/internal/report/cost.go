package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/glob"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// A Cost is what the served tools of an upstream or a toolset add to each request to a model.
type Cost struct {
	Name   string `json:"name"`
	Tools  int    `json:"tools"`
	Tokens int    `json:"tokens"`
	// Unmatched are a toolset's globs that match no served tool.
	Unmatched []string `json:"unmatched,omitempty"`
}

// UpstreamCost returns the cost of one upstream.
func UpstreamCost(s gateway.UpstreamStatus) Cost {
	return costOf(s.Name, []string{"*"}, s)
}

// ToolsetCosts returns the cost of each toolset, by name.
func ToolsetCosts(toolsets map[string][]string, all []gateway.UpstreamStatus) []Cost {
	var costs []Cost
	for _, name := range slices.Sorted(maps.Keys(toolsets)) {
		cost := costOf(name, toolsets[name], all...)
		for _, pattern := range toolsets[name] {
			if costOf(name, []string{pattern}, all...).Tools == 0 {
				cost.Unmatched = append(cost.Unmatched, pattern)
			}
		}
		costs = append(costs, cost)
	}
	return costs
}

func costOf(name string, globs []string, all ...gateway.UpstreamStatus) Cost {
	cost := Cost{Name: name}
	for _, s := range all {
		for _, tool := range s.Tools {
			if tool.State == gateway.ToolServed && glob.MatchAny(globs, tool.ListedAs) {
				cost.Tools, cost.Tokens = cost.Tools+1, cost.Tokens+tool.Tokens
			}
		}
	}
	return cost
}

func (c Cost) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s, about %s in every request\n", Count(c.Tools, "tool"), Count(c.Tokens, "token"))
	for _, pattern := range c.Unmatched {
		fmt.Fprintf(&text, "  note: %s matches no served tool; a toolset goes by listed names, with their prefixes\n", printable.Line(pattern))
	}
	return text.String()
}
