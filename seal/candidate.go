package seal

import (
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// To try a branch is to walk and validate the whole of a value. This file keeps
// a recursive union from doing that again at every level.

// A visited value is an object or array at a union, known by its first child.
type visited struct {
	choice *choice
	item   *jsontree.Value
	member *jsontree.Member
}

// convertByOneOf converts v by one of the arms of c that its type and tags leave.
func (w *walk) convertByOneOf(c *choice, candidates []*term, v jsontree.Value) jsontree.Value {
	if t := w.onlyComplete(candidates, v); t != nil {
		return w.enter(t, v)
	}
	key := visited{choice: c}
	switch {
	case len(v.Items) > 0:
		key.item = &v.Items[0]
	case len(v.Members) > 0:
		key.member = &v.Members[0]
	default:
		return w.tryEach(candidates, v)
	}
	a, known := w.fits[key]
	if !known {
		a = w.attempt(func() jsontree.Value { return w.tryEach(candidates, v) })
	}
	if !known && len(a.faults) == 0 {
		if w.fits == nil {
			w.fits = map[visited]attempt{}
		}
		w.fits[key] = a
	}
	w.faults, w.matched = append(w.faults, a.faults...), w.matched+a.matched
	return a.value
}

// onlyComplete returns the one candidate that is left once those are set aside
// that require a key which v lacks, if it also declares all that v has. The source
// refuses v under the others too, so the value need not be validated here.
func (w *walk) onlyComplete(candidates []*term, v jsontree.Value) *term {
	if len(candidates) == 1 {
		return candidates[0]
	}
	var only *term
	for _, t := range candidates {
		o, isObject := t.node.(*object)
		if !isObject {
			return nil
		}
		if slices.ContainsFunc(o.fields, func(f *field) bool { return f.required && !v.Has(w.nameOf(f)) }) {
			continue
		}
		declared := o.byName
		if w.encoding {
			declared = o.byKey
		}
		if only != nil || o.others == nil && slices.ContainsFunc(v.Members, func(m jsontree.Member) bool { return declared[m.Key] == nil }) {
			return nil
		}
		only = t
	}
	return only
}
