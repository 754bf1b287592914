package seal

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// This file holds the mistakes that real generators make, and what each
// evidently means. Anything else that is wrong sets the tool aside.

// foreignTypes are programming languages' names for JSON's types.
var foreignTypes = map[string]typeSet{
	"str": stringType, "text": stringType,
	"int": integerType, "long": integerType, "int32": integerType, "int64": integerType, "bigint": integerType,
	"float": numberType, "double": numberType, "decimal": numberType, "float32": numberType, "float64": numberType,
	"bool": booleanType,
	"dict": objectType, "map": objectType, "hash": objectType, "record": objectType,
	"list": arrayType, "tuple": arrayType,
	"none": nullType, "nil": nullType, "nonetype": nullType,
	"any": anyType, "unknown": anyType, "mixed": anyType, "": anyType,
}

func evidentType(name string) typeSet {
	name = strings.ToLower(strings.TrimSpace(name))
	return typeNamed(name) | foreignTypes[name]
}

// mendSchema returns raw as an object of keywords.
func (e *entry) mendSchema(raw jsontree.Value) jsontree.Value {
	switch {
	case raw.Kind == jsontree.Object:
		return raw
	case raw.Kind == jsontree.Bool:
		if !raw.IsTrue() {
			e.types = 0
		}
	case raw.Kind == jsontree.Null, raw.Kind == jsontree.Array && len(raw.Items) == 0:
		e.report(nullSchema, e.at, "The schema is %s, which is read as any value.", raw)
	case raw.Kind == jsontree.String && evidentType(raw.Text) != 0:
		e.report(typeName, e.at, "The bare name %s is read as a type.", raw)
		return jsontree.Obj("type", raw)
	default:
		e.fail(e.at, "must be a schema (an object), not %s", typeOf(raw).noun())
	}
	return jsontree.Value{}
}

// mendKeyword returns the keyword as it was meant, or false if nothing is left to read.
func (e *entry) mendKeyword(m jsontree.Member) (jsontree.Member, bool) {
	at, v := jsontree.Join(e.at, m.Key), m.Value
	k := keywords[row(m.Key)]
	switch {
	case m.Key == "nullable" && v.Kind == jsontree.Bool:
		return m, false // see mendNullable
	case m.Key == "const" || k.takes == anything:
		return m, true
	case v.Kind == jsontree.Null || isEmptyStandIn(m):
		e.report(malformed, at, "%s is %s, which is read as not given.", m.Key, v)
		return m, false
	case m.Key == "required" && v.Kind == jsontree.Bool:
		e.report(requiredMoved, at, "required is a flag here; it is read as part of the parent's required list.")
		e.demanded = v.IsTrue()
		return m, false
	case m.Key == "required" && v.Kind == jsontree.String:
		e.report(malformed, at, "required is one name, which is read as a list of one.")
		m.Value = jsontree.List(v)
	case m.Key == "properties" && v.Kind == jsontree.Array && len(v.Items) == 0:
		e.report(malformed, at, "properties is [], which is read as {}.")
		m.Value = jsontree.Value{Kind: jsontree.Object}
	case strings.HasPrefix(m.Key, "exclusiveM") && v.Kind == jsontree.Bool:
		e.report(booleanBound, at, "%s is a flag, as in draft-04; it is read as a number.", m.Key)
		return m, false
	case k.on != 0 && k.takes != aString && v.Kind == jsontree.String:
		if unquoted, err := v.ParseText(); err == nil && k.takes.fits(unquoted) {
			e.report(malformed, at, "%s is quoted; it is read as %s.", m.Key, unquoted)
			m.Value = unquoted
		}
	}
	if m.Key == "minimum" || m.Key == "maximum" {
		exclusive := "exclusiveM" + m.Key[1:]
		if flag, _ := e.raw.Get(exclusive); flag.IsTrue() {
			m.Key = exclusive
		}
	}
	return m, true
}

// isEmptyStandIn reports whether a serializer wrote an empty container where
// it should have left the keyword out.
func isEmptyStandIn(m jsontree.Member) bool {
	if len(m.Value.Items)+len(m.Value.Members) > 0 {
		return false
	}
	switch m.Key {
	case "type", "allOf", "anyOf", "oneOf", "patternProperties":
		return m.Value.Kind == jsontree.Array
	case "required":
		return m.Value.Kind == jsontree.Object
	default:
		return false
	}
}

// reportUnknown reports a keyword that constrains nothing. It is not guessed
// at, since the server that wrote it ignores it too.
func (e *entry) reportUnknown(f fact) {
	constraints := []string{"type", "enum", "required", "properties", "additionalProperties", "items", "allOf", "anyOf", "oneOf"}
	for _, name := range slices.Sorted(maps.Keys(keywords)) {
		if keywords[name].on != 0 {
			constraints = append(constraints, name)
		}
	}
	if meant, ok := suggest.Closest(f.name, constraints); ok {
		e.report(misspeltKeyword, f.at, "%q is no keyword, so nothing enforces it. Was %q meant?", f.name, meant)
	} else {
		e.report(unknownKeyword, f.at, "%q is no JSON Schema keyword, so it is left out.", f.name)
	}
}

func (e *entry) readType(v jsontree.Value) typeSet {
	at := jsontree.Join(e.at, "type")
	names := v.Items
	if v.Kind != jsontree.Array {
		names = []jsontree.Value{v}
	}
	var all typeSet
	for _, name := range names {
		types := typeNamed(name.Text)
		if types == 0 {
			if types = evidentType(name.Text); name.Kind != jsontree.String {
				types = typeOf(name) & nullType
			}
			if types == 0 {
				e.fail(at, "is %s; the types are %s", clip(name.String(), 60), joinWords(append(anyType.names(), "integer"), "and"))
			}
			e.report(typeName, at, "The type %s is read as %s.", name, types.noun())
		}
		all |= types
	}
	return all
}

// mendNullable reads OpenAPI's "nullable: true" as "or null".
func (e *entry) mendNullable() {
	flag, _ := e.raw.Get("nullable")
	at := jsontree.Join(e.at, "nullable")
	if flag.Kind != jsontree.Bool {
		return
	}
	if !flag.IsTrue() {
		e.report(keywordDropped, at, "nullable is false, which changes nothing.")
		return
	}
	e.report(nullableFlag, at, "nullable is read as \"or null\".")
	if e.types == anyType && e.implied != 0 {
		e.types = e.implied
	}
	e.types |= nullType
	if e.enum != nil {
		e.enum = distinct(append(slices.Clip(e.enum), jsontree.Value{}))
	}
	if e.combines() {
		// What it combines would still refuse null, so null becomes an alternative to that.
		rest := e.doc.newSource(e.at, anyType)
		rest.ref, rest.allOf, rest.anyOf, rest.oneOf = e.ref, e.allOf, e.anyOf, e.oneOf
		e.ref, e.allOf, e.anyOf, e.oneOf = nil, nil, []*source{rest, e.doc.newSource(at, nullType)}, nil
	}
}
