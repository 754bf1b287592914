package seal

import (
	"fmt"
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A list is an array. Where the profile has no tuples, each item may take the
// form of any position, and the source decides whether it stands in the right one.
type list struct {
	form   *form
	prefix []*choice
	items  *choice
	fixed  bool // nothing may follow the positions
	// order is the positions of a tuple that had to become a plain list.
	order []*choice
}

func (b *builder) list(t *term, depth int) {
	f := t.form.list
	l := &list{form: t.form, fixed: b.resolve(f.items).empty()}
	t.node = l
	// llama.cpp would hold the positions of a tuple to the schema of the items after them.
	tuples := b.profile.native && (!b.profile.grammar || l.fixed || b.resolve(f.items).free())
	if tuples || len(f.prefix) == 0 {
		for _, p := range f.prefix {
			l.prefix = append(l.prefix, b.choice(b.resolve(p), depth))
		}
		l.items = b.choice(b.resolve(f.items), depth)
		return
	}
	anywhere := &position{}
	for _, p := range f.prefix {
		b.include(anywhere, p)
		l.order = append(l.order, b.plain.choice(b.resolve(p), 0))
	}
	b.include(anywhere, f.items)
	l.items = b.choice(b.resolve(anywhere), depth)
}

func (l *list) schema(w *writer) draft {
	d := draft{types: arrayType}
	f := l.form
	if len(l.prefix) > 0 {
		prefix := jsontree.List()
		for _, c := range l.prefix {
			prefix.Items = append(prefix.Items, w.finish(c.schema(w)))
		}
		d.keys.Add("prefixItems", prefix)
	}
	// llama.cpp reads no positions beside items, so those are left out where none can follow.
	full := w.grammar && f.count("maxItems", endless) <= len(l.prefix)
	if l.items.sent() != 0 && !full || len(l.prefix) == 0 {
		d.keys.Add("items", w.finish(l.items.schema(w)))
	}
	if len(l.order) > 0 {
		w.report(tupleAsList, f.at, "This tuple is advertised as a list. Each position is still checked.")
		d.say("In order: " + listOf(l.order, len(l.order), func(c *choice) string { return sketch(c) }) + ".")
	}
	if l.fixed {
		bounded := *f
		bounded.facts = addFact(slices.Clone(f.facts), fact{"maxItems", jsontree.Int(len(f.list.prefix)), f.at})
		f = &bounded
	}
	w.constrain(&d, f, true)
	return d
}

func (l *list) restore(w *walk, v jsontree.Value) jsontree.Value {
	if l.items.sent() == 0 && len(v.Items) > len(l.prefix) {
		w.fault(v, wrongLength, func() string { return fmt.Sprintf("expected at most %d items", len(l.prefix)) })
		return v
	}
	items := make([]jsontree.Value, len(v.Items))
	for i, item := range v.Items {
		if i < len(l.prefix) {
			items[i] = w.visit(l.prefix[i], item)
		} else {
			items[i] = w.visit(l.items, item)
		}
	}
	v.Items = items
	return v
}

func (l *list) encode(w *walk, v jsontree.Value) jsontree.Value { return l.restore(w, v) }

func (l *list) sent() typeSet { return arrayType }

func (l *list) expected() string { return "an array" }
