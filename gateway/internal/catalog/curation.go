package catalog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/mcpgate/mcpgate/internal/glob"
	"github.com/mcpgate/mcpgate/internal/suggest"
	"github.com/mcpgate/mcpgate/seal"
)

// A Curation has the fields of gateway.Curation, which documents them.
type Curation struct {
	Include, Exclude []string
	Overrides        map[string]Override
}

// An Override has the fields of gateway.Override.
type Override struct {
	Hide       bool
	Rename     string
	Describe   *string
	OnMismatch seal.Mismatch
	AlwaysList bool
	Schema     *seal.Overrides
}

// Hides returns why a tool is hidden, or "" if it is not.
func (c Curation) Hides(tool string) string {
	if i := slices.IndexFunc(c.Exclude, func(pattern string) bool { return glob.Match(pattern, tool) }); i >= 0 {
		return fmt.Sprintf("exclude has %q", c.Exclude[i])
	}
	if c.Include != nil && !glob.MatchAny(c.Include, tool) {
		return "nothing in include matches it"
	}
	if c.Overrides[tool].Hide {
		return "its override has hide"
	}
	return ""
}

// Unmatched describes each glob and override that fits none of the tools.
func (c Curation) Unmatched(tools []string) []string {
	var found []string
	check := func(key string, patterns []string, match func(pattern, tool string) bool) {
		for _, pattern := range patterns {
			if slices.ContainsFunc(tools, func(tool string) bool { return match(pattern, tool) }) {
				continue
			}
			text := fmt.Sprintf("%s has %q, which matches no tool", key, pattern)
			if meant, ok := suggest.Closest(pattern, tools); ok {
				text += fmt.Sprintf("; did you mean %q?", meant)
			}
			found = append(found, text)
		}
	}
	check("include", c.Include, glob.Match)
	check("exclude", c.Exclude, glob.Match)
	check("overrides", slices.Sorted(maps.Keys(c.Overrides)), func(name, tool string) bool { return name == tool })
	return found
}
