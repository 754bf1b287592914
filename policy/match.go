package policy

import (
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/glob"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A Match picks requests. Each field that is set must match, by any one of its
// globs. In a glob, * stands for any characters, / included, and ? for one.
type Match struct {
	Callers []string
	Groups  []string
	// Claims holds globs by a claim's name, or by a dotted path to a nested one.
	// A claim that is a list matches by any of its items.
	Claims    map[string][]string
	Upstreams []string
	// If any of these three is set, a kind that is not set does not match.
	Tools, Prompts, Resources []string
	// ReadOnly leaves out the tools that do not claim to be read-only.
	ReadOnly bool
}

// match refuses the syntax of richer globs, since a deny rule that used it would
// match nothing. Callers, claims and URIs are exempt: they can contain these characters.
func (c *checker) match(path string, m Match) {
	refuse := func(field string, globs []string) {
		for _, pattern := range globs {
			if strings.ContainsAny(pattern, "[{|^$") {
				c.errorf(path+"."+field, "%q is not a glob, whose only wildcards are * and ?; list the alternatives one by one", pattern)
			}
		}
	}
	refuse("upstreams", m.Upstreams)
	refuse("tools", m.Tools)
	refuse("prompts", m.Prompts)
}

// matchesCaller reports whether the fields about callers match.
func (m *Match) matchesCaller(caller Caller, claims jsontree.Value) bool {
	if len(m.Callers) > 0 && !glob.MatchAny(m.Callers, caller.Name) {
		return false
	}
	if len(m.Groups) > 0 && !slices.ContainsFunc(caller.Groups, func(group string) bool { return glob.MatchAny(m.Groups, group) }) {
		return false
	}
	for name, globs := range m.Claims {
		if !matchClaim(globs, claim(claims, name)) {
			return false
		}
	}
	return true
}

// claim tries the whole name first, since many claims are named by a URL.
func claim(claims jsontree.Value, name string) jsontree.Value {
	if value, ok := claims.Get(name); ok {
		return value
	}
	for key := range strings.SplitSeq(name, ".") {
		claims, _ = claims.Get(key)
	}
	return claims
}

func matchClaim(globs []string, value jsontree.Value) bool {
	switch value.Kind {
	case jsontree.Null, jsontree.Object:
		return false
	case jsontree.Array:
		return slices.ContainsFunc(value.Items, func(item jsontree.Value) bool { return matchClaim(globs, item) })
	default:
		return glob.MatchAny(globs, value.Text)
	}
}

// coverage says how much of a target a match includes. Only a template, which
// stands for many resources, can be covered in part.
type coverage int

const (
	coversNone coverage = iota
	coversSome
	coversAll
)

// covers compares t with the fields about targets.
func (m *Match) covers(t Target) coverage {
	switch {
	case len(m.Upstreams) > 0 && !glob.MatchAny(m.Upstreams, t.Upstream), m.ReadOnly && t.Kind == Tool && !t.ReadOnly:
		return coversNone
	case len(m.Tools)+len(m.Prompts)+len(m.Resources) == 0,
		t.Kind == Tool && glob.MatchAny(m.Tools, t.Name),
		t.Kind == Prompt && glob.MatchAny(m.Prompts, t.Name),
		t.Kind == Resource && glob.MatchAny(m.Resources, t.Name):
		return coversAll
	case t.Kind == Template:
		return coverTemplate(m.Resources, t.Name)
	}
	return coversNone
}
