package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/suggest"
	"github.com/mcpgate/mcpgate/policy"
)

type policySection struct {
	Rules  []policyRule  `key:"rules" help:"the first rule that matches decides; what none matches is denied"`
	Preset string        `key:"preset" choices:"read-only" help:"a last rule, which allows prompts, resources and the tools that claim to be read-only"`
	Limits []policyLimit `key:"limits" help:"rate limits; all that match apply"`
}

type policyMatch struct {
	Callers   []string      `key:"callers" help:"globs of callers' names"`
	Groups    []string      `key:"groups" help:"globs of groups"`
	Claims    named[string] `key:"claims" help:"a glob for each claim that must match"`
	Upstreams []string      `key:"upstreams" help:"globs of upstreams' names"`
	Tools     []string      `key:"tools" help:"globs of tools, by their upstream's own names"`
	Prompts   []string      `key:"prompts" help:"globs of prompts, by their upstream's own names"`
	Resources []string      `key:"resources" help:"globs of URIs"`
	ReadOnly  *bool         `key:"read_only" help:"true leaves out the tools that do not claim to be read-only"`
}

type policyRule struct {
	Name   string `key:"name" help:"what a denial calls this rule"`
	Effect string `key:"effect" choices:"allow deny ask" help:"what the rule does with what it matches"`
	policyMatch
	When    string `key:"when" help:"a CEL condition, which sees args, caller, groups, claims, upstream and name"`
	Message string `key:"message" help:"for whoever is denied or asked"`
}

type policyLimit struct {
	Name string `key:"name" help:"what a refusal calls this limit"`
	policyMatch
	Rate callRate `key:"rate" help:"calls in a time, such as 10/m or 500/12h"`
	Per  string   `key:"per" choices:"caller-and-tool caller tool" help:"what has an allowance of its own; the default is caller-and-tool"`
}

// decode is strict even in a client's file: a key that was ignored would leave
// its rule matching more than it says.
func (p *policySection) decode(d *decoder, node *yaml.Node, at location) {
	at.inClientFile = false
	d.decodeStruct(node, at, p)
}

// callRate is a number of calls in a time.
type callRate string

// UnmarshalText accepts CALLS/TIME, where a time of one unit needs no number.
func (r *callRate) UnmarshalText(text []byte) error {
	*r = callRate(text)
	if calls, period := r.parts(); calls < 1 || period <= 0 {
		return fmt.Errorf("%q is not a rate; write calls and a time, as in 5/s, 10/m or 500/24h", text)
	}
	return nil
}

// parts returns zero for a part that it cannot read.
func (r callRate) parts() (calls int, period time.Duration) {
	count, unit, _ := strings.Cut(string(r), "/")
	calls, _ = strconv.Atoi(count)
	if period, _ = time.ParseDuration(unit); period == 0 && slices.Contains([]string{"s", "m", "h"}, unit) {
		period, _ = time.ParseDuration("1" + unit)
	}
	return calls, period
}

// A policyReader compiles the policy section, once the upstreams are known.
type policyReader struct {
	*decoder
	upstreams []gateway.Upstream
	locations map[string]location // by key
}

// policy returns nil if the file has no policy.
func (d *decoder) policy(section *policySection, tree *yaml.Node, top location, upstreams []gateway.Upstream) *policy.Policy {
	r := policyReader{decoder: d, upstreams: upstreams, locations: map[string]location{}}
	for _, member := range d.members(tree, top) {
		if member.name == "policy" {
			r.locate(member.value, member.at)
		} else if _, near := suggest.Closest(member.name, []string{"policy"}); near {
			// In a client's file it would be ignored, and everything allowed.
			d.errorf(member.at, `unknown key; did you mean "policy"?`)
		}
	}
	if section == nil || len(d.errs) > 0 {
		return nil
	}

	var rules []policy.Rule
	for i, rule := range section.Rules {
		match := r.match(fmt.Sprintf("rules[%d]", i), rule.policyMatch)
		rules = append(rules, policy.Rule{Name: rule.Name, Effect: policy.Effect(rule.Effect), Match: match, When: rule.When, Message: rule.Message})
	}
	if section.Preset != "" {
		rules = append(rules, policy.Rule{Name: section.Preset, Effect: policy.Allow, Match: policy.Match{ReadOnly: true}})
	}
	if len(rules) == 0 {
		d.errorf(r.locations["policy"], "a policy with no rules would deny everything; to only limit rates, add `rules: [{effect: allow}]`")
	}
	var limits []policy.Limit
	for i, limit := range section.Limits {
		calls, period := limit.Rate.parts()
		match := r.match(fmt.Sprintf("limits[%d]", i), limit.policyMatch)
		limits = append(limits, policy.Limit{Name: limit.Name, Match: match, Calls: calls, Period: period, Per: policy.Scope(limit.Per)})
	}
	compiled, err := policy.New(rules, limits)
	r.report(err)
	return compiled
}

// locate records where each value is, and refuses empty ones. Elsewhere those keep
// the default, but here that would turn "callers:" into everyone.
func (r policyReader) locate(node *yaml.Node, at location) {
	r.locations[at.key] = at
	node = unalias(node)
	switch text, _ := template(node.Value).expand(os.LookupEnv); {
	case userfile.IsNull(node) || text == "" && len(node.Content) == 0:
		r.errorf(at, "this is empty, which could mean all or nothing; fill it in or remove it")
	case node.Kind == yaml.MappingNode:
		for _, member := range r.members(node, at) {
			r.locate(member.value, member.at)
		}
	case node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			r.locate(item, location{source: at.source, line: item.Line, key: fmt.Sprintf("%s[%d]", at.key, i)})
		}
	}
}

func (r policyReader) at(path string) location {
	return cmp.Or(r.locations["policy."+path], r.locations["policy"])
}

func (r policyReader) report(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			r.report(err)
		}
	} else if invalid, ok := errors.AsType[*policy.Error](err); ok {
		r.errorf(r.at(invalid.Path), "%s", invalid.Message)
	} else if err != nil {
		r.errorf(r.locations["policy"], "%v", err)
	}
}

// match converts m, and reports the mistakes that would make a rule match nothing,
// and so let through what it was written to deny.
func (r policyReader) match(path string, m policyMatch) policy.Match {
	var names []string
	for _, u := range r.upstreams {
		names = append(names, u.Name)
		r.checkShapeNames(path, m, u)
		for key, globs := range map[string][]string{"tools": m.Tools, "prompts": m.Prompts} {
			for _, glob := range globs {
				if bare, ok := strings.CutPrefix(glob, u.Name+"__"); ok {
					r.errorf(r.at(path+"."+key), "a rule goes by the upstream's own names; write `upstreams: [%s]` and `%s: [%q]`", u.Name, key, bare)
				}
			}
		}
	}
	for _, name := range m.Upstreams {
		if strings.ContainsAny(name, "*?") || slices.Contains(names, name) {
			continue
		}
		if suggestion, ok := suggest.Closest(name, names); ok {
			r.warnf(r.at(path+".upstreams"), "no upstream is named %q; did you mean %q?", name, suggestion)
		} else {
			r.warnf(r.at(path+".upstreams"), "no upstream is named %q", name)
		}
	}
	if m.ReadOnly != nil && !*m.ReadOnly {
		r.errorf(r.at(path+".read_only"), "false does not pick the tools that write; put a rule with `read_only: true` first, and match the rest after it")
	}
	claims := map[string][]string{}
	for _, claim := range m.Claims {
		claims[claim.name] = []string{claim.value}
	}
	return policy.Match{
		Callers: m.Callers, Groups: m.Groups, Claims: claims, Upstreams: m.Upstreams,
		Tools: m.Tools, Prompts: m.Prompts, Resources: m.Resources, ReadOnly: m.ReadOnly != nil,
	}
}
