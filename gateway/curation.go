package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/suggest"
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
	// Schema may be nil.
	Schema *seal.Overrides
}

// Hides returns why a tool is hidden, or "" if it is not.
func (c Curation) Hides(tool string) string {
	matches := func(glob string) bool { return matchesName(glob, tool) }
	if i := slices.IndexFunc(c.Exclude, matches); i >= 0 {
		return fmt.Sprintf("exclude has %q", c.Exclude[i])
	}
	if c.Include != nil && !slices.ContainsFunc(c.Include, matches) {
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
	check := func(key, name string, matches func(tool string) bool) {
		if slices.ContainsFunc(tools, matches) {
			return
		}
		text := fmt.Sprintf("%s has %q, which matches no tool", key, name)
		if meant, ok := suggest.Closest(name, tools); ok {
			text += fmt.Sprintf("; did you mean %q?", meant)
		}
		found = append(found, text)
	}
	for _, glob := range c.Include {
		check("include", glob, func(tool string) bool { return matchesName(glob, tool) })
	}
	for _, glob := range c.Exclude {
		check("exclude", glob, func(tool string) bool { return matchesName(glob, tool) })
	}
	for _, name := range slices.Sorted(maps.Keys(c.Overrides)) {
		check("overrides", name, func(tool string) bool { return tool == name })
	}
	return found
}

// matchesName is not path.Match, whose * stops at the "/" in some tools' names.
func matchesName(glob, name string) bool {
	if !strings.ContainsAny(glob, "*?") {
		return glob == name
	}
	pattern, text := []rune(glob), []rune(name)
	p, star, resume := 0, -1, 0
	for t := 0; t < len(text); {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p, star, resume = p+1, p, t
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == text[t]):
			p, t = p+1, t+1
		case star >= 0:
			resume++
			p, t = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(string(pattern[p:]), "*") == ""
}

// stem is what follows the prefix in the tool's listed name.
func (t *tool) stem() string { return cmp.Or(t.override.Rename, t.name) }
