package seal

import "github.com/mcpgate/mcpgate/internal/jsontree"

// This file finds the branch of a union that a value fits or, failing that, was meant for.

// tryEach converts v by the first term that fits it. If none does, it keeps the
// faults of the one that the caller most likely meant.
func (w *walk) tryEach(terms []*term, v jsontree.Value) jsontree.Value {
	if len(terms) == 1 {
		return w.enter(terms[0], v)
	}
	var best attempt
	var enum []jsontree.Value
	for i, t := range terms {
		a := w.try(t, v)
		if i == 0 || a.beats(best) {
			best = a
		}
		if len(a.faults) == 0 {
			break
		}
		enum = append(enum, t.form.enum...)
	}
	w.matched += best.matched
	if len(best.faults) > 0 && len(enum) > 0 && !typeOf(v).meets(containerType) && best.faults[0].rule == wrongValue {
		w.notAmong(v, enum)
	} else {
		w.faults = append(w.faults, best.faults...)
	}
	return best.value
}

// An attempt is the outcome of reading a value as one branch of a union.
type attempt struct {
	value   jsontree.Value
	faults  []fault
	repairs []repair
	shaped  bool // it has the branch's shape, whatever the values in it
	matched int
}

// attempt runs convert, and takes back what it recorded.
func (w *walk) attempt(convert func() jsontree.Value) attempt {
	faults, repairs, matched := w.faults, w.repairs, w.matched
	w.faults, w.repairs, w.matched = nil, nil, 0
	value := convert()
	a := attempt{value: value, faults: w.faults, repairs: w.repairs, matched: w.matched}
	w.faults, w.repairs, w.matched = faults, repairs, matched
	return a
}

func (w *walk) try(t *term, v jsontree.Value) attempt {
	shaped := false
	a := w.attempt(func() jsontree.Value {
		converted := w.enter(t, v)
		shaped = len(w.faults) == 0
		// The source's branches are open, so it would let this branch's keys
		// through under another's bounds. Hold the value to this one's own.
		for _, part := range t.form.parts {
			if len(w.faults) == 0 {
				w.validate(part, v, converted)
			}
		}
		return converted
	})
	a.shaped = shaped
	return a
}

// beats prefers the branch that explains the most of a value.
func (a attempt) beats(other attempt) bool {
	switch {
	case len(a.faults) == 0 || a.shaped != other.shaped:
		return a.shaped
	case a.matched != other.matched:
		return a.matched > other.matched
	default:
		return len(a.faults) < len(other.faults)
	}
}

// tagRefuses returns the field of t, if it is an object, whose listed values exclude what v has there.
func (w *walk) tagRefuses(t *term, v jsontree.Value) *field {
	if o, ok := t.node.(*object); ok {
		for _, f := range o.tags {
			if given, ok := v.Get(w.nameOf(f)); ok && !f.leftOutBy(given) && !f.tag.has(given) {
				return f
			}
		}
	}
	return nil
}

// blameTag reports a discriminator that names none of the terms, if they all have the same one.
func (w *walk) blameTag(terms []*term, v jsontree.Value) bool {
	var name string
	var values []jsontree.Value
	for i, t := range terms {
		f := w.tagRefuses(t, v)
		if f == nil || i > 0 && w.nameOf(f) != name {
			return false
		}
		name, values = w.nameOf(f), append(values, f.literals...)
	}
	if len(terms) < 2 {
		return false
	}
	w.notAmong(v.Member(name), distinct(values))
	return true
}
