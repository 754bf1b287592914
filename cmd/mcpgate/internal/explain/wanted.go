package explain

import (
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// An Object is what a contract wants of one object in the arguments.
type Object struct {
	Path   string
	Fields []Field
}

// A Field is a key of an [Object].
type Field struct {
	Name, Type, Description string
	Required                bool
}

// Wanted describes each object of the contract in which there is a fault.
func (e *Explanation) Wanted() []Object {
	root, err := jsontree.Parse(e.Schema)
	if err != nil || e.Reason != "invalid_arguments" && len(e.Repairs) == 0 {
		return nil
	}
	c := contract{root}
	var objects []Object
	var described []int
	for _, fault := range e.Faults() {
		steps := jsontree.Split(fault.Path)
		path, schema := c.enclosing(steps[:max(0, len(steps)-1)])
		if !slices.Contains(described, schema.Pos) {
			described, objects = append(described, schema.Pos), append(objects, Object{path, c.fields(schema)})
		}
	}
	return objects
}

type contract struct{ root jsontree.Value }

// alternatives returns the alternatives that a schema stands for, references followed.
func (c contract) alternatives(schema jsontree.Value, depth int) []jsontree.Value {
	if depth > 4 {
		return nil
	}
	if ref, ok := schema.Get("$ref"); ok {
		target, _ := c.root.At(jsontree.Split(strings.TrimPrefix(ref.Text, "#"))...)
		return c.alternatives(target, depth+1)
	}
	anyOf, _ := schema.Get("anyOf")
	oneOf, _ := schema.Get("oneOf")
	var alternatives []jsontree.Value
	for _, branch := range slices.Concat(anyOf.Items, oneOf.Items) {
		alternatives = append(alternatives, c.alternatives(branch, depth+1)...)
		if len(alternatives) > 50 {
			break
		}
	}
	if alternatives == nil || schema.Has("properties") {
		return []jsontree.Value{schema}
	}
	return alternatives
}

// enclosing returns the innermost object along steps. It stops at a union of
// several objects, where it cannot tell which one was meant.
func (c contract) enclosing(steps []string) (path string, object jsontree.Value) {
	object = c.root
	here, at := c.root, ""
	for _, step := range steps {
		next, ok := here.At("properties", step)
		if !ok {
			next, ok = here.Get("items")
		}
		alternatives := slices.DeleteFunc(c.alternatives(next, 0), func(f jsontree.Value) bool { return !f.Has("properties") && !f.Has("items") })
		if !ok || len(alternatives) != 1 {
			break
		}
		here, at = alternatives[0], jsontree.Join(at, step)
		if here.Has("properties") {
			path, object = at, here
		}
	}
	return path, object
}

func (c contract) fields(object jsontree.Value) []Field {
	properties, _ := object.Get("properties")
	required, _ := object.Get("required")
	var fields []Field
	for _, m := range properties.Members {
		description, _ := m.Value.Get("description")
		fields = append(fields, Field{
			Name: m.Key, Type: shorten(c.typeOf(m.Value, 0), 120), Description: shorten(description.Text, 160),
			Required: slices.ContainsFunc(required.Items, func(v jsontree.Value) bool { return v.Text == m.Key }),
		})
	}
	return fields
}

// typeOf writes a schema much as TypeScript would.
func (c contract) typeOf(schema jsontree.Value, depth int) string {
	var parts []string
	for _, form := range c.alternatives(schema, 0) {
		enum, _ := form.Get("enum")
		if value, ok := form.Get("const"); ok {
			enum = jsontree.List(value)
		}
		for _, value := range enum.Items {
			parts = append(parts, value.String())
		}
		types, _ := form.Get("type")
		for _, name := range append(slices.Clone(types.Items), types) {
			if name.Text != "" && len(enum.Items) == 0 {
				parts = append(parts, c.namedType(name.Text, form, depth))
			}
		}
	}
	if parts == nil {
		return "any"
	}
	return strings.Join(slices.Compact(parts), " | ")
}

func (c contract) namedType(name string, form jsontree.Value, depth int) string {
	if items, ok := form.Get("items"); ok && name == "array" && depth < 2 {
		return "[" + c.typeOf(items, depth+1) + "]"
	}
	if properties, ok := form.Get("properties"); ok && name == "object" {
		keys := make([]string, len(properties.Members))
		for i, m := range properties.Members {
			keys[i] = m.Key
		}
		return "{" + strings.Join(keys, ", ") + "}"
	}
	return name
}
