package config

import (
	"encoding"
	"reflect"
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/seal"
)

// JSONSchema describes the file to editors. It is made from the decoder's own
// structs, so a new key is in it at once.
func JSONSchema() []byte {
	schema := jsontree.Obj("$schema", jsontree.Str("http://json-schema.org/draft-07/schema#"))
	schema.Add("title", jsontree.Str("mcpgate configuration"))
	schema.Members = append(schema.Members, schemaOf(reflect.TypeFor[document](), nil).Members...)
	return schema.Append(nil)
}

// A selfDescriber is a selfDecoder that supplies its own JSON Schema.
type selfDescriber interface{ schema() jsontree.Value }

func (*named[T]) schema() jsontree.Value {
	schema := ofType("object")
	schema.Add("additionalProperties", schemaOf(reflect.TypeFor[T](), nil))
	return schema
}

// ofType also allows null, which leaves any key at its default.
func ofType(types ...string) jsontree.Value {
	return jsontree.Obj("type", jsontree.Strings(append(types, "null")...))
}

func schemaOf(t reflect.Type, choices []string) jsontree.Value {
	into := reflect.New(t).Interface()
	if t == reflect.TypeFor[seal.Profile]() {
		for _, profile := range seal.Profiles() {
			choices = append(choices, string(profile))
		}
	}
	_, isText := into.(encoding.TextUnmarshaler)
	_, isCustom := into.(selfDecoder)
	if custom, ok := into.(selfDescriber); ok {
		return custom.schema()
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return schemaOf(t.Elem(), choices)
	case choices != nil:
		return orVariable(jsontree.Obj("enum", jsontree.List(append(jsontree.Strings(choices...).Items, jsontree.Value{})...)))
	case kind == reflect.Struct && len(fieldsOf(into)) > 0:
		return structSchema(into)
	case isCustom: // Any value passes, since only its decoder knows the forms.
		return jsontree.Value{Kind: jsontree.Object}
	case kind == reflect.Bool:
		return orVariable(ofType("boolean"))
	case kind == reflect.Slice && !isText:
		schema := ofType("array")
		schema.Add("items", schemaOf(t.Elem(), nil))
		return schema
	}
	return ofType("string", "number", "boolean") // Each is read as it is typed.
}

func orVariable(schema jsontree.Value) jsontree.Value {
	variable := jsontree.Obj("type", jsontree.Str("string"))
	variable.Add("pattern", jsontree.Str(`\$\{`))
	return jsontree.Obj("anyOf", jsontree.List(schema, variable))
}

func structSchema(into any) jsontree.Value {
	var properties jsontree.Value
	for _, f := range fieldsOf(into) {
		property := schemaOf(f.value.Type(), f.choices)
		if f.help != "" {
			property.Members = slices.Insert(property.Members, 0, jsontree.Member{Key: "description", Value: jsontree.Str(f.help)})
		}
		properties = jsontree.Value{Kind: jsontree.Object, Members: slices.DeleteFunc(properties.Members, func(m jsontree.Member) bool { return m.Key == f.key })}
		properties.Add(f.key, property)
	}
	schema := ofType("object")
	schema.Add("properties", properties)
	if _, isClientEntry := into.(*clientEntry); !isClientEntry {
		schema.Add("additionalProperties", jsontree.Flag(false))
	}
	return schema
}
