// Package modelrows answers questions about the model table: what a row sets,
// and which models have made calls without one.
package modelrows

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// A Setting is a field that a row sets, as the configuration writes it.
type Setting struct{ Key, Value string }

// Settings returns the fields that a row sets. Its JSON has just those, under the
// configuration's keys.
func Settings(row gateway.ModelRow) (settings []Setting) {
	row.Model, row.Client, row.Origin, row.Date, row.Source = "", "", "", "", ""
	text, _ := json.Marshal(row) // A row holds only plain values.
	fields, _ := jsontree.Parse(text)
	for _, field := range fields.Members {
		value := field.Value.Text
		if field.Key == "ignore_fields" {
			value = "[" + printable.Line(strings.Join(row.IgnoreFields, ", ")) + "]"
		}
		settings = append(settings, Setting{field.Key, value})
	}
	return settings
}

// WithKey returns those of the rows that set a key.
func WithKey(rows []gateway.ModelRow, key string) []gateway.ModelRow {
	return slices.DeleteFunc(slices.Clone(rows), func(row gateway.ModelRow) bool {
		return !slices.ContainsFunc(Settings(row), func(s Setting) bool { return s.Key == key })
	})
}

// NameAModel reports whether any of the rows is for particular models.
func NameAModel(rows []gateway.ModelRow) bool {
	return slices.ContainsFunc(rows, func(row gateway.ModelRow) bool { return row.Model != "" })
}
