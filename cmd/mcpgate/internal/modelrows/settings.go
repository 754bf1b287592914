// Package modelrows answers questions about the model table: what a row sets,
// and which models have made calls without one.
package modelrows

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// A Setting is a field that a row sets, as the configuration writes it.
type Setting struct{ Key, Value string }

// Settings returns the fields that a row sets.
func Settings(row gateway.ModelRow) []Setting {
	flag := func(set *bool) string {
		if set == nil {
			return ""
		}
		return strconv.FormatBool(*set)
	}
	ignored := ""
	if row.IgnoreFields != nil {
		ignored = "[" + printable.Line(strings.Join(row.IgnoreFields, ", ")) + "]"
	}
	maxInstructions := ""
	if row.MaxInstructions > 0 {
		maxInstructions = strconv.Itoa(row.MaxInstructions)
	}
	return slices.DeleteFunc([]Setting{
		{"profile", string(row.Profile)},
		{"strict", flag(row.Strict)},
		{"on_mismatch", string(row.OnMismatch)},
		{"ignore_fields", ignored},
		{"hide_closedness", flag(row.HideClosedness)},
		{"hide_formats", flag(row.HideFormats)},
		{"restate_bounds", flag(row.RestateBounds)},
		{"shape", string(row.Shape)},
		{"max_instructions", maxInstructions},
		{"tool_search", string(row.ToolSearch)},
		{"defers_tools", flag(row.DefersTools)},
	}, func(s Setting) bool { return s.Value == "" })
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
