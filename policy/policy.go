// Package policy decides who may see and use which tools, prompts and
// resources. It does no I/O.
//
// A [Policy] is an ordered list of rules. The first rule that matches decides,
// and what no rule matches is denied. A nil *Policy allows everything.
package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// An Effect is what a rule does with a request that it matches.
type Effect string

// The effects.
const (
	Allow Effect = "allow"
	Deny  Effect = "deny"
	// Ask allows a request once a person has confirmed it.
	Ask Effect = "ask"
)

// DefaultRule names the rule that denies what no other rule matches.
const DefaultRule = "default"

// A Rule gives an effect to the requests that it matches.
type Rule struct {
	// Name identifies it in decisions. The default is its place, as "rules[0]".
	Name   string
	Effect Effect
	Match
	// When is a CEL condition that must also hold. It sees args, caller, groups,
	// claims, upstream and name. If it cannot be evaluated, the request is
	// denied, whatever the effect.
	When string
	// Message is for whoever is denied or asked.
	Message string
}

// A Caller is an identity that was proved, not one that was merely claimed.
type Caller struct {
	Name   string
	Groups []string
	// Claims is a JSON object, or empty.
	Claims json.RawMessage
}

// A Kind is a sort of thing that an upstream offers.
type Kind string

// The kinds.
const (
	Tool     Kind = "tool"
	Prompt   Kind = "prompt"
	Resource Kind = "resource"
	// Template stands for all the resources that a URI template can name.
	Template Kind = "template"
)

// A Target is what a caller wants to see or use.
type Target struct {
	Kind     Kind
	Upstream string
	// Name is the upstream's own name for it, or its URI or URI template.
	Name string
	// ReadOnly is a tool's readOnlyHint, which its upstream claims and nobody verifies.
	ReadOnly bool
}

// A Policy is immutable, and safe for concurrent use.
type Policy struct {
	rules  []rule
	limits []Limit
}

type rule struct {
	Rule
	condition *condition // nil without When
}

// An Error is a mistake in a rule or a limit.
type Error struct {
	// Path says where, as in "rules[2].when" or "limits[0]".
	Path    string
	Message string
}

func (e *Error) Error() string { return e.Path + ": " + e.Message }

// New compiles a policy. Its error joins an [*Error] for each mistake. The
// slices and maps in rules and limits must not change afterwards.
func New(rules []Rule, limits []Limit) (*Policy, error) {
	env, err := newEnvironment()
	if err != nil {
		return nil, err
	}
	p := &Policy{}
	check := checker{names: map[string]bool{DefaultRule: true}}
	for i, r := range rules {
		path := fmt.Sprintf("rules[%d]", i)
		r.Name = check.name(path, r.Name)
		check.match(path, r.Match)
		if r.Effect != Allow && r.Effect != Deny && r.Effect != Ask {
			check.errorf(path, "a rule needs an effect: allow, deny or ask")
		}
		compiled := rule{Rule: r}
		if r.When != "" {
			if compiled.condition, err = compile(env, r.When); err != nil {
				check.errorf(path+".when", "%v", err)
			}
		}
		p.rules = append(p.rules, compiled)
	}
	for i, l := range limits {
		path := fmt.Sprintf("limits[%d]", i)
		l.Name = check.name(path, l.Name)
		check.match(path, l.Match)
		check.limit(path, l)
		p.limits = append(p.limits, l)
	}
	if err := errors.Join(check.errs...); err != nil {
		return nil, err
	}
	return p, nil
}

// Unmatched returns an error for each glob in a rule's or a limit's Tools that
// matches none of tools. In a rule that denies, such a typo lets calls through.
func (p *Policy) Unmatched(tools []Target) []error {
	if p == nil {
		return nil
	}
	var check checker
	try := func(path string, m Match) {
		for _, glob := range m.Tools {
			alone := Match{Upstreams: m.Upstreams, Tools: []string{glob}}
			if !slices.ContainsFunc(tools, func(t Target) bool { return alone.covers(t) == coversAll }) {
				check.errorf(path+".tools", "%q matches no tool; a rule goes by the upstream's own names", glob)
			}
		}
	}
	for i, r := range p.rules {
		try(fmt.Sprintf("rules[%d]", i), r.Match)
	}
	for i, l := range p.limits {
		try(fmt.Sprintf("limits[%d]", i), l.Match)
	}
	return check.errs
}

// A checker collects the mistakes of one policy.
type checker struct {
	names map[string]bool
	errs  []error
}

func (c *checker) errorf(path, format string, args ...any) {
	c.errs = append(c.errs, &Error{Path: path, Message: fmt.Sprintf(format, args...)})
}

func (c *checker) name(path, given string) string {
	name := cmp.Or(given, path)
	if c.names[name] {
		c.errorf(path+".name", "the name %q is taken; a denial names its rule, so give each its own", name)
	}
	c.names[name] = true
	return name
}
