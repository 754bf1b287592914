package suggestion

import (
	"cmp"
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

// servedTools returns a configuration's tools by their listed names, and the way to those from a record.
func servedTools(ctx context.Context, l *ledger.Ledger, scope string) (map[string]*tool, listedNames, error) {
	upstreams, err := l.Upstreams.List(ctx)
	tools, listed := map[string]*tool{}, listedNames{}
	for _, u := range upstreams {
		if u.Config != scope {
			continue
		}
		listed[u.Name] = u.ListedNames()
		for _, t := range u.Tools {
			if definition, err := wire.ParseObject(t.Definition); err == nil && definition.Text("name") != "" {
				tools[t.Name] = &tool{upstream: u.Name, name: definition.Text("name"), schema: definition.Get("inputSchema")}
			}
		}
	}
	return tools, listed, err
}

// listedNames has [ledger.Upstream.ListedNames] for each upstream.
type listedNames map[string]map[string]string

// of returns the listed name of a route's tool or, if that is not served, the name that was called.
func (l listedNames) of(r *ledger.Route) string { return cmp.Or(l[r.Upstream][r.Tool], r.Tool) }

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
