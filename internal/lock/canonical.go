package lock

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// This file says which differences are only spelling. Missing one costs a
// needless approval, but a wrong one would hide a change, so each rule is exact.

type value = jsontree.Value

// same reports whether two definitions have one meaning and one text.
func same(a, b json.RawMessage) bool {
	if bytes.Equal(a, b) {
		return true
	}
	x, okX := canonical(a)
	y, okY := canonical(b)
	return okX && okY && x.Equal(y)
}

// canonical spells a tool or a prompt one way, if it is strict JSON.
func canonical(definition json.RawMessage) (value, bool) {
	parsed, err := jsontree.Parse(definition)
	out := value{Kind: jsontree.Object}
	for _, m := range parsed.Members {
		switch {
		case m.Value.Kind == jsontree.Null:
		case m.Key == "inputSchema", m.Key == "outputSchema":
			out.Add(m.Key, canonicalSchema(m.Value))
		case isEmpty(m.Value):
		default:
			out.Add(m.Key, m.Value)
		}
	}
	return out, err == nil
}

func isEmpty(v value) bool {
	return v.Kind == jsontree.Object && len(v.Members) == 0 || v.Kind == jsontree.Array && len(v.Items) == 0
}

var knownDialect = regexp.MustCompile(`^https?://json-schema\.org/(draft-0\d/|draft/20\d\d-\d\d/)?schema#?$`)

func canonicalSchema(schema value) value {
	if schema.IsTrue() {
		return value{Kind: jsontree.Object}
	}
	if schema.Kind != jsontree.Object {
		return schema
	}
	out := value{Kind: jsontree.Object}
	for _, m := range schema.Members {
		key, v := canonicalKeyword(schema, m)
		switch key {
		case "items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems",
			"propertyNames", "contains", "not", "if", "then", "else":
			v = canonicalSchema(v)
		case "anyOf", "oneOf", "allOf", "prefixItems":
			v.Items = slices.Clone(v.Items)
			for i := range v.Items {
				v.Items[i] = canonicalSchema(v.Items[i])
			}
		case "properties", "patternProperties", "dependentSchemas", "$defs":
			v.Members = slices.Clone(v.Members)
			for i := range v.Members {
				v.Members[i].Value = canonicalSchema(v.Members[i].Value)
			}
		}
		if !isRedundant(schema, key, v) {
			out.Add(key, v)
		}
	}
	if out.Member("nullable").IsTrue() && out.Member("type").Kind == jsontree.Array {
		out = with(without(out, "nullable"), "type", union(out.Member("type"), jsontree.Strings("null")))
	}
	out = foldUnion(out)
	for i, m := range out.Members {
		if m.Key == "type" && len(m.Value.Items) == 1 {
			out.Members[i].Value = m.Value.Items[0] // as people are used to reading it
		}
	}
	return out
}

func asList(types value) value {
	if types.Kind == jsontree.String {
		return jsontree.List(types)
	}
	return types
}

// canonicalKeyword writes one keyword as 2020-12 does. It never takes a name that the
// schema uses as well.
func canonicalKeyword(schema value, m jsontree.Member) (string, value) {
	isTuple := schema.Member("items").Kind == jsontree.Array && !schema.Has("prefixItems")
	switch key, v := m.Key, m.Value; {
	case key == "definitions" && !schema.Has("$defs"):
		return "$defs", v
	case key == "$ref" && strings.HasPrefix(v.Text, "#/definitions/"):
		return key, jsontree.Str("#/$defs/" + strings.TrimPrefix(v.Text, "#/definitions/"))
	case key == "items" && isTuple:
		return "prefixItems", v
	case key == "additionalItems" && isTuple:
		return "items", v
	case key == "const" && !schema.Has("enum"):
		return "enum", jsontree.List(v)
	case key == "type" && v.Kind == jsontree.String:
		return key, asList(v)
	case (key == "type" || key == "enum" || key == "required") && v.Kind == jsontree.Array:
		return key, union(v)
	case key == "minimum" && schema.Member("exclusiveMinimum").IsTrue():
		return "exclusiveMinimum", v
	case key == "maximum" && schema.Member("exclusiveMaximum").IsTrue():
		return "exclusiveMaximum", v
	}
	return m.Key, m.Value
}

func isRedundant(schema value, key string, v value) bool {
	switch key {
	case "$schema":
		return knownDialect.MatchString(v.Text)
	case "required", "properties", "$defs":
		return isEmpty(v)
	case "items":
		return isEmpty(v) && !schema.Has("unevaluatedItems")
	case "exclusiveMinimum", "exclusiveMaximum":
		return v.Kind == jsontree.Bool
	case "nullable", "uniqueItems":
		return v.Equal(jsontree.Flag(false))
	case "propertyNames":
		return v.Equal(jsontree.Obj("type", jsontree.Str("string")))
	}
	return false
}

// foldUnion writes an anyOf of bare types, or of null and one typed schema, as
// a list of types.
func foldUnion(schema value) value {
	branches := schema.Member("anyOf").Items
	if len(branches) == 0 || schema.Has("type") {
		return schema
	}
	var types []value
	var detailed []jsontree.Member
	others := 0 // branches that are not null
	for _, branch := range branches {
		own := asList(branch.Member("type"))
		if own.Kind != jsontree.Array {
			return schema
		}
		if len(branch.Members) > 1 || !own.Equal(jsontree.Strings("null")) {
			others++
		}
		types, detailed = append(types, own), append(detailed, without(branch, "type").Members...)
	}
	if len(detailed) > 0 && others > 1 {
		return schema
	}
	out := with(without(schema, "anyOf"), "type", union(types...))
	for _, m := range detailed {
		switch {
		case schema.Has(m.Key), slices.Contains([]string{"$ref", "anyOf", "oneOf", "allOf", "not", "if", "const"}, m.Key):
			return schema
		case m.Key == "enum" && len(branches) > 1:
			m.Value = union(m.Value, jsontree.List(value{}))
		}
		out.Add(m.Key, m.Value)
	}
	return out
}

// union returns the items of lists as a set, in one order.
func union(lists ...value) value {
	var items []value
	for _, list := range lists {
		items = append(items, list.Items...)
	}
	slices.SortFunc(items, func(a, b value) int { return strings.Compare(a.String(), b.String()) })
	return jsontree.List(slices.CompactFunc(items, value.Equal)...)
}

func without(v value, key string) value {
	v.Members = slices.DeleteFunc(slices.Clone(v.Members), func(m jsontree.Member) bool { return m.Key == key })
	return v
}

func with(v value, key string, member value) value {
	v = without(v, key)
	v.Add(key, member)
	return v
}
