package suggestion

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// A tool is one as it was last served, before any override of its schema.
type tool struct {
	upstream string
	name     string // the server's own
	schema   json.RawMessage
	keys     []string
}

// servedTools returns a configuration's tools by the names that callers use.
func servedTools(ctx context.Context, l *ledger.Ledger, scope string) (map[string]*tool, error) {
	upstreams, err := l.Upstreams.List(ctx)
	tools := map[string]*tool{}
	for _, u := range upstreams {
		for _, t := range u.Tools {
			if definition, err := wire.ParseObject(t.Definition); err == nil && u.Config == scope && definition.Text("name") != "" {
				tools[t.Name] = &tool{upstream: u.Name, name: definition.Text("name"), schema: definition.Get("inputSchema")}
			}
		}
	}
	return tools, err
}

// declaredKeys returns the names of the properties at every depth.
func (t *tool) declaredKeys() []string {
	if t.keys == nil {
		schema, _ := jsontree.Parse(t.schema) // What does not parse declares nothing.
		t.keys = propertyNames([]string{}, schema)
		slices.Sort(t.keys)
		t.keys = slices.Compact(t.keys)
	}
	return t.keys
}

func propertyNames(names []string, schema jsontree.Value) []string {
	for _, item := range schema.Items {
		names = propertyNames(names, item)
	}
	for _, m := range schema.Members {
		if m.Key != "properties" {
			names = propertyNames(names, m.Value)
			continue
		}
		for _, property := range m.Value.Members {
			names = propertyNames(append(names, property.Key), property.Value)
		}
	}
	return names
}

// listsNoArguments reports whether the schema declares no key, and invites none.
// It is closed if it also forbids them in so many words.
func (t *tool) listsNoArguments() (none, closed bool) {
	schema, _ := jsontree.Parse(t.schema)
	others, said := schema.Get("additionalProperties")
	closed = others.Kind == jsontree.Bool && !others.IsTrue()
	return len(t.declaredKeys()) == 0 && (!said || closed) && !schema.Has("patternProperties"), closed
}
