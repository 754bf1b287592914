package seal

import (
	"errors"
	"slices"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A text is a value written as JSON inside a string: the last resort, for what
// a profile cannot describe. Inside, the value has the source's own shape, and
// its objects are still closed.
type text struct {
	form   *form
	inside node
	why    string
}

func (b *builder) text(f *form, why string) *text {
	return &text{form: f, inside: b.plain.term(f, 0), why: why}
}

func (b *builder) textTerm(f *form, why string) *term {
	b.weight += weigh(f) + sketchLength
	return &term{node: b.text(f, why), form: f, notes: f.notes}
}

// textChoice writes a whole position as text, where there is no room to wrap its branches.
func (b *builder) textChoice(s *shape) *choice {
	f := &form{types: s.types(), at: s.at}
	c := &choice{notes: s.notes}
	for _, branch := range s.branches {
		c.notes = slices.Concat(c.notes, branch.notes)
	}
	c.arms = []arm{{term: &term{node: &text{form: f, inside: b.plain.choice(s, 0), why: tooDeep}, form: f}}}
	return c
}

// joinTexts makes one arm of many that are all JSON text, as the kinds of a recursive union become.
func (b *builder) joinTexts(c *choice, at string) {
	joined := &text{form: &form{at: at}}
	inside := &choice{}
	others := slices.DeleteFunc(slices.Clone(c.arms), func(a arm) bool {
		t, ok := a.node.(*text)
		if ok {
			joined.form.types, joined.why = joined.form.types|t.form.types, t.why
			inside.arms = append(inside.arms, arm{term: b.plain.term(t.form, 0)})
		}
		return ok
	})
	if len(inside.arms) > sharedArms {
		joined.inside = inside
		c.arms = slices.Concat(others, []arm{{term: &term{node: joined, form: joined.form}}})
	}
}

func (t *text) schema(w *writer) draft {
	w.report(jsonText, t.form.at, "This is written as JSON text, because %s.", t.why)
	d := draft{types: stringType}
	switch outline := sketch(t.inside); outline {
	case "any":
		d.say("Any value, as JSON text (a string keeps its quotes).")
	case "object":
		d.say("An object, as JSON text.")
	default:
		d.say("JSON text of: " + outline)
	}
	w.constrain(&d, t.form, false)
	return d
}

func (t *text) restore(w *walk, v jsontree.Value) jsontree.Value {
	w.work.Spend(len(v.Text) / budget.BytesPerStep)
	parsed, err := v.ParseText()
	if bad, ok := errors.AsType[*jsontree.Error](err); ok {
		w.fault(v, ruleFor(bad), func() string {
			return "expected " + t.form.types.noun() + " as JSON text, in which strings keep their quotes; " + bad.Error()
		})
		return v
	}
	return w.visit(t.inside, parsed)
}

func (t *text) encode(w *walk, v jsontree.Value) jsontree.Value {
	return jsontree.Str(w.visit(t.inside, v).String())
}

func (t *text) sent() typeSet { return stringType }

func (t *text) expected() string { return t.form.types.noun() + " written as JSON text, in a string" }
