package seal

import (
	"iter"
	"slices"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A source is one subschema as its author meant it: in the terms of 2020-12
// whatever its dialect, with known mistakes mended and references resolved.
// Sources form a graph, which recursion makes cyclic.
type source struct {
	id   int
	at   string // its pointer in the document
	name string // set if a $ref leads here

	types    typeSet // anyType unless stated; empty for the schema "false"
	typeList bool    // type is a list, which may name them all
	opaque   bool    // it refers to a schema that we do not have
	enum     []jsontree.Value
	facts    []fact
	notes    []fact

	ref                 *source
	allOf, anyOf, oneOf []*source
	not                 *source
	when, then, orElse  *source

	implied     typeSet // what "properties" and "items" suggest where no type is stated
	properties  []property
	declared    map[string]*source
	required    []string
	patterns    []patternProperty
	additional  *source
	unevaluated *source
	keys        *source    // propertyNames
	dependents  []property // what holds once a key is present

	prefix           []*source
	items            *source
	unevaluatedItems *source
	contains         *source

	declined, keepsNull bool // see Overrides

	assertFormat bool
	validators   budget.Pool[validator]
}

type property struct {
	key    string
	schema *source
}

type patternProperty struct {
	pattern *budget.Pattern
	schema  *source
}

// A slot is the field for a keyword that holds one subschema.
type slot struct {
	keyword string
	schema  **source
}

func (s *source) slots() []slot {
	return []slot{
		{"not", &s.not}, {"if", &s.when}, {"then", &s.then}, {"else", &s.orElse}, {"propertyNames", &s.keys},
		{"additionalProperties", &s.additional}, {"unevaluatedProperties", &s.unevaluated},
		{"items", &s.items}, {"unevaluatedItems", &s.unevaluatedItems}, {"contains", &s.contains},
	}
}

func (s *source) never() bool { return s != nil && s.types == 0 }

// constrains reports whether s says anything about a value by itself, rather
// than through $ref, allOf, anyOf or oneOf.
func (s *source) constrains() bool {
	return s.types != anyType || s.opaque || s.declined || s.enum != nil || s.not != nil || s.when != nil ||
		len(s.facts)+len(s.required)+len(s.dependents) > 0 || s.hasContents()
}

// hasContents reports whether s describes what is inside an object or array.
func (s *source) hasContents() bool {
	return s.implied != 0 || len(s.patterns)+len(s.prefix) > 0 || s.additional != nil || s.unevaluated != nil ||
		s.keys != nil || s.items != nil || s.unevaluatedItems != nil || s.contains != nil
}

// listsEveryType reports whether s allows any type in so many words, so that
// its properties or items describe one of them and imply nothing.
func (s *source) listsEveryType() bool { return s.typeList && s.types == anyType && s.hasContents() }

func (s *source) combines() bool {
	return s.ref != nil || len(s.allOf)+len(s.anyOf)+len(s.oneOf) > 0
}

func (s *source) defaultsToNull() bool {
	return slices.ContainsFunc(s.notes, fact{name: "default"}.same)
}

// inPlace returns the subschemas that may apply to the same value as s.
func (s *source) inPlace() []*source {
	all := slices.Concat([]*source{s.ref}, s.allOf, s.anyOf, s.oneOf, []*source{s.then, s.orElse})
	for _, d := range s.dependents {
		all = append(all, d.schema)
	}
	return all
}

func (s *source) children() []*source {
	all := slices.Concat(s.inPlace(), s.prefix,
		[]*source{s.not, s.when, s.additional, s.unevaluated, s.keys, s.items, s.unevaluatedItems, s.contains})
	for _, p := range s.properties {
		all = append(all, p.schema)
	}
	for _, p := range s.patterns {
		all = append(all, p.schema)
	}
	return all
}

// reachable yields each source that next leads to from start, once, breadth
// first. It asks for a source's successors only after yielding it.
func reachable(start []*source, next func(*source) []*source) iter.Seq[*source] {
	return func(yield func(*source) bool) {
		seen := map[*source]bool{nil: true}
		for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
			if s := queue[0]; !seen[s] {
				seen[s] = true
				if !yield(s) {
					return
				}
				queue = append(queue, next(s)...)
			}
		}
	}
}

// commonValues returns the members of a that b has too. Nil stands for every value.
func commonValues(a, b []jsontree.Value) []jsontree.Value {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	inB := valueSetOf(b)
	return slices.DeleteFunc(slices.Clone(a), func(v jsontree.Value) bool { return !inB.has(v) })
}

// A valueSet finds a value among many without comparing it to each.
type valueSet map[string][]jsontree.Value

// valueSetOf returns nil for nil, which lists nothing and so rules nothing out.
func valueSetOf(values []jsontree.Value) valueSet {
	if values == nil {
		return nil
	}
	s := make(valueSet, len(values))
	for _, v := range values {
		s.add(v)
	}
	return s
}

func (valueSet) bucket(v jsontree.Value) string {
	if v.Kind == jsontree.Number {
		return v.Rat().RatString()
	}
	return v.Text
}

func (s valueSet) has(v jsontree.Value) bool { return slices.ContainsFunc(s[s.bucket(v)], v.Equal) }

// add reports whether v is new.
func (s valueSet) add(v jsontree.Value) bool {
	if s.has(v) {
		return false
	}
	s[s.bucket(v)] = append(s[s.bucket(v)], v)
	return true
}

func distinct(values []jsontree.Value) []jsontree.Value {
	unique, seen := []jsontree.Value{}, valueSet{}
	for _, v := range values {
		if seen.add(v) {
			unique = append(unique, v)
		}
	}
	return unique
}
