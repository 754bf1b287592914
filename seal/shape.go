package seal

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A position is a place in a call, such as one property or the items of an
// array. A value may stand there if it meets one of the demands. Positions are
// resolved on first use, which is what lets a recursive schema be read.
type position struct {
	demands []demand
	shape   *shape
}

// A demand is the subschemas that a value must all satisfy. Those that apply
// only under some condition declare keys, but constrain nothing here.
type demand struct {
	all, maybe []*source
}

func positionOf(all ...*source) *position { return &position{demands: []demand{{all: all}}} }

// A shape is a resolved position: a flat list of the forms that may stand there.
type shape struct {
	at       string
	name     string // of the definition that has the branches, if any
	notes    []fact
	nullable bool
	branches []branch
}

// A branch is one use of a form, with the notes that belong to this use alone.
type branch struct {
	notes []fact
	form  *form
}

// An alternative is one way through the unions of a demand.
type alternative struct {
	types typeSet
	parts []*source
	maybe []*source
	// unopened are unions that were not split into alternatives.
	unopened []union
}

// A union is the anyOf or the oneOf of a source.
type union struct {
	owner    *source
	keyword  string
	branches []*source
}

func (s *source) unions() []union {
	all := []union{{s, "anyOf", s.anyOf}, {s, "oneOf", s.oneOf}}
	return slices.DeleteFunc(all, func(u union) bool { return len(u.branches) == 0 })
}

// onlyCountsKeys reports whether the union is a rule such as "a or b is
// required", which one object and a sentence say better than several objects.
func (u union) onlyCountsKeys() bool {
	return !slices.ContainsFunc(u.branches, func(s *source) bool {
		return len(s.required) == 0 || s.hasContents() || s.combines() || s.enum != nil || s.types != anyType && s.types != u.owner.types
	})
}

// maxProduct bounds the alternatives that unions side by side multiply into.
const maxProduct = 128

// A reader turns sources into shapes, the same way for every profile.
type reader struct {
	changeLog
	work     budget.Work
	forms    map[string]*form
	fixed    map[string]json.RawMessage // the arguments that an override hides
	declined set                        // the objects that an override has closed, by pointer
	text     *source                    // the schema {"type": "string"}
}

func newReader(overrides *Overrides) *reader {
	return &reader{
		work:     budget.Work{Limit: sealingSteps, Advice: "the schema combines too many unions"},
		forms:    map[string]*form{},
		declined: set{},
		fixed:    overrides.Fix,
		text:     &source{types: stringType},
	}
}

// arguments reads the root, which is always one object.
func (r *reader) arguments(root *source) (branch, error) {
	s := r.read(positionOf(root), true)
	switch len(s.branches) {
	case 0:
		return branch{}, errors.New("no object fits the schema, and a call's arguments are always an object")
	case 1:
		return branch{slices.Concat(s.notes, s.branches[0].notes), s.branches[0].form}, nil
	default:
		return branch{s.notes, r.mergeRoot(s.branches)}, nil
	}
}

func (r *reader) resolve(p *position) *shape {
	if p.shape == nil {
		p.shape = r.read(p, false)
	}
	return p.shape
}

func (r *reader) read(p *position, root bool) *shape {
	type option struct {
		alternative
		enum []jsontree.Value
	}
	s := &shape{}
	var options []option
	var parts []*source
	uses := map[*source]int{}
	for i, d := range p.demands {
		alternatives := []alternative{{types: anyType, maybe: d.maybe}}
		if root {
			alternatives[0].types = objectType
		}
		for j, part := range d.all {
			if i+j == 0 {
				s.at = part.at
			}
			alternatives = r.expand(alternatives, part, nil)
		}
		for _, a := range alternatives {
			types, enum := r.typesOf(a)
			split := []typeSet{anyType}
			if types != anyType || slices.ContainsFunc(a.parts, (*source).listsEveryType) {
				split, s.nullable = splitTypes(types), s.nullable || types.meets(nullType)
			}
			for _, a.types = range split {
				options = append(options, option{a, enum})
			}
			for _, part := range a.parts {
				if _, seen := uses[part]; !seen {
					parts = append(parts, part)
				}
				uses[part] += len(split)
			}
		}
	}

	// A note goes to the narrowest thing that it describes: the position, one
	// branch, or a definition that other positions share.
	for _, part := range parts {
		if uses[part] != 1 {
			s.notes = append(s.notes, part.notes...)
		}
		if uses[part] == len(options) && part.name != "" && len(part.unions()) > 0 {
			s.name = part.name
		}
	}
	for _, o := range options {
		var b branch
		var shared []*source
		for _, part := range o.parts {
			if uses[part] == 1 && part.name != "" && part.constrains() {
				shared = append(shared, part)
			} else if uses[part] == 1 {
				b.notes = append(b.notes, part.notes...)
			}
		}
		b.form = r.form(o.alternative, o.enum, shared, root)
		s.add(b)
	}
	if slices.ContainsFunc(s.branches, func(b branch) bool { return b.form.free() }) {
		s.nullable = false // null is one more value of that form
	}
	return s
}

// splitTypes returns the types that need a form each. Null needs none.
func splitTypes(types typeSet) []typeSet {
	var split []typeSet
	for _, t := range (types &^ nullType).each() {
		split = append(split, t)
	}
	return split
}

// add appends a branch, unless it repeats the last or only adds to its enum.
func (s *shape) add(b branch) {
	if len(s.branches) > 0 {
		last := &s.branches[len(s.branches)-1]
		if slices.EqualFunc(last.notes, b.notes, fact.same) {
			if last.form == b.form {
				return
			}
			if last.form.bareEnum() && b.form.bareEnum() && last.form.types == b.form.types {
				last.form = last.form.joinEnum(b.form)
				return
			}
		}
	}
	s.branches = append(s.branches, b)
}

// expand narrows each alternative by s, and splits it at each union in s.
func (r *reader) expand(alternatives []alternative, s *source, trail []*source) []alternative {
	r.work.Spend(1 + len(trail))
	if slices.Contains(trail, s) {
		return nil // it refers to itself without going into the value, so nothing passes this way
	}
	trail = append(trail, s)
	var done, open []alternative
	for _, a := range alternatives {
		r.work.Spend(1 + len(a.parts))
		if slices.Contains(a.parts, s) {
			done = append(done, a)
		} else if a.types &= s.types; a.types != 0 {
			a.parts = append(slices.Clip(a.parts), s)
			open = append(open, a)
		}
	}
	if len(open) == 0 {
		return done
	}
	if s.ref != nil {
		open = r.expand(open, s.ref, trail)
	}
	if len(s.allOf) > 0 {
		r.report(merged, s.at+"/allOf", "The parts of allOf are merged, so that closing one does not forbid the keys of another.")
	}
	for _, part := range s.allOf {
		open = r.expand(open, part, trail)
	}
	for _, u := range s.unions() {
		open = r.split(open, u, trail)
	}
	return append(done, open...)
}

func (r *reader) split(alternatives []alternative, u union, trail []*source) []alternative {
	if u.onlyCountsKeys() || len(alternatives) > 1 && len(alternatives)*len(u.branches) > maxProduct {
		for i, a := range alternatives {
			alternatives[i].unopened = append(slices.Clip(a.unopened), u)
		}
		return alternatives
	}
	at := jsontree.Join(u.owner.at, u.keyword)
	if u.owner.constrains() {
		r.report(merged, at, "The keywords beside %s are merged into each of its branches.", u.keyword)
	}
	if u.keyword == "oneOf" {
		r.report(unionRewritten, at, "oneOf is advertised as anyOf. A value that fits two branches is still refused.")
	}
	var all []alternative
	for _, b := range u.branches {
		all = append(all, r.expand(alternatives, b, trail)...)
	}
	return all
}

// typesOf returns the types that an alternative leaves, and its values if it lists them.
func (r *reader) typesOf(a alternative) (typeSet, []jsontree.Value) {
	var enum []jsontree.Value
	var evident typeSet
	for _, part := range a.parts {
		enum = commonValues(enum, part.enum)
		evident |= part.implied
	}
	if enum != nil {
		evident = 0
		for _, v := range enum {
			evident |= typeOf(v)
		}
		if evident.meets(numberType) && (a.types != anyType || evident.meets(fractionType)) {
			evident |= numberType
		}
	} else if evident == 0 || a.types != anyType || slices.ContainsFunc(a.parts, (*source).listsEveryType) {
		return a.types, nil
	}
	if a.types == anyType && evident != 0 {
		r.report(typeInferred, a.parts[len(a.parts)-1].at, "No type is stated; it is read as %s.", evident.noun())
	}
	return a.types & evident, enum
}

// key identifies a form by all that it is made from, so that equal forms are one.
func (a alternative) key(shared []*source, root bool) string {
	key := strconv.AppendBool([]byte{byte(a.types)}, root)
	add := func(tag byte, sources []*source) {
		for _, s := range sources {
			key = strconv.AppendInt(append(key, tag), int64(s.id), 10)
		}
	}
	add('p', a.parts)
	add('m', a.maybe)
	add('s', shared)
	for _, u := range a.unopened {
		add('u', u.branches)
	}
	return string(key)
}

// literals returns the values that may stand here, if they are all listed and none is null.
func (s *shape) literals() []jsontree.Value {
	var all []jsontree.Value
	for _, b := range s.branches {
		if s.nullable || b.form.enum == nil || b.form.types.meets(containerType) {
			return nil
		}
		all = append(all, b.form.enum...)
	}
	return all
}

func (s *shape) empty() bool { return len(s.branches) == 0 && !s.nullable }

// free reports whether the shape says nothing at all.
func (s *shape) free() bool {
	return len(s.branches) == 1 && s.branches[0].form.free() && len(s.notes)+len(s.branches[0].notes) == 0
}

func (s *shape) types() typeSet {
	var types typeSet
	if s.nullable {
		types = nullType
	}
	for _, b := range s.branches {
		types |= b.form.types
	}
	return types
}
