package seal

import (
	"slices"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A recordForm is an object with declared keys.
type recordForm struct {
	keys []*keyForm
	// others is the map of the keys that the source invites beside those. Nil invites none.
	others *form
	// variants are the objects that were merged into this one, if it is a root union.
	variants []*recordForm
	// shut is set if the source itself refuses other keys.
	shut bool
	// fixed are the arguments that an override sets.
	fixed jsontree.Value
}

type keyForm struct {
	name     string
	at       string
	required bool
	value    *position
}

// A mapForm is an object whose keys are data.
type mapForm struct {
	keys   *position
	values *position
	// patterns, unless nil, are what a key must match one of.
	patterns []*budget.Pattern
}

// nullIsDefault reports whether the source says that leaving the key out means null.
func (k *keyForm) nullIsDefault() bool {
	return !slices.ContainsFunc(k.value.demands, func(d demand) bool {
		return !slices.ContainsFunc(d.all, func(s *source) bool { return s.defaultsToNull() && !s.keepsNull })
	})
}

// readObject decides which keys an object has, and whether it invites others.
func (r *reader) readObject(f *form, a alternative, root bool) {
	var rest []*source
	for _, part := range a.parts {
		if part.additional != nil {
			rest = append(rest, part.additional)
		}
	}
	for _, part := range a.parts {
		if part.unevaluated != nil && len(rest) == 0 {
			rest = append(rest, part.unevaluated)
		}
	}
	shut := slices.ContainsFunc(rest, (*source).never)
	stated := slices.ContainsFunc(a.parts, func(s *source) bool { return s.types != anyType || s.implied != 0 })
	declares := slices.ContainsFunc(a.parts, func(s *source) bool { return len(s.properties) > 0 })
	patterned := slices.ContainsFunc(a.parts, func(s *source) bool { return len(s.patterns) > 0 })
	opaque := slices.ContainsFunc(a.parts, func(s *source) bool { return s.opaque })
	named := slices.ContainsFunc(a.parts, func(s *source) bool { return s.keys != nil })
	if len(rest) == 0 && (opaque || !patterned && !declares && (!root || !stated || named)) {
		rest = []*source{r.anything(f.at)}
		if root && !declares {
			r.report(argumentsUnknown, "", "The schema does not say what the arguments are, so any may be passed, unchecked.")
		}
	}
	if shut {
		rest = nil
	}

	others := r.invited(a, rest)
	invites := others != nil
	for _, part := range a.parts {
		if part.declined && invites {
			r.declined[part.at], others = true, nil
		}
	}
	keys := r.declaredKeys(f, a, r.conditional(a, others == nil))
	switch {
	case others != nil && len(keys) == 0 && !root:
		f.mapping = others
	case others != nil:
		f.record = &recordForm{keys: keys, others: &form{types: objectType, at: f.at, mapping: others}}
	default:
		f.record = &recordForm{keys: keys, shut: shut}
		if len(keys) == 0 && !root {
			r.report(onlyEmptyObject, f.at, "This object declares no keys and allows no others, so only {} fits.")
		}
	}
	if !shut && (others == nil || others.patterns != nil) {
		r.report(closed, f.at, "Keys that are not declared are now refused.")
	}
}

// invited returns the map of the undeclared keys that an object takes, or nil.
func (r *reader) invited(a alternative, rest []*source) *mapForm {
	m := &mapForm{values: &position{}}
	keys := []*source{r.text}
	for _, part := range a.parts {
		if part.keys != nil {
			keys = append(keys, part.keys)
		}
		for _, p := range part.patterns {
			if !p.schema.never() {
				m.patterns = append(m.patterns, p.pattern)
				m.values.demands = append(m.values.demands, demand{all: []*source{p.schema}})
			}
		}
	}
	if m.keys = positionOf(keys...); rest != nil {
		m.patterns = nil
		m.values.demands = append(m.values.demands, demand{all: rest})
	}
	if len(m.values.demands) == 0 {
		return nil
	}
	return m
}

func (r *reader) declaredKeys(f *form, a alternative, conditional []*source) []*keyForm {
	var keys []*keyForm
	byName := map[string]*keyForm{}
	declare := func(name, at string) (key *keyForm, isNew bool) {
		if key = byName[name]; key != nil {
			return key, false
		}
		key = &keyForm{name: name, at: at}
		key.value = r.valueOf(key, a.parts, conditional)
		keys, byName[name] = append(keys, key), key
		return key, true
	}
	for _, part := range a.parts {
		for _, p := range part.properties {
			declare(p.key, p.schema.at)
		}
	}
	for _, part := range a.parts {
		for _, name := range part.required {
			key, isNew := declare(name, part.at+"/required")
			if key.required = true; isNew {
				r.report(undeclaredRequired, key.at, "%q is required but not declared, so it is added.", name)
			}
		}
	}
	for _, p := range mentionedKeys(a.parts, conditional) {
		if _, isNew := declare(p.key, p.schema.at); isNew {
			r.report(conditionalKey, p.schema.at, "%q appears only in a condition, so it is added to #%s as optional.", p.key, f.at)
		}
	}
	return keys
}

// mentionedKeys returns the keys that conditions declare, require or test, each with the subschema that names it.
func mentionedKeys(parts, conditional []*source) []property {
	var keys []property
	var tests []*source
	for _, s := range slices.Concat(parts, conditional) {
		tests = append(tests, s.when)
		for _, d := range s.dependents {
			if !d.schema.never() {
				keys = append(keys, d)
			}
		}
	}
	for _, s := range slices.AppendSeq(slices.Clip(conditional), reachable(tests, (*source).inPlace)) {
		for _, p := range s.properties {
			if !p.schema.never() {
				keys = append(keys, p)
			}
		}
		for _, name := range s.required {
			keys = append(keys, property{name, s})
		}
	}
	return keys
}

// valueOf gathers what the parts of an object demand of one key.
func (r *reader) valueOf(key *keyForm, parts, conditional []*source) *position {
	r.work.Spend(len(parts) + len(conditional))
	var own, general, maybe []*source
	for _, part := range parts {
		schema, covered := part.declared[key.name]
		if covered {
			own = append(own, schema)
		}
		for _, p := range part.patterns {
			r.work.Spend(1)
			if p.pattern.Matches(key.name, &r.work) {
				general, covered = append(general, p.schema), true
			}
		}
		if !covered && part.additional != nil {
			general = append(general, part.additional)
		}
	}
	for _, s := range conditional {
		if schema := s.declared[key.name]; schema != nil && !schema.never() {
			maybe = append(maybe, schema)
		}
	}
	if len(own) > 0 {
		return &position{demands: []demand{{all: append(own, general...), maybe: maybe}}}
	}
	if len(maybe) == 0 {
		return positionOf(append(general, r.anything(key.at))...)
	}
	p := &position{}
	for _, schema := range maybe {
		p.demands = append(p.demands, demand{all: append([]*source{schema}, general...)})
	}
	return p
}

// mergeRoot makes one object of a union of objects, which no consumer takes at the root.
func (r *reader) mergeRoot(branches []branch) *form {
	r.report(rootUnion, "", "The alternatives are merged into one object. A call must still fit one of them.")
	record := &recordForm{}
	byName := map[string]*keyForm{}
	requiredIn := map[string]int{}
	for _, b := range branches {
		variant := b.form.record
		record.variants = append(record.variants, variant)
		for _, key := range variant.keys {
			if byName[key.name] == nil {
				byName[key.name] = &keyForm{name: key.name, at: key.at, value: &position{}}
				record.keys = append(record.keys, byName[key.name])
			}
			r.include(byName[key.name].value, key.value)
			if key.required {
				requiredIn[key.name]++
			}
		}
	}
	for _, key := range record.keys {
		key.required = requiredIn[key.name] == len(branches)
	}
	for _, variant := range record.variants {
		if variant.others != nil {
			r.inviteInto(record, variant)
		}
	}
	return &form{types: objectType, record: record, rules: []rule{{"", r.variantsInWords(record, branches)}}}
}

// inviteInto lets a merged object carry the undeclared keys of one variant.
func (r *reader) inviteInto(record, variant *recordForm) {
	invited := variant.others.mapping
	if record.others == nil {
		record.others = &form{types: objectType, mapping: &mapForm{keys: positionOf(r.text), values: &position{}}}
	}
	r.include(record.others.mapping.values, invited.values)
	for _, key := range record.keys {
		if variant.key(key.name) == nil {
			r.include(key.value, invited.values)
		}
	}
}

// include lets into take whatever from does.
func (r *reader) include(into, from *position) {
	for _, d := range from.demands {
		r.work.Spend(len(into.demands))
		if !slices.ContainsFunc(into.demands, func(other demand) bool { return slices.Equal(d.all, other.all) && slices.Equal(d.maybe, other.maybe) }) {
			into.demands = append(into.demands, d)
		}
	}
}

func (f *recordForm) key(name string) *keyForm {
	if i := slices.IndexFunc(f.keys, func(k *keyForm) bool { return k.name == name }); i >= 0 {
		return f.keys[i]
	}
	return nil
}

// variantsInWords says which keys of a merged object go together.
func (r *reader) variantsInWords(record *recordForm, branches []branch) string {
	var variants []string
	for _, b := range branches {
		var needed, optional []string
		for _, key := range b.form.record.keys {
			r.work.Spend(len(record.variants))
			literals := r.resolve(key.value).literals()
			switch {
			case r.fixed[key.name] != nil:
			case len(literals) == 1:
				needed = append(needed, quote(key.name)+" = "+literals[0].String())
			case key.required && !record.key(key.name).required:
				needed = append(needed, quote(key.name))
			case slices.ContainsFunc(record.variants, func(v *recordForm) bool { return v.key(key.name) == nil }):
				optional = append(optional, quote(key.name))
			}
		}
		variants = append(variants, variantInWords(needed, optional, b))
	}
	return "Give the fields of one alternative: " + numbered(variants) + "."
}

func variantInWords(needed, optional []string, b branch) string {
	words := joinWords(needed, "and")
	if len(needed) == 0 {
		words = "no other field"
	}
	if len(optional) > 0 {
		words += ", optionally " + joinWords(optional, "and")
	}
	for _, note := range slices.Concat(b.notes, b.form.notes) {
		if note.name == "description" && note.value.Kind == jsontree.String {
			words += " (" + note.value.Text + ")"
		}
	}
	return words
}
