package gateway

import (
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/seal"
)

// A Curation says which of an upstream's tools are served, and in what form.
// It goes by the upstream's own names.
type Curation struct {
	// Include and Exclude are globs, in which * is any text and ? any character.
	// A nil Include takes every tool, and an empty one none. Exclude wins.
	Include, Exclude []string
	// Overrides are by the tool's name.
	Overrides map[string]Override
}

// An Override changes how one tool is served.
type Override struct {
	// Hide makes the tool unknown to callers.
	Hide bool
	// Rename replaces its name. The upstream's prefix still goes in front.
	Rename string
	// Describe replaces its description, unless it is nil.
	Describe *string
	// OnMismatch, unless empty, holds for this tool in place of the caller's own.
	OnMismatch seal.Mismatch
	// AlwaysList keeps it in a list that has search in place of the other tools, and
	// asks a client that defers tools to load this one at once.
	AlwaysList bool
	// Schema may be nil.
	Schema *seal.Overrides
}

// Hides returns why a tool is hidden, or "" if it is not.
func (c Curation) Hides(tool string) string {
	own := Curation{c.Include, c.Exclude, map[string]Override{tool: c.Overrides[tool]}} // The other overrides need no converting.
	return own.internal().Hides(tool)
}

// Unmatched describes each glob and override that fits none of the tools.
func (c Curation) Unmatched(tools []string) []string { return c.internal().Unmatched(tools) }

func (c Curation) internal() catalog.Curation {
	overrides := make(map[string]catalog.Override, len(c.Overrides))
	for tool, override := range c.Overrides {
		overrides[tool] = catalog.Override(override)
	}
	return catalog.Curation{Include: c.Include, Exclude: c.Exclude, Overrides: overrides}
}
