package budget

import (
	"maps"
	"reflect"
	"slices"
	"unsafe"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The library tries each branch of a union in full, even when the branch's tag
// has failed, so a recursive union multiplies the work at every level. This file
// gives it only the branches that could fit, and remembers the values that did.

// NarrowUnions rewrites the unions of a compiled schema, which [Work.Validate]
// must then be used with. It changes no verdict.
func (w *Work) NarrowUnions(root *jsonschema.Schema) {
	all := Subschemas(root)
	if slices.ContainsFunc(all, func(s *jsonschema.Schema) bool { return s.DynamicRef != nil || s.RecursiveRef != nil }) {
		return // What a subschema means then depends on the way to it.
	}
	// A verdict from memory would not tell these keywords what was evaluated.
	remembers := !slices.ContainsFunc(all, func(s *jsonschema.Schema) bool { return s.UnevaluatedProperties != nil || s.UnevaluatedItems != nil })
	for _, s := range all {
		if branches := readBranches(s.AnyOf); branches != nil {
			s.Extensions, s.AnyOf = append(s.Extensions, &union{work: w, owner: s, branches: branches, remembers: remembers}), nil
		}
		if branches := readBranches(s.OneOf); branches != nil {
			s.Extensions, s.OneOf = append(s.Extensions, &union{work: w, owner: s, branches: branches, remembers: remembers, oneOf: true}), nil
		}
	}
}

// Validate validates v with a schema that charges w.
func (w *Work) Validate(s *jsonschema.Schema, v any) error {
	defer func() { w.fits = nil }()
	return s.Validate(v)
}

// A union stands in for the anyOf or the oneOf of its owner.
type union struct {
	work             *Work
	owner            *jsonschema.Schema
	branches         []branch
	oneOf, remembers bool
}

// A fit is a union, and the identity of an object or array that satisfies it.
type fit struct {
	union *union
	value unsafe.Pointer
}

// A branch has what can be told of a subschema without descending into a value.
type branch struct {
	schema              *jsonschema.Schema
	noObjects, noArrays bool
	required            []string
	tags                []tag
}

// A tag is a property whose values are listed.
type tag struct {
	key    string
	schema *jsonschema.Schema
	values []any
}

// readBranches returns nil unless two or more could descend into a value.
func readBranches(schemas []*jsonschema.Schema) []branch {
	var branches []branch
	containers := 0
	for _, schema := range schemas {
		b := branch{schema: schema}
		for _, s := range conjuncts(schema) {
			if s.Types != nil && !s.Types.IsEmpty() {
				types := s.Types.ToStrings()
				b.noObjects = b.noObjects || !slices.Contains(types, "object")
				b.noArrays = b.noArrays || !slices.Contains(types, "array")
			}
			if s.Ref != nil && s.DraftVersion < 2019 {
				continue // These drafts ignore what stands beside a $ref.
			}
			b.required = append(b.required, s.Required...)
			for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
				b.tags = append(b.tags, readTags(key, s.Properties[key])...)
			}
		}
		if branches = append(branches, b); !b.noObjects || !b.noArrays {
			containers++
		}
	}
	if containers < 2 {
		return nil
	}
	return branches
}

func readTags(key string, property *jsonschema.Schema) (tags []tag) {
	for _, s := range conjuncts(property) {
		if s.Const != nil {
			tags = append(tags, tag{key, s, []any{*s.Const}})
		} else if s.Enum != nil {
			tags = append(tags, tag{key, s, s.Enum.Values})
		}
	}
	return tags
}

// conjuncts returns s, and subschemas that a value must satisfy with it. It may
// stop short of them all, which only leaves a branch to be tried.
func conjuncts(s *jsonschema.Schema) []*jsonschema.Schema {
	const enough = 32
	all := []*jsonschema.Schema{s}
	for i := 0; i < len(all) && len(all) < enough; i++ {
		s := all[i]
		if s.Ref != nil {
			all = append(all, s.Ref)
		}
		if s.Ref == nil || s.DraftVersion >= 2019 {
			all = append(all, s.AllOf...)
		}
	}
	return all
}

// Validate has the library validate v against the branches that could fit it.
func (u *union) Validate(ctx *jsonschema.ValidatorContext, v any) {
	key := fit{u, identity(v)}
	if u.work.fits[key] {
		return
	}
	u.work.Spend(len(u.branches) / ChildrenPerStep)
	narrowed := &jsonschema.Schema{DraftVersion: u.owner.DraftVersion, Location: u.owner.Location}
	if u.oneOf {
		narrowed.OneOf = u.candidates(ctx, v)
	} else {
		narrowed.AnyOf = u.candidates(ctx, v)
	}
	if err := ctx.Validate(narrowed, v, nil); err != nil {
		ctx.AddErr(err)
	} else if u.remembers && key.value != nil {
		if u.work.fits == nil {
			u.work.fits = map[fit]bool{}
		}
		u.work.fits[key] = true
	}
}

// identity is nil for a value that has nothing inside it.
func identity(v any) unsafe.Pointer {
	if r := reflect.ValueOf(v); (r.Kind() == reflect.Map || r.Kind() == reflect.Slice) && r.Len() > 0 {
		return r.UnsafePointer()
	}
	return nil
}

// candidates leaves out only branches that v is sure to fail. If that is all of
// them, it returns those whose errors best say why, since an empty union would pass.
func (u *union) candidates(ctx *jsonschema.ValidatorContext, v any) []*jsonschema.Schema {
	object, isObject := v.(map[string]any)
	var possible, incomplete []*jsonschema.Schema
	var mistagged *tag
	for _, b := range u.branches {
		if !isObject {
			possible = append(possible, b.schema)
			continue
		}
		wrong := slices.IndexFunc(b.tags, func(t tag) bool { return t.refuses(ctx, object) })
		switch {
		case b.noObjects:
		case wrong >= 0:
			mistagged = &b.tags[wrong]
		case slices.ContainsFunc(b.required, func(key string) bool { _, has := object[key]; return !has }):
			incomplete = append(incomplete, b.schema)
		default:
			possible = append(possible, b.schema)
		}
	}
	switch {
	case possible != nil:
		return possible
	case incomplete != nil:
		return incomplete
	case mistagged != nil:
		properties := map[string]*jsonschema.Schema{mistagged.key: mistagged.schema}
		return []*jsonschema.Schema{{DraftVersion: u.owner.DraftVersion, Location: u.owner.Location, Properties: properties}}
	default:
		return []*jsonschema.Schema{u.branches[0].schema}
	}
}

func (t tag) refuses(ctx *jsonschema.ValidatorContext, object map[string]any) bool {
	given, has := object[t.key]
	return has && !slices.ContainsFunc(t.values, func(listed any) bool {
		equal, err := ctx.Equals(given, listed)
		return equal || err != nil
	})
}
