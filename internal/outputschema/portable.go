package outputschema

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// A client's validator compiles by recursion, and its stack must not overflow.
const (
	maxPortableDepth    = 32
	maxPortableBranches = 200
	maxPortableTargets  = 100
)

var plainReference = regexp.MustCompile(`^#(/[\w$.-]+)*$`)

// Portable returns a schema as it can be listed, or nil if it is not known to be
// safe. The TypeScript client compiles every output schema in a list, and throws
// on the whole list if one fails. So a schema passes only if all its keywords,
// references and patterns are of a kind that this client is known to take.
//
// The label of an older dialect is removed, since some clients refuse it. The
// schema must then mean the same without it. text must have passed [Compile].
func Portable(text json.RawMessage) json.RawMessage {
	root, err := jsontree.Parse(text)
	if err != nil || root.Kind != jsontree.Object {
		return nil
	}
	w := portability{schemas: map[string]jsontree.Value{}, targets: map[string]bool{}}
	if label, ok := root.Get("$schema"); ok {
		_, dialect, _ := strings.Cut(strings.TrimSuffix(label.Text, "#"), "://json-schema.org/")
		switch dialect {
		case "draft/2020-12/schema":
		case "draft/2019-09/schema", "draft-07/schema", "draft-06/schema":
			fields, _ := wire.ParseObject(text)
			text, w.older = fields.Without("$schema").JSON(), true
		default:
			return nil
		}
	}
	if !w.schema(root, "#", 0) || len(w.targets) > maxPortableTargets {
		return nil
	}
	for pointer := range w.targets {
		// A circle of bare references never finishes compiling.
		if target, ok := w.schemas[pointer]; !ok || target.Has("$ref") {
			return nil
		}
	}
	return text
}

// A portability is one walk over a schema.
type portability struct {
	older   bool                      // it was written in a dialect before 2020-12
	schemas map[string]jsontree.Value // by pointer
	targets map[string]bool           // the pointers that $ref has
}

func (w *portability) schema(s jsontree.Value, pointer string, depth int) bool {
	if s.Kind != jsontree.Object || depth > maxPortableDepth {
		return s.Kind == jsontree.Bool
	}
	w.schemas[pointer] = s
	for _, m := range s.Members {
		if isAnnotation(m) || m.Key == "$schema" && depth == 0 {
			continue
		}
		// Older dialects ignore what stands beside a reference.
		ignored := w.older && s.Has("$ref") && m.Key != "$ref" && m.Key != "definitions" && m.Key != "$defs"
		if ignored || !w.keyword(s, m, jsontree.Join(pointer, m.Key), depth) {
			return false
		}
	}
	return true
}

func (w *portability) keyword(s jsontree.Value, m jsontree.Member, pointer string, depth int) bool {
	v := m.Value
	switch m.Key {
	case "const":
		return true
	case "type":
		return isTypeName(v) || len(v.Items) > 0 && all(v.Items, isTypeName)
	case "enum":
		return len(v.Items) > 0
	case "required":
		return v.Kind == jsontree.Array && all(v.Items, func(name jsontree.Value) bool { return name.Kind == jsontree.String })
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		return v.Kind == jsontree.Number
	case "uniqueItems":
		return v.Kind == jsontree.Bool
	case "format":
		return v.Kind == jsontree.String
	case "pattern":
		return v.Kind == jsontree.String && portablePattern(v.Text)
	case "nullable": // OpenAPI's, which the client takes only beside a type that agrees.
		kind := s.Member("type")
		return v.Kind == jsontree.Bool && kind.Kind == jsontree.String && kind.Text != "null"
	case "$ref":
		w.targets[v.Text] = true
		return plainReference.MatchString(v.Text)
	case "items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else":
		return w.schema(v, pointer, depth+1)
	case "prefixItems": // The client does not know it, and would apply items to the prefix too.
		return !w.older && !s.Has("items") && w.list(v, pointer, depth)
	case "allOf", "anyOf", "oneOf":
		return w.list(v, pointer, depth)
	case "properties", "patternProperties", "$defs", "definitions":
		return v.Kind == jsontree.Object && all(v.Members, func(named jsontree.Member) bool {
			return (m.Key != "patternProperties" || portablePattern(named.Key)) && w.schema(named.Value, jsontree.Join(pointer, named.Key), depth+1)
		})
	}
	return false
}

func (w *portability) list(v jsontree.Value, pointer string, depth int) bool {
	for i, item := range v.Items {
		if i >= maxPortableBranches || !w.schema(item, jsontree.Join(pointer, jsontree.Int(i).Text), depth+1) {
			return false
		}
	}
	return len(v.Items) > 0
}

func isAnnotation(m jsontree.Member) bool {
	switch m.Key {
	case "default":
		return true
	case "title", "description", "$comment", "contentEncoding", "contentMediaType":
		return m.Value.Kind == jsontree.String
	case "deprecated", "readOnly", "writeOnly":
		return m.Value.Kind == jsontree.Bool
	case "examples":
		return m.Value.Kind == jsontree.Array
	case "example", "discriminator":
		return isInert(m.Value)
	}
	return strings.HasPrefix(m.Key, "x-") && isInert(m.Value)
}

// isInert reports whether a value has no key such as $id or $anchor, for which the
// client searches even the keywords that it does not know.
func isInert(v jsontree.Value) bool {
	return all(v.Items, isInert) && all(v.Members, func(m jsontree.Member) bool { return !strings.HasPrefix(m.Key, "$") && isInert(m.Value) })
}

func isTypeName(v jsontree.Value) bool {
	return v.Kind == jsontree.String && slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean", "null"}, v.Text)
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
