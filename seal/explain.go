package seal

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// An explainer turns the library's tree of errors into faults. The library's
// own messages repeat values, round numbers, and list every branch of a union.
type explainer struct {
	sources map[string]*source
	walk    *walk
	value   jsontree.Value // what was validated
	// What the walk has reported already: positions, in order, and missing keys.
	known  []int
	lacks  map[fieldAt]bool
	byKeys map[int]map[string]jsontree.Value // wide objects, by position
}

type fieldAt struct {
	pos int
	key string
}

func newExplainer(c *validator, v jsontree.Value, w *walk) *explainer {
	x := &explainer{sources: c.sources, walk: w, value: v, lacks: map[fieldAt]bool{}, byKeys: map[int]map[string]jsontree.Value{}}
	for _, f := range w.faults {
		if x.known = append(x.known, f.pos); f.missing != "" {
			x.lacks[fieldAt{f.pos, cmp.Or(f.key, f.missing)}] = true
		}
	}
	slices.Sort(x.known)
	return x
}

func (x *explainer) explain(e *jsonschema.ValidationError) []fault {
	switch e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		var faults []fault
		for _, cause := range e.Causes {
			faults = append(faults, x.explain(cause)...)
		}
		return faults
	}
	v := x.at(x.value, e.InstanceLocation...)
	switch k := e.ErrorKind.(type) {
	case *kind.Required:
		var faults []fault
		for _, key := range k.Missing {
			if !x.lacks[fieldAt{v.Pos, key}] {
				name := key
				if o := x.walk.aliased[v.Pos]; o != nil && o.byKey[key] != nil {
					name = o.byKey[key].name
				}
				faults = append(faults, fault{pos: v.Pos, missing: name, key: key, rule: missingKey, say: func() string {
					return quote(name) + " is required, given the other fields"
				}})
			}
		}
		return faults
	case *kind.AnyOf:
		return x.union(e, "anyOf", v)
	case *kind.OneOf:
		return x.union(e, "oneOf", v)
	case *kind.PropertyNames:
		return one(x.at(v, k.Property), unknownKey, func() string {
			return "the key " + quote(k.Property) + " is not allowed; expected " + phrase(x.source(e), phraseDepth)
		})
	case *kind.AdditionalProperties:
		var faults []fault
		for _, key := range k.Properties {
			faults = append(faults, one(x.at(v, key), unknownKey, func() string { return quote(key) + " does not go with the other fields" })...)
		}
		return faults
	}
	if _, found := slices.BinarySearch(x.known, v.Pos); found {
		return nil
	}
	rule, say := x.describe(e, v)
	return one(v, rule, say)
}

func one(v jsontree.Value, rule violationRule, say func() string) []fault {
	return []fault{{pos: v.Pos, rule: rule, say: say}}
}

func (x *explainer) describe(e *jsonschema.ValidationError, v jsontree.Value) (violationRule, func() string) {
	s := x.source(e)
	keyword := strings.Join(e.ErrorKind.KeywordPath(), "/")
	expected := func() string {
		i := slices.IndexFunc(s.facts, func(f fact) bool { return f.name == keyword })
		return "expected " + s.facts[i].words()
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Type:
		return wrongType, func() string {
			if x.walk.unwalked {
				return "expected " + s.types.noun() + ", got " + gotInWords(v, s.types)
			}
			// The walk has passed it, so it is the wrong one of several forms, and may be an encoded one.
			return "of the forms allowed here, the rest of the call needs the one that stands for " + s.types.noun()
		}
	case *kind.Enum:
		return wrongValue, func() string { return "expected " + valuesInWords(s.enum, maxListed) }
	case *kind.Minimum, *kind.Maximum, *kind.ExclusiveMinimum, *kind.ExclusiveMaximum, *kind.MultipleOf:
		return outOfRange, expected
	case *kind.MinLength, *kind.MaxLength, *kind.MinItems, *kind.MaxItems, *kind.MinProperties, *kind.MaxProperties:
		return wrongLength, expected
	case *kind.Pattern:
		return wrongPattern, expected
	case *kind.Format:
		return wrongFormat, func() string { return "expected format " + k.Want }
	case *kind.UniqueItems:
		return duplicateItem, func() string {
			return fmt.Sprintf("items %d and %d are the same; give each once", k.Duplicates[0], k.Duplicates[1])
		}
	case *kind.Contains:
		return constraint, func() string { return "expected an item that is " + phrase(s.contains, phraseDepth) }
	case *kind.MinContains, *kind.MaxContains:
		return constraint, func() string { return expected() + ": " + phrase(s.contains, phraseDepth) }
	case *kind.Not:
		return constraint, func() string { return "not allowed: " + phrase(s.not, phraseDepth) }
	default:
		return constraint, func() string { return "no value is allowed here, given the other fields" }
	}
}

// union explains a failed anyOf or oneOf by the branch that the caller most likely meant.
func (x *explainer) union(e *jsonschema.ValidationError, keyword string, v jsontree.Value) []fault {
	s := x.source(e)
	u := s.unions()[slices.IndexFunc(s.unions(), func(u union) bool { return u.keyword == keyword })]
	whole := one(v, constraint, func() string { return "expected " + u.words(phraseDepth) })
	if len(e.Causes) == 0 {
		whole = one(v, constraint, func() string { return "fits several alternatives; expected " + u.words(phraseDepth) })
	}
	plausible := slices.DeleteFunc(slices.Clone(e.Causes), func(branch *jsonschema.ValidationError) bool {
		return refuses(branch, len(e.InstanceLocation))
	})
	switch {
	case len(plausible) == 1 && !u.onlyCountsKeys():
		return x.explain(plausible[0])
	case x.knownWithin(v):
		return nil // the walk has picked a branch, and a guess here might contradict it
	case len(plausible) == 0 || u.onlyCountsKeys() || !typeOf(v).meets(containerType):
		return whole
	}
	var best []fault
	for i, branch := range plausible {
		if faults := x.explain(branch); i == 0 || likelier(faults, best) {
			best = faults
		}
	}
	return best
}

// refuses reports whether a branch fails on the type of the value at depth, or on a tag among its keys.
func refuses(e *jsonschema.ValidationError, depth int) bool {
	switch e.ErrorKind.(type) {
	case *kind.Type, *kind.FalseSchema:
		return len(e.InstanceLocation) == depth
	case *kind.Enum:
		return len(e.InstanceLocation) <= depth+1
	case *kind.Group, *kind.Reference, *kind.AllOf:
		return slices.ContainsFunc(e.Causes, func(cause *jsonschema.ValidationError) bool { return refuses(cause, depth) })
	default:
		return false
	}
}

// likelier prefers a branch whose keys are right, and then the one with the fewest faults.
func likelier(a, b []fault) bool {
	keys := func(faults []fault) int {
		return len(slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.rule != missingKey && f.rule != unknownKey }))
	}
	return cmp.Or(cmp.Compare(keys(a), keys(b)), cmp.Compare(len(a), len(b))) < 0
}

// knownWithin reports whether the walk found a fault in what v was restored from.
func (x *explainer) knownWithin(v jsontree.Value) bool {
	i, _ := slices.BinarySearch(x.known, v.Pos)
	if i == len(x.known) {
		return false
	}
	_, outer := x.walk.given.Locate(v.Pos)
	_, inner := x.walk.given.Locate(x.known[i])
	return strings.HasPrefix(inner+"/", outer+"/")
}

func (x *explainer) source(e *jsonschema.ValidationError) *source {
	_, fragment, _ := strings.Cut(e.SchemaURL, "#")
	at, _ := url.PathUnescape(fragment)
	return x.sources[at]
}

// at follows a location down from v. It indexes wide objects, each of whose keys may be at fault.
func (x *explainer) at(v jsontree.Value, location ...string) jsontree.Value {
	for _, step := range location {
		if len(v.Members) < budget.ChildrenPerStep {
			v, _ = v.At(step)
			continue
		}
		if x.byKeys[v.Pos] == nil {
			x.byKeys[v.Pos] = make(map[string]jsontree.Value, len(v.Members))
			for _, m := range v.Members {
				x.byKeys[v.Pos][m.Key] = m.Value
			}
		}
		v = x.byKeys[v.Pos][step]
	}
	return v
}
