package seal

import (
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// An object is a closed object with declared fields.
type object struct {
	form   *form
	fields []*field
	byName map[string]*field // as the caller writes them
	byKey  map[string]*field // as the source does
	tags   []*field          // those whose values are listed, which can tell branches apart

	// The keys that the source invites beside its own travel in the field
	// extras or, inside JSON text, among the others.
	extras *field
	others *term
	// declared has the source's keys by suggest.Fold, also those that no value fits.
	declared map[string]string

	renames    bool
	impossible []string // required keys that no value fits
	variants   []variant
}

type field struct {
	name, key string
	at        string
	required  bool
	value     *choice
	// nullIsAbsent is set where the profile has no optional fields.
	nullIsAbsent bool
	// nullIsDefault is set if the source takes null too, but says that absent means the same.
	nullIsDefault bool

	literals []jsontree.Value
	tag      valueSet
}

const extraFieldsName = "extra_fields"

func (b *builder) object(t *term, depth int) {
	if !b.enter(depth) {
		t.node = b.text(t.form, tooDeep)
		return
	}
	record := t.form.record
	b.work.spend(len(record.keys))
	o := &object{form: t.form, byName: map[string]*field{}, byKey: map[string]*field{}, declared: map[string]string{}}
	t.node = o

	// Name every field before building any, since a union inside may compare itself with this object.
	var keys []*keyForm
	taken := set{}
	for _, key := range record.keys {
		o.declared[suggest.Fold(key.name)] = key.name
		if b.profile.takesName(key.name, depth == 0) {
			taken[suggest.Fold(key.name)] = true
		}
	}
	for _, key := range record.keys {
		if f := b.declare(o, key); f != nil {
			if !b.profile.takesName(key.name, depth == 0) {
				f.name, o.renames = unique(legalName(key.name), taken), true
			}
			keys, o.fields, o.byName[f.name], o.byKey[f.key] = append(keys, key), append(o.fields, f), f, f
		}
	}
	if record.others != nil && !b.isPlain() {
		o.extras = &field{name: unique(extraFieldsName, taken), at: t.form.at, nullIsAbsent: b.profile.allRequired}
		o.fields, o.byName[o.extras.name] = append(o.fields, o.extras), o.extras
	}

	for i, key := range keys {
		b.weight += 2 * len(key.name)
		b.fill(o.fields[i], key, depth+1)
	}
	if record.others != nil {
		o.others = b.term(record.others, depth+1)
		if o.extras != nil {
			o.extras.value = &choice{arms: []arm{{term: o.others}}}
		}
	}
	o.variants = b.variants(record)
}

// declare returns the field for a key, or nil if no value fits it.
func (b *builder) declare(o *object, key *keyForm) *field {
	s := b.resolve(key.value)
	switch {
	case s.empty() && key.required:
		b.report(noValueFits, key.at, "%q is required, but no value fits it, so this object is always refused.", key.name)
		o.impossible = append(o.impossible, key.name)
		return nil
	case s.empty():
		b.report(fieldRemoved, key.at, "No value fits %q, so it is left out.", key.name)
		return nil
	}
	f := &field{name: key.name, key: key.name, at: key.at, required: key.required, literals: s.literals()}
	f.nullIsAbsent = b.profile.allRequired && !f.required
	if f.literals != nil {
		f.tag, o.tags = valueSetOf(f.literals), append(o.tags, f)
	}
	return f
}

func (b *builder) fill(f *field, key *keyForm, depth int) {
	s := b.resolve(key.value)
	f.nullIsDefault = f.nullIsAbsent && s.nullable && key.nullIsDefault()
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

func (f *field) keepsNull() bool { return !f.nullIsAbsent && f.value.sent().meets(nullType) }

func (f *field) sent() typeSet {
	if f.nullIsAbsent {
		return f.value.sent() | nullType
	}
	return f.value.sent()
}

func (o *object) schema(w *writer) draft {
	var properties jsontree.Value
	var required []string
	for _, f := range o.fields {
		d := f.schema(w, f == o.extras)
		properties.Add(f.name, w.finish(d))
		if f.required || w.allRequired {
			required = append(required, f.name)
		}
	}
	d := w.closedObject(properties, required)
	w.constrain(&d, o.form, o.extras == nil)
	return d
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
	if f.nullIsAbsent && !f.boxed() && strings.Contains(strings.ToLower(strings.Join(d.source, " ")), "null") {
		d.say("Here, null leaves the field out.")
	}
	if f.name != f.key {
		w.report(renamed, f.at, "%q is not a legal name in this profile, so it is written as %q.", f.key, f.name)
		d.say("Sent as " + quote(f.key) + ".")
	}
	return d
}

func (f *field) boxed() bool {
	if len(f.value.arms) != 1 {
		return false
	}
	_, ok := f.value.arms[0].node.(*box)
	return ok
}

func (o *object) restore(w *walk, v jsontree.Value) jsontree.Value {
	out := jsontree.Value{Kind: jsontree.Object, Pos: v.Pos, Members: make([]jsontree.Member, 0, len(v.Members))}
	undeclared := jsontree.Value{Kind: jsontree.Object, Pos: v.Pos}
	required := 0
	for _, m := range v.Members {
		switch f := o.byName[m.Key]; {
		case f == nil && o.others != nil && o.extras == nil:
			undeclared.Add(m.Key, m.Value)
		case f == nil:
			o.unknown(w, v, m)
		case f.nullIsAbsent && m.Value.Kind == jsontree.Null:
			w.matched++
		case f == o.extras:
			out.Members = append(out.Members, o.undeclared(w, w.visitOr(f.value, m.Value, jsontree.Value{}))...)
		default:
			out.Add(f.key, w.visit(f.value, m.Value))
			if f.required {
				required++
			}
		}
	}
	if len(undeclared.Members) > 0 {
		out.Members = append(out.Members, o.undeclared(w, w.visit(o.others, undeclared))...)
	}
	if o.renames {
		if w.aliased == nil {
			w.aliased = map[int]*object{}
		}
		w.aliased[v.Pos] = o
	}
	o.complete(w, out, required)
	return out
}

func (o *object) encode(w *walk, v jsontree.Value) jsontree.Value {
	given := make(map[*field]jsontree.Value, len(v.Members))
	undeclared := jsontree.Value{Kind: jsontree.Object, Pos: v.Pos}
	required := 0
	for _, m := range v.Members {
		switch f := o.byKey[m.Key]; {
		case f != nil:
			if given[f] = w.visit(f.value, m.Value); f.required {
				required++
			}
		case o.others != nil:
			undeclared.Add(m.Key, m.Value)
		default:
			o.unknown(w, v, m)
		}
	}
	o.complete(w, v, required)
	if undeclared.Members = o.undeclared(w, undeclared); len(undeclared.Members) > 0 {
		given[o.extras] = w.visit(o.others, undeclared)
	}
	if o.extras == nil && o.others != nil {
		return v // inside JSON text, where nothing is encoded
	}
	out := jsontree.Value{Kind: jsontree.Object}
	for _, f := range o.fields {
		if value, ok := given[f]; ok || f.nullIsAbsent {
			out.Add(f.name, value)
		}
	}
	return out
}

// undeclared returns the members of extras, but for any that would get round a declared field.
func (o *object) undeclared(w *walk, extras jsontree.Value) []jsontree.Member {
	var members []jsontree.Member
	for _, m := range extras.Members {
		key, declared := o.declared[suggest.Fold(m.Key)]
		if !declared {
			members = append(members, m)
			continue
		}
		w.fault(m.Value, declaredKey, func() string {
			if f := o.byKey[key]; f != nil {
				return quote(m.Key) + " cannot be an extra key, since it could be taken for the field " + quote(w.nameOf(f))
			}
			return quote(m.Key) + " may not be set"
		})
	}
	return members
}

func (o *object) unknown(w *walk, parent jsontree.Value, m jsontree.Member) {
	w.fault(m.Value, unknownKey, func() string {
		names := make([]string, 0, len(o.fields))
		for _, f := range o.fields {
			if f != o.extras || w.way == restoring {
				names = append(names, w.nameOf(f))
			}
		}
		message := unknownKeyMessage(m.Key, names, parent)
		if f := o.byKey[m.Key]; f != nil {
			message = "unknown key " + quote(m.Key) + "; did you mean " + quote(f.name) + "?"
		}
		if o.extras != nil {
			message += ". Other keys go inside " + quote(o.extras.name)
		}
		return message
	})
}

// complete reports what an object in the source's shape lacks, given how many required keys it has.
func (o *object) complete(w *walk, v jsontree.Value, required int) {
	for _, f := range o.fields {
		if f.required {
			required--
		}
	}
	for _, f := range o.fields {
		if required < 0 && f.required && !v.Has(f.key) {
			w.missing(v, w.nameOf(f), f.key, f.value)
		}
	}
	for _, key := range o.impossible {
		w.faults = append(w.faults, fault{pos: v.Pos, missing: key, rule: constraint, say: func() string {
			return "the server requires " + quote(key) + " here but allows no value for it, so no call with this object can pass"
		}})
	}
	if o.variants != nil {
		o.matchVariant(w, v)
	}
}

func (o *object) sent() typeSet { return objectType }

func (o *object) expected() string { return "an object" }
