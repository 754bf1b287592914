package policy

import (
	"slices"
	"strings"
	"unicode/utf8"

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

// match refuses the syntax of richer globs, which would silently deny nothing.
// Callers, claims and URIs can have these characters of their own.
func (c *checker) match(path string, m Match) {
	refuse := func(field string, globs []string) {
		for _, glob := range globs {
			if strings.ContainsAny(glob, "[{|^$") {
				c.mistake(path+"."+field, "%q is not a glob, whose only wildcards are * and ?; list the alternatives one by one", glob)
			}
		}
	}
	refuse("upstreams", m.Upstreams)
	refuse("tools", m.Tools)
	refuse("prompts", m.Prompts)
}

// concerns reports whether the fields about callers match.
func (m *Match) concerns(caller Caller, claims jsontree.Value) bool {
	if len(m.Callers) > 0 && !matchAny(m.Callers, caller.Name) {
		return false
	}
	if len(m.Groups) > 0 && !slices.ContainsFunc(caller.Groups, func(group string) bool { return matchAny(m.Groups, group) }) {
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
		return matchAny(globs, value.Text)
	}
}

// coverage says how much of a target a match takes in. Only a template, which
// stands for many resources, can be covered in part.
type coverage int

const (
	never coverage = iota
	maybe
	surely
)

// covers judges the fields about targets.
func (m *Match) covers(t Target) coverage {
	switch {
	case len(m.Upstreams) > 0 && !matchAny(m.Upstreams, t.Upstream), m.ReadOnly && t.Kind == Tool && !t.ReadOnly:
		return never
	case len(m.Tools)+len(m.Prompts)+len(m.Resources) == 0,
		t.Kind == Tool && matchAny(m.Tools, t.Name),
		t.Kind == Prompt && matchAny(m.Prompts, t.Name),
		t.Kind == Resource && matchAny(m.Resources, t.Name):
		return surely
	case t.Kind == Template:
		return coverTemplate(m.Resources, t.Name)
	}
	return never
}

func matchAny(globs []string, text string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return matchGlob(glob, text) })
}

// matchGlob only ever returns to the last star, so it takes at most
// len(glob) × len(text) steps. Unlike path.Match, its stars cross slashes.
func matchGlob(glob, text string) bool {
	g, t := 0, 0
	afterStar, resume := -1, 0
	for t < len(text) {
		switch {
		case g < len(glob) && glob[g] == '*':
			g++
			afterStar, resume = g, t
		case g < len(glob) && glob[g] == '?':
			_, size := utf8.DecodeRuneInString(text[t:])
			g, t = g+1, t+size
		case g < len(glob) && glob[g] == text[t]:
			g, t = g+1, t+1
		case afterStar >= 0:
			_, size := utf8.DecodeRuneInString(text[resume:])
			resume += size
			g, t = afterStar, resume
		default:
			return false
		}
	}
	return strings.Trim(glob[g:], "*") == ""
}
