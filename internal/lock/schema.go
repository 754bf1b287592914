package lock

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// schema compares two canonical schemas, keyword by keyword. What it cannot
// show to be harmless, it calls breaking.
func (c *comparison) schema(p pair) {
	if !p.both(jsontree.Object) {
		c.presence(p)
		return
	}
	for _, keyword := range p.members() {
		c.keyword(keyword, p)
	}
}

func (c *comparison) keyword(p, parent pair) {
	switch p.key {
	case "description", "title", "examples", "example", "$comment":
		c.report(p, ruleReworded, Wording)
	case "default":
		// A new one most likely documents what the server always did.
		c.report(p, ruleDefault, breakingIf(p.before != nil && p.after != nil && !c.output))
	case "properties", "$defs":
		c.named(p, parent)
	case "additionalProperties":
		c.otherKeys(p, parent)
	case "type", "enum", "required":
		c.set(p)
	case "minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties":
		c.bound(p, +1)
	case "maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties":
		c.bound(p, -1)
	case "items", "propertyNames", "then", "else":
		c.schema(p)
	case "not", "if", "contains", "unevaluatedProperties", "unevaluatedItems":
		negated := c.negated
		c.negated = true
		c.schema(p)
		c.negated = negated
	case "anyOf", "oneOf", "allOf", "prefixItems":
		c.branches(p)
	case "pattern", "format", "multipleOf", "uniqueItems":
		c.presence(p)
	case "deprecated", "readOnly", "writeOnly", "$id", "$schema":
		c.report(p, ruleMetadata, Compatible)
	default:
		if strings.HasPrefix(p.key, "x-") {
			c.report(p, ruleMetadata, Compatible)
		} else {
			c.report(p, ruleChanged, Breaking)
		}
	}
}

// direction reports a constraint that now lets fewer values through, more, or both.
func (c *comparison) direction(p pair, fewer, more bool) {
	switch {
	case fewer == more:
		c.report(p, ruleChanged, Breaking)
	case fewer:
		c.report(p, ruleNarrowed, breakingIf(!c.output))
	default:
		c.report(p, ruleWidened, breakingIf(c.output))
	}
}

// presence judges a constraint only by whether it came or went.
func (c *comparison) presence(p pair) { c.direction(p, p.before == nil, p.after == nil) }

func (c *comparison) bound(p pair, tighter int) {
	if !p.both(jsontree.Number) {
		c.presence(p)
		return
	}
	moved := p.after.Rat().Cmp(p.before.Rat())
	c.direction(p, moved == tighter, moved == -tighter)
}

func (c *comparison) set(p pair) {
	before, after := asList(orNull(p.before)), asList(orNull(p.after))
	if before.Kind != jsontree.Array || after.Kind != jsontree.Array {
		c.presence(p)
		return
	}
	exceeds := func(a, b value) bool {
		return slices.ContainsFunc(a.Items, func(item value) bool {
			within := p.key == "type" && item.Text == "integer" && slices.ContainsFunc(b.Items, jsontree.Str("number").Equal)
			return !within && !slices.ContainsFunc(b.Items, item.Equal)
		})
	}
	lost, gained := exceeds(before, after), exceeds(after, before)
	if p.key == "required" {
		lost, gained = gained, lost
	}
	c.direction(p, lost, gained)
}

func (c *comparison) named(p, parent pair) {
	if !p.either(jsontree.Object) {
		c.presence(p)
		return
	}
	for _, member := range p.members() {
		switch {
		case member.before != nil && member.after != nil:
			c.schema(member)
		case p.key == "$defs": // The $ref that uses it shows what that means.
			c.report(member, ruleMetadata, Compatible)
		case member.after == nil:
			c.report(member, rulePropertyRemoved, Breaking)
		default:
			required := slices.ContainsFunc(parent.after.Member("required").Items, jsontree.Str(member.key).Equal)
			wasFreeForm := p.before == nil && strings.Count(parent.path, "/") > 1
			c.report(member, rulePropertyAdded, breakingIf((required || wasFreeForm) && !c.output))
		}
	}
}

// otherKeys reads additionalProperties as sealing does: an object that has
// properties, or is the root, is closed unless it says otherwise.
func (c *comparison) otherKeys(p, parent pair) {
	refuses := func(keyword, object *value) bool {
		if keyword == nil {
			return object.Has("properties") || strings.Count(parent.path, "/") == 1
		}
		return keyword.Equal(jsontree.Flag(false))
	}
	switch was, is := refuses(p.before, parent.before), refuses(p.after, parent.after); {
	case was && is && p.after != nil:
		c.report(p, ruleClosed, Compatible)
	case was && is:
		c.report(p, ruleOpened, Compatible)
	case is:
		c.report(p, ruleClosed, breakingIf(!c.output))
	case was:
		c.report(p, ruleOpened, breakingIf(c.output))
	case isEmpty(orNull(p.after)):
		c.direction(p, false, true)
	default:
		c.schema(p)
	}
}

func (c *comparison) branches(p pair) {
	switch {
	case !p.both(jsontree.Array):
		c.presence(p)
	case len(p.before.Items) == len(p.after.Items):
		for i := range p.before.Items {
			c.schema(pair{path: jsontree.Join(p.path, strconv.Itoa(i)), before: &p.before.Items[i], after: &p.after.Items[i]})
		}
	case p.key == "anyOf":
		c.set(p)
	default:
		c.report(p, ruleChanged, Breaking)
	}
}
