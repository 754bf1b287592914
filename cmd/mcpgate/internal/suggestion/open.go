package suggestion

import (
	"context"
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// A patch describes objects up to this size and depth. Others are left free-form.
const (
	maxProperties = 50
	maxDepth      = 4
)

// Opening returns the patch that lets a rejected call through, if its tool lists no arguments, and else nil.
func Opening(ctx context.Context, l *ledger.Ledger, r ledger.Record) (*Change, error) {
	keys := topLevelKeys(r.Violations)
	if r.Reason != ledger.InvalidArguments || len(keys) == 0 {
		return nil, nil
	}
	contract, err := l.Calls.Contract(ctx, r.Contract)
	if schema, _ := jsontree.Parse(contract); err != nil || len(propertyNames(nil, schema)) > 0 {
		return nil, err
	}
	tools, listed, err := servedTools(ctx, l, r.Config)
	t := tools[listed.of(&r.Route)]
	if t == nil {
		return nil, err
	}
	if none, _ := t.listsNoArguments(); !none {
		return nil, nil
	}
	sent, _ := jsontree.Parse(r.Arguments) // If they were not kept, the keys get no type.
	var call jsontree.Value
	for _, key := range keys {
		value, _ := sent.Get(key)
		call.Add(key, value)
	}
	return t.opening([]jsontree.Value{call}), nil
}

// opening returns the patch that declares what was sent, each key as optional.
// Inviting other keys would not do: sealing moves those under extra_fields.
func (t *tool) opening(calls []jsontree.Value) *Change {
	properties, ok := schemaOf(calls, 0).Get("properties")
	if !ok {
		return nil
	}
	return new(t.change(Patch, jsontree.Obj("properties", properties), "patch"))
}

// patchFor returns the one patch for all of a tool's rejections, less the keys that clients add.
func (s *search) patchFor(t *tool, listedAs string) *Change {
	var calls []jsontree.Value
	for _, g := range s.groups {
		if g.tool != listedAs {
			continue
		}
		current := s.current.with(s.ignoring(g)...)
		for _, call := range g.samples {
			if arguments, err := jsontree.Parse(call.arguments); err == nil && arguments.Kind == jsontree.Object {
				ignored := current.row(call.Route).IgnoreFields
				arguments.Members = slices.DeleteFunc(arguments.Members, func(m jsontree.Member) bool { return slices.Contains(ignored, m.Key) })
				calls = append(calls, arguments)
			}
		}
	}
	return t.opening(calls)
}

// schemaOf returns a schema that the values fit, null aside.
func schemaOf(values []jsontree.Value, depth int) jsontree.Value {
	var types, keys []string
	var items []jsontree.Value
	byKey := map[string][]jsontree.Value{}
	for _, v := range values {
		name := [...]string{jsontree.Bool: "boolean", jsontree.Number: "number", jsontree.String: "string", jsontree.Array: "array", jsontree.Object: "object"}[v.Kind]
		if name != "" && !slices.Contains(types, name) {
			types = append(types, name)
		}
		items = append(items, v.Items...)
		for _, m := range v.Members {
			if byKey[m.Key] == nil {
				keys = append(keys, m.Key)
			}
			byKey[m.Key] = append(byKey[m.Key], m.Value)
		}
	}
	schema := jsontree.Value{Kind: jsontree.Object}
	if len(types) == 1 {
		schema.Add("type", jsontree.Str(types[0]))
	} else if len(types) > 1 {
		schema.Add("type", jsontree.Strings(slices.Sorted(slices.Values(types))...))
	}
	if depth < maxDepth && len(items) > 0 {
		schema.Add("items", schemaOf(items, depth+1))
	}
	if depth < maxDepth && len(keys) > 0 && len(keys) <= maxProperties {
		var properties jsontree.Value
		for _, key := range keys {
			properties.Add(key, schemaOf(byKey[key], depth+1))
		}
		schema.Add("properties", properties)
	}
	return schema
}
