package seal

import (
	"cmp"
	"slices"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A choice is what may stand at one position: any of its arms, and maybe null.
// Most have a single arm. Arms that one value could fit restore it alike (see
// clash.go), so the first that fits is as good as any.
type choice struct {
	name     string // of the definition that lists the arms, if any
	notes    []fact
	nullable bool
	arms     []arm
}

type arm struct {
	*term
	notes []fact // of this use of the term
}

func (b *builder) choice(s *shape, depth int) *choice {
	c := &choice{name: s.name, notes: s.notes, nullable: s.nullable}
	b.weight += weighNotes(s.notes)
	armDepth := b.depthOfArms(s, depth)
	for _, branch := range s.branches {
		b.weight += weighNotes(branch.notes)
		c.arms = append(c.arms, arm{b.term(branch.form, armDepth), branch.notes})
	}
	if len(c.arms) < 2 || b.isPlain() {
		return c
	}
	b.joinTexts(c, s.at)
	labels := set{}
	for _, a := range c.arms {
		if o, ok := a.node.(*object); ok {
			for _, f := range o.fields {
				unique(f.name, labels)
			}
		}
	}
	for i := b.nextToWrap(c.arms); i >= 0; i = b.nextToWrap(c.arms) {
		if !b.enter(depth) {
			return b.textChoice(s)
		}
		a := c.arms[i]
		a.uses--
		if _, isText := a.node.(*text); !isText {
			a.term = b.term(a.form, depth+1)
		}
		inside := &choice{arms: []arm{a}}
		x := &box{key: unique(label(a.term), labels), inside: inside, at: a.form.at}
		c.arms[i] = arm{term: &term{node: x, form: a.form}}
	}
	return c
}

// depthOfArms returns the depth at which the arms of a union count. One that is met
// again inside an arm of its own is a reference back, and its arms lie no deeper than that one.
func (b *builder) depthOfArms(s *shape, depth int) int {
	for _, branch := range s.branches {
		if t := b.terms[placed{branch.form, 0}]; b.plan.sharedUnions && t != nil && t.building {
			return t.depth
		}
	}
	return depth
}

// label names the box of a branch.
func label(t *term) string {
	switch _, isText := t.node.(*text); {
	case isText:
		return "json"
	case t.form.types == anyType:
		return "any"
	case t.form.mapping != nil:
		return "map"
	case t.form.name != "":
		return legalName(t.form.name)
	default:
		return t.form.types.names()[0]
	}
}

func (c *choice) schema(w *writer) draft { return c.write(w, c.nullable) }

func (c *choice) write(w *writer, orNull bool) draft {
	var drafts []draft
	var bare typeSet
	for _, a := range c.arms {
		d := w.use(a.term)
		if len(c.arms) == 1 {
			w.annotate(&d, a.notes, c)
		} else {
			w.annotate(&d, a.notes, a.term)
		}
		drafts = append(drafts, d)
		bare |= d.types
	}
	recursive := w.plan.sharedUnions && slices.ContainsFunc(c.arms, func(a arm) bool { return a.recursive })
	if (c.name != "" || recursive) && len(drafts) > sharedArms && w.keywords["$ref"] {
		drafts = []draft{w.share(cmp.Or(c.name, "union"), w.anyOf(drafts, false))}
	}
	var d draft
	switch {
	case len(drafts) == 0:
		d.types = nullType
	case len(drafts) == 1:
		if d = drafts[0]; orNull && !d.takeNull(w) {
			described := drafts[0].split()
			described.keys = w.anyOf(drafts, true)
			d = described
		}
	case !w.nullableFlag && !slices.ContainsFunc(drafts, func(d draft) bool { return d.types == 0 || d.described() || len(d.keys.Members) > 0 }):
		if d.types = bare; orNull {
			d.types |= nullType
		}
	default:
		d.keys = w.anyOf(drafts, orNull)
	}
	if len(c.arms) > 0 && c.nullable && w.nullableFlag {
		w.report(respelled, c.arms[0].form.at, `"Or null" is written as nullable.`)
	}
	w.annotate(&d, c.notes, c)
	return d
}

// takeNull lets d take null as well, if that needs no anyOf.
func (d *draft) takeNull(w *writer) bool {
	switch {
	case w.nullableFlag:
		d.keys.Add("nullable", jsontree.Flag(true))
	case d.types == 0 || d.keys.Has("enum") || d.keys.Has("const"):
		return false
	default:
		d.types |= nullType
	}
	return true
}

func (w *writer) anyOf(drafts []draft, orNull bool) jsontree.Value {
	if orNull && !w.nullableFlag {
		drafts = append(drafts, draft{types: nullType})
	}
	branches, seen := jsontree.List(), set{}
	for _, d := range drafts {
		branch := w.finish(d)
		if written := branch.String(); !seen[written] {
			seen[written] = true
			branches.Items = append(branches.Items, branch)
		}
	}
	keys := jsontree.Obj("anyOf", branches)
	if orNull && w.nullableFlag {
		keys.Add("nullable", jsontree.Flag(true))
	}
	return keys
}

func (c *choice) restore(w *walk, v jsontree.Value) jsontree.Value {
	if c.nullable && v.Kind == jsontree.Null {
		return v
	}
	if len(c.arms) == 1 {
		return w.enter(c.arms[0].term, v)
	}
	if w.repairMode != "" {
		return w.repairValue(c, v)
	}
	w.work.Spend(len(c.arms) / budget.ChildrenPerStep)
	var candidates, refused []*term
	given := typeOf(v)
	for _, a := range c.arms {
		if !w.accepts(a.term).meets(given) {
			continue
		}
		if l, ok := a.node.(*leaf); ok && l.allowed != nil && !l.allowed.has(v) || w.tagRefuses(a.term, v) != nil {
			refused = append(refused, a.term)
		} else {
			candidates = append(candidates, a.term)
		}
	}
	if len(candidates) == 0 {
		if w.blameTag(refused, v) {
			return v
		}
		candidates = refused
	}
	return w.convertByOneOf(c, candidates, v)
}

func (c *choice) encode(w *walk, v jsontree.Value) jsontree.Value { return c.restore(w, v) }

func (c *choice) sent() typeSet {
	return c.union(func(a arm) typeSet { return a.sent() })
}

// union returns the types of all arms, and null if the choice takes it.
func (c *choice) union(of func(arm) typeSet) typeSet {
	var types typeSet
	if c.nullable {
		types = nullType
	}
	for _, a := range c.arms {
		types |= of(a)
	}
	return types
}

func (c *choice) expected() string {
	var all []string
	for _, a := range c.arms {
		if words := a.expected(); !slices.Contains(all, words) && len(all) < maxListed {
			all = append(all, words)
		}
	}
	if c.nullable {
		all = append(all, "null")
	}
	if len(all) == 0 {
		return "no value"
	}
	return joinWords(all, "or")
}
