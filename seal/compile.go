package seal

import (
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// compileAtOnce is the most subschemas that the library is given in one go.
const compileAtOnce = 200

// compile writes a source out as 2020-12, and has the library compile that.
func compile(root *source) *validator {
	c := &validator{sources: map[string]*source{}}
	defs := jsontree.Value{Kind: jsontree.Object}
	for s := range reachable([]*source{root}, (*source).children) {
		if s == root || s.name != "" {
			defs.Add(strconv.Itoa(s.id), c.body(s, s.compiledAt()))
		}
	}
	compiler := c.work.Compiler()
	compiler.AssertFormat()
	err := compiler.AddResource(documentURL, jsontree.Obj("$defs", defs).Any())
	// The library takes quadratic time over the subschemas that it compiles in one
	// go. Longest pointers first, it meets each with its children done.
	if len(c.sources) > compileAtOnce {
		for _, at := range slices.SortedFunc(maps.Keys(c.sources), func(a, b string) int { return len(b) - len(a) }) {
			if err == nil {
				_, err = compiler.Compile(documentURL + "#" + (&url.URL{Fragment: at}).EscapedFragment())
			}
		}
	}
	if err == nil {
		c.schema, err = compiler.Compile(documentURL + "#" + root.compiledAt())
	}
	if err != nil {
		panic(err) // reading the source checked every keyword that is written here
	}
	c.work.NarrowUnions(c.schema)
	return c
}

func (s *source) compiledAt() string { return "/$defs/" + strconv.Itoa(s.id) }

// subschema writes s for the library: unclosed, as the source has it, since
// closing would change the meaning of oneOf, not and if.
func (c *validator) subschema(s *source, at string) jsontree.Value {
	if s.name != "" {
		c.sources[at] = s
		return jsontree.Obj("$ref", jsontree.Str("#"+s.compiledAt()))
	}
	return c.body(s, at)
}

func (c *validator) body(s *source, at string) jsontree.Value {
	if c.sources[at] = s; s.never() {
		return jsontree.Flag(false)
	}
	out := jsontree.Obj("format", jsontree.Str(budget.StepFormat))
	if s.types != anyType {
		out.Add("type", jsontree.Strings(s.types.names()...))
	}
	if s.enum != nil {
		out.Add("enum", jsontree.List(s.enum...))
	}
	if len(s.required) > 0 {
		out.Add("required", jsontree.Strings(slices.Compact(slices.Sorted(slices.Values(s.required)))...))
	}
	if s.ref != nil {
		out.Add("$ref", jsontree.Str("#"+s.ref.compiledAt()))
	}
	for _, slot := range s.slots() {
		if child := *slot.schema; child != nil {
			out.Add(slot.keyword, c.subschema(child, at+"/"+slot.keyword))
		}
	}
	patterns := make([]property, len(s.patterns))
	for i, p := range s.patterns {
		patterns[i] = property{p.pattern.String(), p.schema}
	}
	c.addMembers(&out, at, "properties", s.properties)
	c.addMembers(&out, at, "patternProperties", patterns)

	// These go under allOf, where several may share a keyword or a key.
	var also []jsontree.Value
	for _, d := range s.dependents {
		var dependent jsontree.Value
		c.addMembers(&dependent, at+"/allOf/"+strconv.Itoa(len(s.allOf)+len(also)), "dependentSchemas", []property{d})
		also = append(also, dependent)
	}
	for _, f := range s.facts {
		switch {
		case f.name == "format" && s.assertFormat:
			also = append(also, jsontree.Obj(f.name, f.value))
		case f.name == "format":
		case f.keyword().takes == aCount && f.value.Rat().Cmp(jsontree.Int(math.MaxInt32).Rat()) > 0:
			out.Add(f.name, jsontree.Int(math.MaxInt32)) // the library would overflow, and no call is that long
		default:
			out.Add(f.name, f.value)
		}
	}
	c.addItems(&out, at, "allOf", s.allOf, also)
	c.addItems(&out, at, "anyOf", s.anyOf, nil)
	c.addItems(&out, at, "oneOf", s.oneOf, nil)
	c.addItems(&out, at, "prefixItems", s.prefix, nil)
	return out
}

func (c *validator) addMembers(out *jsontree.Value, at, keyword string, properties []property) {
	var members jsontree.Value
	for _, p := range properties {
		members.Add(p.key, c.subschema(p.schema, jsontree.Join(at+"/"+keyword, p.key)))
	}
	if len(properties) > 0 {
		out.Add(keyword, members)
	}
}

func (c *validator) addItems(out *jsontree.Value, at, keyword string, sources []*source, more []jsontree.Value) {
	var items []jsontree.Value
	for i, s := range sources {
		items = append(items, c.subschema(s, at+"/"+keyword+"/"+strconv.Itoa(i)))
	}
	if items = append(items, more...); len(items) > 0 {
		out.Add(keyword, jsontree.List(items...))
	}
}
