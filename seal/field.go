package seal

import (
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A field is one property of an object, under its name in the contract and its key in the source.
type field struct {
	name, key string
	at        string
	required  bool
	value     *choice
	// hasDefault is set if the source requires the field, but the contract shows it as optional.
	hasDefault bool
	// nullIsAbsent is set where the profile has no optional fields.
	nullIsAbsent bool
	// nullIsDefault is set if the source takes null too, but says that absent means the same.
	nullIsDefault bool
	// defaultsToNull is set if the source says so, whether or not it takes null.
	defaultsToNull bool

	literals []jsontree.Value
	tag      valueSet
}

// declare returns the field for a key, or nil if no value fits it.
func (b *builder) declare(o *object, key *keyForm) *field {
	s := b.resolve(key.value)
	switch {
	case o.form.record.fixed.Has(key.name):
		return nil
	case s.empty() && key.required:
		b.report(noValueFits, key.at, "%q is required, but no value fits it, so this object is always refused.", key.name)
		o.impossible = append(o.impossible, key.name)
		return nil
	case s.empty():
		b.report(fieldRemoved, key.at, "No value fits %q, so it is left out.", key.name)
		return nil
	case key.required && !s.nullable && !slices.ContainsFunc(s.branches, func(b branch) bool { return !b.form.contradictory() }):
		b.report(noValueFits, key.at, "%q is required, but its bounds leave no value, so this object is always refused.", key.name)
	}
	f := &field{name: key.name, key: key.name, at: key.at, required: key.required, literals: s.literals()}
	f.hasDefault = o.showsOptional(f)
	// A required field that takes null needs no third state, since its default can be written out.
	f.nullIsAbsent = b.profile.allRequired && (!f.required || f.hasDefault && !s.nullable)
	if f.literals != nil {
		f.tag, o.tags = valueSetOf(f.literals), append(o.tags, f)
	}
	return f
}

func (b *builder) fill(f *field, key *keyForm, depth int) {
	s := b.resolve(key.value)
	f.defaultsToNull = f.nullIsAbsent && key.nullIsDefault()
	f.nullIsDefault = f.defaultsToNull && s.nullable && !s.nullClears()
	switch {
	case !f.nullIsAbsent || !s.nullable || f.nullIsDefault:
		f.value = b.choice(s, depth)
	case b.enter(depth):
		x := &box{key: "value", inside: b.choice(s, depth+1), at: f.at, keepsNull: true}
		f.value = &choice{arms: []arm{{term: &term{node: x, form: &form{types: s.types(), at: f.at}}}}}
	default:
		f.value = b.textChoice(s)
	}
}

func (f *field) leftOutBy(v jsontree.Value) bool { return f.nullIsAbsent && v.Kind == jsontree.Null }

func (f *field) keepsNull() bool { return !f.nullIsAbsent && f.value.sent().meets(nullType) }

func (f *field) sent() typeSet {
	if f.nullIsAbsent {
		return f.value.sent() | nullType
	}
	return f.value.sent()
}

func (f *field) schema(w *writer, isExtras bool) draft {
	d := f.value.write(w, f.nullIsAbsent || f.value.nullable)
	w.nullAbsent = w.nullAbsent || f.nullIsAbsent
	switch {
	case isExtras:
		w.report(extraFields, f.at, "The keys that the source invites beside its own go under %q.", f.name)
		d.source = append([]string{"Fields not listed here."}, d.source...)
		return d
	case f.nullIsDefault:
		w.report(nullDefault, f.at, "%q is always given. Its default is null, so null is sent as absent.", f.name)
	case f.nullIsAbsent:
		w.report(nullMeansAbsent, f.at, "%q is always given, and null leaves it out.", f.name)
	}
	if f.nullIsAbsent && f.box() == nil {
		f.explainNull(w, &d)
	}
	if f.name != f.key {
		w.report(renamed, f.at, "%q is not a legal name in this profile, so it is written as %q.", f.key, f.name)
		d.say("Sent as " + quote(f.key) + ".")
	}
	return d
}

// box returns the box that the field's value must stand in, or nil.
func (f *field) box() *box {
	if len(f.value.arms) != 1 {
		return nil
	}
	x, _ := f.value.arms[0].node.(*box)
	return x
}
