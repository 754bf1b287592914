package seal

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// This file holds the mistakes that real generators make, and what each
// evidently means. Anything else that is wrong sets the tool aside.

// foreignTypes are programming languages' names for JSON's types.
var foreignTypes = []struct {
	name  *regexp.Regexp
	types typeSet
}{
	{regexp.MustCompile(`^(str|text|char|bytes|binary|date|date-?time|time|uuid|guid|ur[il]|email)$`), stringType},
	{regexp.MustCompile(`^(u?int\d*|[iu]\d+|u?long|u?short|bigint)$`), integerType},
	{regexp.MustCompile(`^(float\d*|f\d+|double|decimal|numeric)$`), numberType},
	{regexp.MustCompile(`^bool$`), booleanType},
	{regexp.MustCompile(`^((list|tuple|set|array|vec)([<\[].*)?|\w+\[\])$`), arrayType},
	{regexp.MustCompile(`^(dict|map|hash|record)([<\[].*)?$`), objectType},
	{regexp.MustCompile(`^(none|nil|nonetype)$`), nullType},
	{regexp.MustCompile(`^(any|unknown|mixed|json|file|)$`), anyType},
}

// evidentType returns the types that a name stands for, or none.
func evidentType(name string) typeSet {
	name = strings.ToLower(strings.TrimSpace(name))
	for _, foreign := range foreignTypes {
		if foreign.name.MatchString(name) {
			return foreign.types
		}
	}
	if inner, ok := strings.CutPrefix(name, "optional["); ok && len(name) < 100 {
		name = strings.TrimSuffix(inner, "]") + "|null"
	}
	if first, rest, ok := strings.Cut(name, "|"); ok && len(name) < 100 {
		if a, b := evidentType(first), evidentType(rest); a != 0 && b != 0 {
			return a | b
		}
	}
	return typeNamed(name)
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
	case raw.Kind == jsontree.String && e.at != "":
		e.report(malformed, e.at, "Text stands in place of a schema; it is read as the description of any value.")
		e.notes = []fact{{"description", raw, e.at}}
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
	case v.Kind == jsontree.Null || isEmptyPlaceholder(m) || k.takes == aCount && k.tighter < 0 && v.Text == "-1":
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
		if e.raw.Member(exclusive).IsTrue() {
			m.Key = exclusive
		}
	}
	return m, true
}

// isEmptyPlaceholder reports whether a serializer wrote an empty container where
// it should have left the keyword out.
func isEmptyPlaceholder(m jsontree.Member) bool {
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
	flag := e.raw.Member("nullable")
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

// mendExclusion keeps what we cannot or do not check from causing a refusal:
// under oneOf and not, a branch that takes too much shuts values out.
func (e *entry) mendExclusion() {
	var formatted, open []*source
	opaque := false
	for _, branch := range e.oneOf {
		parts := slices.Collect(reachable([]*source{branch}, func(s *source) []*source { return append([]*source{s.ref}, s.allOf...) }))
		some := func(is func(*source) bool) bool { return slices.ContainsFunc(parts, is) }
		opaque = opaque || some(func(s *source) bool { return s.opaque })
		if i := slices.IndexFunc(parts, (*source).hasFormat); i >= 0 && parts[i].types.meets(stringType) {
			formatted = append(formatted, parts[i])
		}
		if some(func(s *source) bool { return len(s.properties) > 0 }) && !some((*source).selective) {
			open = append(open, branch)
		}
	}
	if len(formatted) < 2 {
		formatted = nil
	}
	if e.not != nil && e.not.hasFormat() {
		formatted = append(formatted, e.not)
	}
	for _, s := range formatted {
		s.assertFormat = true
		e.report(formatDecides, s.at+"/format", "This format decides which values are shut out, so it is enforced.")
	}
	if opaque && len(e.anyOf) == 0 {
		e.anyOf, e.oneOf = e.oneOf, nil
		e.report(danglingRef, e.at+"/oneOf", "A branch is unknown, so a value may fit several.")
	} else if len(open) > 1 && len(e.required) == 0 {
		e.report(branchesOverlap, e.at+"/oneOf", "%d branches are objects that require no key and refuse none, so most values fit several and are refused.", len(open))
	}
}

func (s *source) hasFormat() bool {
	return slices.ContainsFunc(s.facts, func(f fact) bool { return f.name == "format" })
}

// selective reports whether s could refuse an object that has none of its properties.
func (s *source) selective() bool {
	return len(s.required)+len(s.facts)+len(s.anyOf)+len(s.oneOf) > 0 || s.additional != nil || s.unevaluated != nil || s.not != nil ||
		slices.ContainsFunc(s.properties, func(p property) bool { return p.schema.enum != nil })
}
