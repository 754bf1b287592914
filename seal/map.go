package seal

import (
	"slices"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A mapping is an object whose keys are data, where the profile can say so.
type mapping struct {
	form   *form
	values *choice
	free   bool // nothing is known of its values
}

// A pairs is the same as a list of {key, value}, where every object must be closed.
type pairs struct {
	form         *form
	keys, values *choice
}

func (b *builder) mapping(t *term, depth int) {
	f := t.form
	values := b.resolve(f.mapping.values)
	switch {
	case !b.profile.native && values.free():
		t.node = b.text(f, "it is free-form data")
	case !b.enter(depth):
		t.node = b.text(f, tooDeep)
	case b.profile.native:
		m := &mapping{form: f, free: values.free()}
		t.node = m
		m.values = b.choice(values, depth+1)
	default:
		p := &pairs{form: f}
		t.node = p
		p.keys, p.values = b.choice(b.resolve(f.mapping.keys), depth+1), b.choice(values, depth+1)
	}
}

func (m *mapping) schema(w *writer) draft {
	d := draft{types: objectType}
	if values := m.values.schema(w); !values.empty() {
		d.keys.Add("additionalProperties", w.finish(values))
	}
	w.constrain(&d, m.form, true)
	return d
}

func (m *mapping) restore(w *walk, v jsontree.Value) jsontree.Value {
	out := jsontree.Value{Kind: jsontree.Object, Pos: v.Pos, Members: make([]jsontree.Member, 0, len(v.Members))}
	for _, member := range v.Members {
		if m.form.mapping.takes(w, member.Key, member.Value) {
			out.Add(member.Key, w.visit(m.values, member.Value))
		}
	}
	return out
}

func (m *mapping) encode(w *walk, v jsontree.Value) jsontree.Value { return m.restore(w, v) }

func (m *mapping) sent() typeSet { return objectType }

func (m *mapping) expected() string { return "an object" }

// takes reports whether the map invites a key, and blames a value if not.
func (f *mapForm) takes(w *walk, key string, blame jsontree.Value) bool {
	if f.patterns == nil || slices.ContainsFunc(f.patterns, func(p *budget.Pattern) bool { return p.Matches(key, &w.work) }) {
		return true
	}
	w.faultOf(true, blame, unknownKey, func() string {
		return "unknown key " + quote(key) + ". A key here must match " + listOf(f.patterns, maxListed, func(p *budget.Pattern) string { return "/" + p.String() + "/" })
	})
	return false
}

var pairKeys = []string{"key", "value"}

func (p *pairs) schema(w *writer) draft {
	w.report(keyValueList, p.form.at, "This map is written as a list of {key, value}, since every object must be closed.")
	properties := jsontree.Obj("key", w.finish(p.keys.schema(w)))
	properties.Add("value", w.finish(p.values.schema(w)))
	d := draft{types: arrayType, keys: jsontree.Obj("items", w.finish(w.closedObject(properties, pairKeys)))}
	d.say("An object, written as a list of its entries.")
	w.constrain(&d, p.form, false)
	return d
}

func (p *pairs) restore(w *walk, v jsontree.Value) jsontree.Value {
	out := jsontree.Value{Kind: jsontree.Object, Pos: v.Pos, Members: make([]jsontree.Member, 0, len(v.Items))}
	seen := make(set, len(v.Items))
	for _, entry := range v.Items {
		if !w.hasExactly(entry, pairKeys...) {
			continue
		}
		key := entry.Member("key")
		// Keys are strings whatever else the source says, and strings travel as they are.
		w.visit(p.keys, key)
		value := w.visit(p.values, entry.Member("value"))
		if seen[key.Text] {
			w.fault(key, duplicateKey, func() string { return "the key " + quote(key.Text) + " is given twice" })
		} else if seen[key.Text] = true; key.Kind == jsontree.String && p.form.mapping.takes(w, key.Text, key) {
			out.Add(key.Text, value)
		}
	}
	return out
}

func (p *pairs) encode(w *walk, v jsontree.Value) jsontree.Value {
	out := jsontree.List()
	for _, m := range v.Members {
		if p.form.mapping.takes(w, m.Key, m.Value) {
			entry := jsontree.Obj("key", jsontree.Str(m.Key))
			entry.Add("value", w.visit(p.values, m.Value))
			out.Items = append(out.Items, entry)
		}
	}
	return out
}

func (p *pairs) sent() typeSet { return arrayType }

func (p *pairs) expected() string { return `an array of {"key": …, "value": …}` }
