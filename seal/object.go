package seal

import (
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
	defaults   []jsontree.Value // of required keys: an object for each variant, or else just one
}

const extraFieldsName = "extra_fields"

func (b *builder) object(t *term, depth int) {
	if !b.enter(depth) {
		t.node = b.text(t.form, tooDeep)
		return
	}
	record := t.form.record
	b.work.Spend(len(record.keys))
	o := &object{form: t.form, byName: map[string]*field{}, byKey: map[string]*field{}, declared: map[string]string{}}
	t.node, o.defaults = o, b.defaults(record)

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

func (o *object) schema(w *writer) draft {
	var properties jsontree.Value
	var required []string
	for _, f := range o.fields {
		d := f.schema(w, f == o.extras)
		properties.Add(f.name, w.finish(d))
		if f.required && !f.hasDefault || w.allRequired {
			required = append(required, f.name)
		}
	}
	d := w.closedObject(properties, required)
	w.constrain(&d, o.form, o.extras == nil)
	return d
}

func (o *object) restore(w *walk, v jsontree.Value) jsontree.Value {
	if len(w.aliases) > 0 {
		v = w.resolveAliases(o, v)
	}
	if w.mends() {
		v = w.repairKeys(o, v)
	}
	out := jsontree.Value{Kind: jsontree.Object, Pos: v.Pos, Members: make([]jsontree.Member, 0, len(v.Members))}
	undeclared := jsontree.Value{Kind: jsontree.Object, Pos: v.Pos}
	required := 0
	for _, m := range v.Members {
		switch f := o.byName[m.Key]; {
		case f == nil && o.takesInPlace():
			undeclared.Add(m.Key, m.Value)
		case f == nil:
			o.unknown(w, v, m)
		case f.leftOutBy(m.Value):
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
	if w.defaults && o.defaults != nil {
		out = o.withDefaults(w, out)
	}
	out = o.withFixed(out)
	o.complete(w, out, required)
	return out
}

func (o *object) encode(w *walk, v jsontree.Value) jsontree.Value {
	given := make(map[*field]jsontree.Value, len(v.Members))
	undeclared := jsontree.Value{Kind: jsontree.Object, Pos: v.Pos}
	required := 0
	for _, m := range v.Members {
		fixed, isFixed := o.form.record.fixed.Get(m.Key)
		switch f := o.byKey[m.Key]; {
		case isFixed && fixed.Equal(m.Value):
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
	if o.takesInPlace() {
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
	w.faultOf(!o.form.record.shut, m.Value, unknownKey, func() string {
		names := make([]string, 0, len(o.fields))
		for _, f := range o.fields {
			if f != o.extras || !w.encoding {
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
