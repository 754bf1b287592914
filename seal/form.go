package seal

import (
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A form is a value of one type, or of any type, with all that its sources say merged.
type form struct {
	types  typeSet
	at     string
	name   string    // of the definition that it comes from, if any
	parts  []*source // nil once forms have been joined
	notes  []fact
	facts  []fact
	rules  []rule
	enum   []jsontree.Value
	joined valueSet

	// At most one of these is set.
	record  *recordForm
	mapping *mapForm
	list    *listForm
}

// A rule is a constraint that no profile has a keyword for.
type rule struct {
	at       string
	sentence string
}

type listForm struct {
	prefix []*position
	items  *position
}

func (f *form) free() bool {
	return f.types == anyType && len(f.notes)+len(f.facts)+len(f.rules) == 0
}

// contradictory reports whether a lower bound lies above the upper one.
func (f *form) contradictory() bool {
	for _, low := range f.facts {
		for _, high := range f.facts {
			lower, upper := low.keyword(), high.keyword()
			if f.types == anyType || lower.tighter <= 0 || upper.tighter >= 0 || lower.on != upper.on ||
				strings.HasSuffix(low.name, "Contains") || strings.HasSuffix(high.name, "Contains") {
				continue
			}
			order := low.value.Rat().Cmp(high.value.Rat())
			if order > 0 || order == 0 && strings.Contains(low.name+high.name, "exclusive") {
				return true
			}
		}
	}
	return false
}

func (f *form) bareEnum() bool {
	return f.enum != nil && f.name == "" && len(f.notes)+len(f.facts)+len(f.rules) == 0
}

// joinEnum returns a form with the values of both. Only a form that was joined before is changed in place.
func (f *form) joinEnum(other *form) *form {
	if f.joined == nil {
		f = &form{types: f.types, at: f.at, enum: slices.Clone(f.enum), joined: valueSetOf(f.enum)}
	}
	for _, v := range other.enum {
		if f.joined.add(v) {
			f.enum = append(f.enum, v)
		}
	}
	return f
}

// form returns the form for an alternative of one type. The notes of the
// shared parts become its own.
func (r *reader) form(a alternative, enum []jsontree.Value, shared []*source, root bool) *form {
	f := &form{types: a.types}
	if len(a.parts) > 0 {
		f.at = a.parts[len(a.parts)-1].at
	}
	for _, part := range a.parts {
		if part.name != "" {
			f.name = part.name
		}
	}
	a.parts = slices.DeleteFunc(slices.Clone(a.parts), func(s *source) bool { return !s.constrains() })
	if !a.types.meets(containerType) {
		a.maybe = nil
	}
	key := a.key(shared, root)
	if len(a.parts) == 0 {
		key += f.at // they are all alike, but each is reported where it stands
	}
	if known := r.forms[key]; known != nil {
		return known
	}
	r.forms[key], f.parts = f, a.parts

	for _, part := range shared {
		f.notes = append(f.notes, part.notes...)
	}
	for _, part := range a.parts {
		for _, fact := range part.facts {
			if fact.keyword().on.meets(f.types) {
				f.facts = addFact(f.facts, fact)
			} else if !fact.keyword().on.meets(part.types) {
				r.report(keywordDropped, fact.at, "%s does not apply to %s, so it is left out.", fact.name, part.types.noun())
			}
		}
		f.rules = append(f.rules, rulesOf(part, f.types)...)
	}
	for _, u := range a.unopened {
		f.rules = append(f.rules, rule{jsontree.Join(u.owner.at, u.keyword), sentence(u.words(phraseDepth))})
	}
	switch {
	case enum != nil && !root:
		f.enum = slices.DeleteFunc(slices.Clone(enum), func(v jsontree.Value) bool { return !typeOf(v).meets(f.types) })
	case f.types == objectType:
		r.readObject(f, a, root)
	case f.types == arrayType:
		r.readList(f, a)
	}
	return f
}

// conditional returns the subschemas that may or may not apply to a value of this alternative.
func (r *reader) conditional(a alternative, inherited bool) []*source {
	var start []*source
	if inherited {
		start = slices.Clone(a.maybe)
	}
	for _, u := range a.unopened {
		start = append(start, u.branches...)
	}
	for _, part := range a.parts {
		start = append(start, part.then, part.orElse)
		for _, d := range part.dependents {
			start = append(start, d.schema)
		}
	}
	all := slices.Collect(reachable(start, (*source).inPlace))
	r.work.Spend(len(all))
	return all
}

func (r *reader) readList(f *form, a alternative) {
	conditional := r.conditional(a, true)
	length := 0
	for _, part := range a.parts {
		length = max(length, len(part.prefix))
	}
	positions := make([]*position, length+1)
	for i := range positions {
		d := demand{all: itemSchemas(a.parts, i), maybe: itemSchemas(conditional, i)}
		if len(d.all) == 0 {
			d.all = r.unlistedItems(f, a, conditional)
		}
		positions[i] = &position{demands: []demand{d}}
	}
	f.list = &listForm{prefix: positions[:length], items: positions[length]}
	for _, fact := range f.facts {
		if length > 0 && fact.name == "maxItems" && fact.value.Rat().Cmp(jsontree.Int(length).Rat()) <= 0 {
			f.list.items = &position{}
		}
	}
}

func itemSchemas(sources []*source, index int) []*source {
	var all []*source
	for _, s := range sources {
		if index < len(s.prefix) {
			all = append(all, s.prefix[index])
		} else if s.items != nil {
			all = append(all, s.items)
		}
	}
	return all
}

// unlistedItems returns the demands on items that neither items nor prefixItems describes.
func (r *reader) unlistedItems(f *form, a alternative, conditional []*source) []*source {
	// unevaluatedItems is certain to cover them only if nothing else might.
	covered := len(conditional) > 0 || slices.ContainsFunc(a.parts, func(s *source) bool {
		return s.contains != nil || s.when != nil || len(s.anyOf) > 0
	})
	for _, part := range a.parts {
		if part.unevaluatedItems != nil && !covered {
			return []*source{part.unevaluatedItems}
		}
	}
	return []*source{r.anything(f.at)}
}

// anything returns an empty schema, so that changes have a place to point to.
func (r *reader) anything(at string) *source { return &source{at: at, types: anyType} }
