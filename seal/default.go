package seal

import (
	"slices"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// Generators list a field as required though the server fills it in. Such a
// field may be left out, and its default is sent, so that the call fits the source.

// defaults returns an object of the required keys that have a default: one for
// each variant of a root union, or else for the record itself. With none it returns nil.
func (b *builder) defaults(record *recordForm) []jsontree.Value {
	records := record.variants
	if records == nil {
		records = []*recordForm{record}
	}
	var all []jsontree.Value
	for i, r := range records {
		for _, key := range r.keys {
			if !key.required || record.fixed.Has(key.name) {
				continue
			}
			if value, ok := b.defaultOf(key); ok {
				b.report(requiredDefault, key.at, "%q is required, but has a default, which is sent if a caller leaves it out.", key.name)
				all = append(all, make([]jsontree.Value, len(records)-len(all))...)
				all[i].Add(key.name, placedAt(value, 0))
			}
		}
	}
	return all
}

// defaultOf returns the default that the contract shows for a key, if it fits the key's schema.
func (b *builder) defaultOf(key *keyForm) (value jsontree.Value, ok bool) {
	s := b.resolve(key.value)
	notes := s.notes
	if len(s.branches) == 1 {
		notes = slices.Concat(notes, s.branches[0].notes, s.branches[0].form.notes)
	}
	i := slices.IndexFunc(notes, func(note fact) bool { return note.name == "default" })
	if i < 0 || s.empty() {
		return value, false
	}
	defer budget.Catch(func(err error) {
		if budget.IsInternal(err) {
			panic(err) // The contract must not depend on the machine's load.
		}
		ok = false // It is too costly to judge, so the field stays required.
	})
	return notes[i].value, key.value.refusal(notes[i].value) == nil
}

// showsOptional reports whether a required field is advertised as optional. A
// constant is not, since it may be what tells the branches of a union apart.
func (o *object) showsOptional(f *field) bool {
	return f.required && len(f.literals) != 1 && o.defaults != nil && !slices.ContainsFunc(o.defaults, func(defaults jsontree.Value) bool {
		value, ok := defaults.Get(f.key)
		return !ok || !value.Equal(o.defaults[0].Member(f.key))
	})
}

// withDefaults adds to v, in the source's shape, the defaults of the required keys that it lacks.
func (o *object) withDefaults(w *walk, v jsontree.Value) jsontree.Value {
	var completed []jsontree.Value
	for i, defaults := range o.defaults {
		w.work.Spend(1 + len(v.Members)*len(defaults.Members)/budget.ChildrenPerStep)
		filled := v
		for _, m := range defaults.Members {
			if !v.Has(m.Key) {
				w.work.Spend(len(m.Value.String()) / budget.BytesPerStep)
				filled.Members = append(slices.Clip(filled.Members), m)
			}
		}
		if o.variants == nil {
			return filled
		}
		if o.variants[i].holds(o.withFixed(filled)) {
			if len(filled.Members) == len(v.Members) {
				return v // It needs no default.
			}
			completed = append(completed, filled)
		}
	}
	if len(completed) == 0 || slices.ContainsFunc(completed, func(other jsontree.Value) bool { return !other.Equal(completed[0]) }) {
		return v // A default must not choose between variants.
	}
	return completed[0]
}

// holds reports whether v has the tags and the required keys of t, and no key of another variant.
func (t variant) holds(v jsontree.Value) bool {
	return t.tagged(v) && len(t.lacks(v)) == 0 && !slices.ContainsFunc(v.Members, func(m jsontree.Member) bool { return !t.takes(m.Key) })
}

// placedAt returns a copy of v that has one position throughout, where any fault in it is laid.
func placedAt(v jsontree.Value, pos int) jsontree.Value {
	v.Pos, v.Items, v.Members = pos, slices.Clone(v.Items), slices.Clone(v.Members)
	for i := range v.Items {
		v.Items[i] = placedAt(v.Items[i], pos)
	}
	for i := range v.Members {
		v.Members[i].Value = placedAt(v.Members[i].Value, pos)
	}
	return v
}
