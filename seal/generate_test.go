package seal_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

type object = map[string]any

// A generated schema comes with a sampler of values that use only the keys it
// declares or invites. A sample may still break a constraint; an independent
// validator judges that.
type generated struct {
	schema object
	sample func(depth int) any
}

type generator struct {
	*rand.Rand
	t *testing.T
	// strayed is set when a sample misses the branch it was drawn from. Another
	// branch, being open, may take it, but then with keys that it does not declare.
	strayed  bool
	defs     object
	samplers []func(int) any
}

func generate(t *testing.T, seed uint64) (generated, *generator) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), t: t, defs: object{}}
	g.samplers = make([]func(int) any, g.IntN(3))
	for i := range g.samplers {
		def := g.record(2)
		if g.chance(3) {
			def = g.union(2)
		}
		g.defs[fmt.Sprint("d", i)], g.samplers[i] = def.schema, def.sample
	}
	root := g.record(3)
	if g.chance(5) {
		root = g.oneOf(g.record(2), g.record(2))
	}
	root.schema["type"], root.schema["$defs"] = "object", g.defs
	return root, g
}

func (g *generator) chance(oneIn int) bool { return g.IntN(oneIn) == 0 }

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) among(schema object, values ...any) generated {
	return generated{schema, func(int) any { return pick(g, values...) }}
}

func (g *generator) anything() any {
	return pick[any](g, "text", "12", "null", `{"a":1}`, "", 7, json.Number("1.50"), true, nil, []any{}, []any{1, nil},
		object{}, object{"value": nil}, object{"json": "1"}, []any{object{"key": "k", "value": 1}}, object{"extra_fields": object{"z": 1}})
}

func (g *generator) scalar() generated {
	big := json.Number("9007199254740993")
	return pick(g,
		g.among(object{"type": "string"}, "a", "", "null", "[1]", `{"a":1}`),
		g.among(object{"type": "string", "minLength": 2, "maxLength": 3}, "a", "ab", "abcd"),
		g.among(object{"type": "string", "pattern": "^(?!x)[a-z]+$"}, "a", "xa"),
		g.among(object{"type": "integer", "minimum": 1, "maximum": big}, 0, 1, big, json.Number("9007199254740994")),
		g.among(object{"type": "number", "multipleOf": 0.5}, json.Number("1.50"), json.Number("1e2"), 0.3),
		g.among(object{"type": "boolean"}, true, false),
		g.among(object{"type": []any{"string", "integer", "null"}}, "1", 1, nil),
		g.among(object{"enum": []any{"a", "b", ""}}, "a", "b", ""),
		g.among(object{"enum": []any{1, "1", nil, []any{1}}}, 1, "1", nil, []any{1}),
		g.among(object{"const": "a"}, "a"),
		g.among(object{"const": "b"}, "b"),
		g.among(object{"type": "null"}, nil),
		g.among(object{"type": "object"}, object{}, object{"k": nil}, object{"value": 1}),
		g.among(object{"type": "array"}, []any{}, []any{"1", 1, nil}),
		generated{object{}, func(int) any { return g.anything() }},
	)
}

func (g *generator) any(depth int) generated {
	if depth <= 0 {
		return g.scalar()
	}
	return pick(g, func(int) generated { return g.scalar() }, func(int) generated { return g.scalar() },
		g.record, g.record, g.list, g.tuple, g.mapping, g.union, g.union, g.nullable, g.merged, g.ref)(depth - 1)
}

func (g *generator) record(depth int) generated {
	return g.recordOf(depth, "a", "b", "value", "key", "json", "extra_fields", "$top", "x[y]", "x_y", "7")
}

func (g *generator) recordOf(depth int, names ...string) generated {
	fields, properties, required := map[string]generated{}, object{}, []string{}
	for range 1 + g.IntN(3) {
		name := pick(g, names...)
		fields[name] = g.any(depth)
		fields[name].schema["description"] = fmt.Sprint("About ", g.Uint32())
		if properties[name] = fields[name].schema; g.chance(3) && !slices.Contains(required, name) {
			required = append(required, name)
		}
	}
	schema := object{"type": "object", "properties": properties, "required": required}
	var extra *generated
	switch g.IntN(8) {
	case 0:
		schema["additionalProperties"] = false
	case 1:
		values := g.any(depth - 1)
		schema["additionalProperties"], extra = values.schema, &values
	case 2:
		schema["not"] = object{"required": names[:2]}
	}
	return generated{schema, func(depth int) any {
		value := object{}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if depth < 30 && (slices.Contains(required, name) || depth < 14 && !g.chance(3)) {
				value[name] = fields[name].sample(depth + 1)
			}
		}
		if extra != nil && depth < 6 && g.chance(2) {
			value["other"] = extra.sample(depth + 1)
		}
		return value
	}}
}

func (g *generator) list(depth int) generated {
	items := g.any(depth)
	return generated{object{"type": "array", "items": items.schema, "maxItems": 2}, func(depth int) any {
		list := []any{}
		for depth < 8 && len(list) < 3 && g.chance(2) {
			list = append(list, items.sample(depth+1))
		}
		return list
	}}
}

func (g *generator) tuple(depth int) generated {
	first, second := g.any(depth), g.scalar()
	return generated{object{"type": "array", "prefixItems": []any{first.schema, second.schema}, "items": g.chance(2)}, func(depth int) any {
		if depth > 8 {
			return []any{}
		}
		return []any{first.sample(depth + 1), second.sample(depth + 1)}
	}}
}

func (g *generator) mapping(depth int) generated {
	values := g.any(depth)
	schema := pick(g, object{"additionalProperties": values.schema}, object{"patternProperties": object{"^k": values.schema}})
	schema["type"] = "object"
	return generated{schema, func(depth int) any {
		if depth > 8 || g.chance(3) {
			return object{}
		}
		return object{pick(g, "k", "key"): values.sample(depth + 1)}
	}}
}

func (g *generator) union(depth int) generated {
	return g.oneOf(g.any(depth), g.any(depth), g.scalar())
}

func (g *generator) nullable(depth int) generated {
	return g.oneOf(g.any(depth), g.among(object{"type": "null"}, nil))
}

func (g *generator) oneOf(branches ...generated) generated {
	var schemas []any
	for _, b := range branches {
		schemas = append(schemas, b.schema)
	}
	valid := make([]func([]byte) bool, len(branches))
	return generated{object{pick(g, "anyOf", "anyOf", "oneOf"): schemas}, func(depth int) any {
		i := g.IntN(len(branches))
		if valid[i] == nil {
			valid[i] = oracle(g.t, decode(g.t, marshal(g.t, object{"$defs": g.defs, "allOf": schemas[i : i+1]})))
		}
		value := branches[i].sample(depth + 1)
		g.strayed = g.strayed || !valid[i](marshal(g.t, value))
		return value
	}}
}

func (g *generator) merged(depth int) generated {
	a, b := g.recordOf(depth, "a", "b"), g.recordOf(depth, "c", "d")
	delete(a.schema, "additionalProperties")
	delete(b.schema, "additionalProperties")
	return generated{object{"allOf": []any{a.schema, b.schema}}, func(depth int) any {
		value := a.sample(depth).(object)
		maps.Copy(value, b.sample(depth).(object))
		delete(value, "other")
		return value
	}}
}

// ref points at any definition, so also at those it is part of. It stands in a
// list, since a reference that consumes nothing is an error to the validator.
func (g *generator) ref(depth int) generated {
	if len(g.samplers) == 0 {
		return g.any(depth)
	}
	i := g.IntN(len(g.samplers))
	ref := object{"$ref": fmt.Sprint("#/$defs/d", i)}
	if g.chance(2) {
		return generated{object{"type": "object", "properties": object{"next": ref}}, func(depth int) any {
			if depth > 12 || g.chance(4) {
				return object{}
			}
			return object{"next": g.samplers[i](depth + 1)}
		}}
	}
	return generated{object{"type": "array", "items": ref}, func(depth int) any {
		if depth > 12 || g.chance(4) {
			return []any{}
		}
		return []any{g.samplers[i](depth + 1)}
	}}
}

// spoil returns a copy of value with one part replaced, added or removed.
func (g *generator) spoil(value any) any {
	switch value := value.(type) {
	case object:
		if len(value) > 0 && !g.chance(5) {
			spoilt, key := maps.Clone(value), pick(g, slices.Sorted(maps.Keys(value))...)
			if spoilt[key] = g.spoil(value[key]); g.chance(5) {
				delete(spoilt, key)
			}
			return spoilt
		}
	case []any:
		if len(value) > 0 && !g.chance(5) {
			return append(slices.Clone(value[1:]), g.spoil(value[0]))
		}
	}
	return g.anything()
}
