package search

import (
	"slices"
	"strings"
	"unicode"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/bm25"
	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/suggest"
	"github.com/mcpgate/mcpgate/seal"
)

// An index is of all the tools of a catalog. A search passes over those that its caller may not see.
type index struct {
	entries []*catalog.Entry
	text    *bm25.Index
	// byName has each entry under its listed name and its upstream's own, whatever
	// their case and separators.
	byName map[string][]*catalog.Entry
}

func newIndex(all []*catalog.Entry) *index {
	x := &index{byName: map[string][]*catalog.Entry{}}
	var documents [][]string
	for _, e := range all {
		if e.Tool.Withheld {
			continue
		}
		name := e.Tool.Stem()
		fields := e.Tool.Fields
		documents = append(documents, []string{name, e.Upstream.Name, fields.Text("title") + " " + fields.Text("description"), parameterText(e.Tool)})
		x.entries = append(x.entries, e)
		for _, key := range slices.Compact([]string{suggest.Fold(e.Name), suggest.Fold(name)}) {
			x.byName[key] = append(x.byName[key], e)
		}
	}
	x.text = bm25.New([]float64{3, 1, 1, 0.5}, documents)
	return x
}

// parameterText returns the names, descriptions and enum values of a tool's parameters, at any depth.
func parameterText(t *catalog.Tool) string {
	schema := t.Fields.Get("inputSchema")
	if t.Override.Schema != nil { // What an override takes out must not be found.
		contract := t.Contract(seal.Options{Profile: seal.Exact})
		if contract == nil {
			return ""
		}
		schema = contract.Schema()
	}
	var text []string
	var walk func(jsontree.Value)
	walk = func(v jsontree.Value) {
		for _, item := range v.Items {
			walk(item)
		}
		for _, m := range v.Members {
			switch m.Key {
			case "description":
				text = append(text, m.Value.Text)
			case "enum":
				for _, item := range m.Value.Items {
					text = append(text, item.Text)
				}
			case "properties":
				for _, property := range m.Value.Members {
					text = append(text, property.Key)
					walk(property.Value)
				}
			default:
				walk(m.Value)
			}
		}
	}
	tree, _ := jsontree.Parse(schema) // A schema that cannot be read has no words.
	walk(tree)
	return strings.Join(text, " ")
}

// best returns the caller's tools that fit a query best. One that it names comes first.
// The index is built for the first search of a catalog.
func best(view *catalog.View, query string, limit int) []*catalog.Entry {
	type indexKey struct{}
	x := catalog.Cached(view.Catalog, indexKey{}, func() *index { return newIndex(view.Entries) })
	var found []*catalog.Entry
	add := func(e *catalog.Entry) {
		if len(found) < limit && !slices.Contains(found, e) && view.Contract(e) != nil {
			found = append(found, e)
		}
	}
	// A word is taken for a name only if it is written like one, as read_file is.
	names := []string{strings.TrimSpace(query)}
	for _, word := range strings.FieldsFunc(query, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;:`'\"", r) }) {
		if strings.Contains(word, "_") {
			names = append(names, word)
		}
	}
	for _, name := range names {
		named := x.byName[suggest.Fold(name)]
		if i := slices.IndexFunc(named, func(e *catalog.Entry) bool { return e.Name == name }); i >= 0 {
			add(named[i])
		}
	}
	for _, name := range names {
		for _, e := range x.byName[suggest.Fold(name)] {
			add(e)
		}
	}
	for position := range x.text.Search(query) {
		if len(found) == limit {
			break
		}
		add(x.entries[position])
	}
	return found
}
