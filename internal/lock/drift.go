package lock

import (
	"encoding/json"
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// A Kind is one of the things that a pin holds.
type Kind string

// The kinds.
const (
	KindTool         Kind = "tool"
	KindPrompt       Kind = "prompt"
	KindInstructions Kind = "instructions"
)

// A Class says what a change means for callers. Every class counts as drift,
// since a change of wording alone can carry a prompt injection.
type Class string

// The classes, most severe first.
const (
	// Breaking means that a call which worked may now fail, or do something else.
	Breaking Class = "breaking"
	// Compatible means that such calls still work.
	Compatible Class = "compatible"
	// Wording means that only text changed.
	Wording Class = "wording"
)

// Classes returns the classes, most severe first.
func Classes() []Class { return []Class{Breaking, Compatible, Wording} }

// A Drift is one tool or prompt, or the instructions, that differs from its pin.
type Drift struct {
	Kind    Kind     `json:"kind"`
	Name    string   `json:"name,omitzero"`
	Class   Class    `json:"class"` // of its most severe change
	Changes []Change `json:"changes"`
	// Found is what the server says now; nil if it is gone.
	Found json.RawMessage `json:"-"`
}

// Added reports whether the tool or prompt is new.
func (d Drift) Added() bool { return len(d.Changes) == 1 && d.Changes[0].Rule == ruleAdded }

// A Change is one difference in a definition.
type Change struct {
	// Rule is a stable id. docs/reference/lock.md lists them.
	Rule  string `json:"rule"`
	Class Class  `json:"class"`
	// Path is a JSON pointer into the definition, as 2020-12 would spell it.
	Path   string          `json:"path"`
	Before json.RawMessage `json:"before,omitzero"`
	After  json.RawMessage `json:"after,omitzero"`
}

// The rules.
const (
	ruleAdded           = "added"
	ruleRemoved         = "removed"
	ruleReworded        = "reworded"
	rulePropertyAdded   = "property-added"
	rulePropertyRemoved = "property-removed"
	ruleNarrowed        = "narrowed"
	ruleWidened         = "widened"
	ruleClosed          = "closed"
	ruleOpened          = "opened"
	ruleDefault         = "default-changed"
	ruleRiskier         = "hint-riskier"
	ruleHint            = "hint-changed"
	ruleMetadata        = "metadata-changed"
	ruleChanged         = "changed"
)

// Compare returns how found differs from pinned: the instructions, then tools
// and prompts by name.
func Compare(pinned, found Pin) []Drift {
	var drifts []Drift
	if pinned.Instructions != found.Instructions {
		after := wire.String(found.Instructions)
		change := Change{ruleReworded, Wording, "", wire.String(pinned.Instructions), after}
		drifts = append(drifts, Drift{KindInstructions, "", Wording, []Change{change}, after})
	}
	return slices.Concat(drifts, compareItems(KindTool, pinned.Tools, found.Tools), compareItems(KindPrompt, pinned.Prompts, found.Prompts))
}

func compareItems(kind Kind, pinned, found []Item) []Drift {
	var drifts []Drift
	for _, item := range sorted(slices.Concat(pinned, found)) {
		before, wasPinned := find(pinned, item.Name)
		after, isFound := find(found, item.Name)
		var changes []Change
		switch {
		case !wasPinned:
			changes = []Change{{Rule: ruleAdded, Class: Compatible, After: after.Definition}}
		case !isFound:
			changes = []Change{{Rule: ruleRemoved, Class: Breaking}}
		case same(before.Definition, after.Definition):
			continue
		default:
			changes = compareDefinitions(kind, before.Definition, after.Definition)
		}
		slices.SortStableFunc(changes, func(a, b Change) int { return slices.Index(Classes(), a.Class) - slices.Index(Classes(), b.Class) })
		drifts = append(drifts, Drift{kind, item.Name, changes[0].Class, changes, after.Definition})
	}
	return drifts
}

// compareDefinitions describes two definitions that are known to differ.
func compareDefinitions(kind Kind, pinned, found json.RawMessage) []Change {
	a, okA := canonical(pinned)
	b, okB := canonical(found)
	var c comparison
	if okA && okB {
		for _, p := range (pair{before: &a, after: &b}).members() {
			c.field(kind, p)
		}
	}
	if len(c.changes) == 0 {
		return []Change{{ruleChanged, Breaking, "", pinned, found}}
	}
	return c.changes
}

// A pair is what stands at one place before and after. Nil is nothing.
type pair struct {
	key, path     string
	before, after *value
}

// both reports whether each side has a value of that kind.
func (p pair) both(kind jsontree.Kind) bool {
	return p.before != nil && p.after != nil && p.before.Kind == kind && p.after.Kind == kind
}

// either reports whether each side has a value of that kind, or nothing.
func (p pair) either(kind jsontree.Kind) bool {
	return (p.before == nil || p.before.Kind == kind) && (p.after == nil || p.after.Kind == kind)
}

// members returns the members that differ between two objects.
func (p pair) members() []pair {
	var pairs []pair
	index := map[string]int{}
	for side, object := range []*value{p.before, p.after} {
		for _, m := range orNull(object).Members {
			if _, ok := index[m.Key]; !ok {
				index[m.Key] = len(pairs)
				pairs = append(pairs, pair{key: m.Key, path: jsontree.Join(p.path, m.Key)})
			}
			if side == 0 {
				pairs[index[m.Key]].before = &m.Value
			} else {
				pairs[index[m.Key]].after = &m.Value
			}
		}
	}
	return slices.DeleteFunc(pairs, func(p pair) bool { return p.before != nil && p.after != nil && p.before.Equal(*p.after) })
}

func orNull(v *value) value {
	if v == nil {
		return value{}
	}
	return *v
}

type comparison struct {
	changes []Change
	output  bool // within an output schema, where it is widening that breaks callers
	negated bool // under a keyword such as not, where no direction can be told
}

func (c *comparison) report(p pair, rule string, class Class) {
	if c.negated && class != Wording {
		rule, class = ruleChanged, Breaking
	}
	change := Change{Rule: rule, Class: class, Path: p.path}
	if p.before != nil {
		change.Before = p.before.Append(nil)
	}
	if p.after != nil {
		change.After = p.after.Append(nil)
	}
	c.changes = append(c.changes, change)
}

func breakingIf(breaks bool) Class {
	if breaks {
		return Breaking
	}
	return Compatible
}

// field compares one top-level field of a definition.
func (c *comparison) field(kind Kind, p pair) {
	switch {
	case p.key == "description", p.key == "title":
		c.report(p, ruleReworded, Wording)
	case p.key == "outputSchema" && p.before == nil:
		c.report(p, ruleNarrowed, Compatible)
	case p.key == "inputSchema", p.key == "outputSchema":
		c.output = p.key == "outputSchema"
		c.schema(p)
		c.output = false
	case p.key == "annotations" && p.either(jsontree.Object):
		for _, hint := range p.members() {
			c.hint(hint)
		}
	case p.key == "arguments" && kind == KindPrompt:
		before, okBefore := argumentsAsSchema(p.before)
		after, okAfter := argumentsAsSchema(p.after)
		if okBefore && okAfter {
			c.schema(pair{p.key, p.path, before, after})
		} else {
			c.report(p, ruleChanged, Breaking)
		}
	default:
		c.report(p, ruleMetadata, Compatible)
	}
}

// hint calls it breaking when a tool gives up a claim to be safe, since clients
// skip their confirmation on the strength of those.
func (c *comparison) hint(p pair) {
	safe, isClaim := map[string]bool{"readOnlyHint": true, "idempotentHint": true, "destructiveHint": false, "openWorldHint": false}[p.key]
	switch {
	case p.key == "title":
		c.report(p, ruleReworded, Wording)
	case isClaim && orNull(p.before).Equal(jsontree.Flag(safe)):
		c.report(p, ruleRiskier, Breaking)
	default:
		c.report(p, ruleHint, Compatible)
	}
}

// argumentsAsSchema lets a prompt's arguments be compared as a tool's are. It
// fails for malformed ones, of which a schema would leave some text unshown.
func argumentsAsSchema(arguments *value) (*value, bool) {
	properties, required := value{Kind: jsontree.Object}, jsontree.List()
	for _, argument := range orNull(arguments).Items {
		name, flag := argument.Member("name"), argument.Member("required")
		if name.Kind != jsontree.String || properties.Has(name.Text) || flag.Kind != jsontree.Null && flag.Kind != jsontree.Bool {
			return nil, false
		}
		properties.Add(name.Text, without(without(argument, "name"), "required"))
		if flag.IsTrue() {
			required.Items = append(required.Items, name)
		}
	}
	return new(with(jsontree.Obj("properties", properties), "required", union(required))), arguments == nil || arguments.Kind == jsontree.Array
}
