package seal

import (
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A variant is one alternative of a root union. The contract shows them as one
// object, so it is here that the keys of one are kept out of another: the
// source itself, being open, would let them through.
type variant struct {
	declared map[string]*choice // plain
	required []string
	tags     map[string]valueSet
	open     bool
}

func (b *builder) variants(record *recordForm) []variant {
	var variants []variant
	for _, r := range record.variants {
		v := variant{declared: map[string]*choice{}, tags: map[string]valueSet{}, open: r.others != nil}
		for _, key := range r.keys {
			s := b.resolve(key.value)
			v.declared[key.name] = b.plain.choice(s, 0)
			v.tags[key.name] = valueSetOf(s.literals())
			if key.required {
				v.required = append(v.required, key.name)
			}
		}
		variants = append(variants, v)
	}
	return variants
}

func (t variant) takes(key string) bool { return t.open || t.declared[key] != nil }

// strays returns the keys inside a member that only another variant declares there.
func (t variant) strays(w *walk, m jsontree.Member) []fault {
	if t.declared[m.Key] == nil || !typeOf(m.Value).meets(containerType) {
		return nil
	}
	trial := &walk{given: w.given, work: w.work}
	trial.visit(t.declared[m.Key], m.Value)
	w.work = trial.work
	return slices.DeleteFunc(trial.faults, func(f fault) bool { return f.rule != unknownKey })
}

func (t variant) tagged(v jsontree.Value) bool {
	return !slices.ContainsFunc(v.Members, func(m jsontree.Member) bool { return t.tags[m.Key] != nil && !t.tags[m.Key].has(m.Value) })
}

func (t variant) lacks(v jsontree.Value) []string {
	return slices.DeleteFunc(slices.Clone(t.required), v.Has)
}

// matchVariant checks that each key of v, in the source's shape, belongs to a variant that v fulfils.
func (o *object) matchVariant(w *walk, v jsontree.Value) {
	var fulfilled, begun []variant
	for _, t := range o.variants {
		switch w.work.Spend(1 + len(v.Members)); {
		case !t.tagged(v):
		case len(t.lacks(v)) == 0:
			fulfilled = append(fulfilled, t)
		case !slices.ContainsFunc(v.Members, func(m jsontree.Member) bool { return !t.takes(m.Key) }):
			begun = append(begun, t)
		}
	}
	alternatives := o.form.rules[0].sentence
	switch {
	case len(fulfilled) > 0:
		shaped := len(w.faults) == 0
		for _, m := range v.Members {
			i := slices.IndexFunc(fulfilled, func(t variant) bool { return t.takes(m.Key) })
			if i < 0 {
				w.faultOf(true, m.Value, constraint, func() string { return quote(m.Key) + " does not go with the other fields. " + alternatives })
			} else if shaped && !slices.ContainsFunc(fulfilled, func(t variant) bool { return t.takes(m.Key) && len(t.strays(w, m)) == 0 }) {
				w.faults = append(w.faults, fulfilled[i].strays(w, m)...)
			}
		}
	case len(begun) == 1:
		for _, key := range begun[0].lacks(v) {
			if f := o.byKey[key]; f != nil && !f.required {
				w.missing(v, w.nameOf(f), key, f.value)
			}
		}
	case len(w.faults) == 0:
		w.fault(v, constraint, func() string { return "the fields fit no alternative. " + alternatives })
	}
}
