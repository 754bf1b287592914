// Package shapes offers file editing in the forms that models were trained on,
// on top of a server that can only read and write whole files.
//
// An edit has three steps, so that whoever runs it can refuse it whole:
// [Shape.Parse] reads the arguments, [Server.Plan] reads the files and works
// out every write, and [Plan.Apply] makes them. The package does no I/O of its
// own: it reaches files only through the tools of an [Upstream].
package shapes

import (
	"embed"
	"encoding/json"
)

// A Shape is one vendor's editing tool.
type Shape string

// The shapes.
const (
	Edit       Shape = "edit"
	TextEditor Shape = "text_editor"
	ApplyPatch Shape = "apply_patch"
)

// All returns the shapes.
func All() []Shape { return []Shape{Edit, TextEditor, ApplyPatch} }

// Name returns the name of the shape's tool, or "" if there is no such shape.
func (s Shape) Name() string {
	switch s {
	case Edit:
		return "Edit"
	case TextEditor:
		return "str_replace_based_edit_tool"
	case ApplyPatch:
		return "apply_patch"
	}
	return ""
}

//go:embed tools/*.json
var definitions embed.FS

// Definition returns the shape as an MCP tool.
func (s Shape) Definition() json.RawMessage {
	definition, _ := definitions.ReadFile("tools/" + string(s) + ".json")
	return definition
}
