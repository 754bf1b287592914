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

//go:embed tools/*.json
var definitions embed.FS

// Definition returns the shape as an MCP tool, or nil if there is no such shape.
func (s Shape) Definition() json.RawMessage {
	definition, _ := definitions.ReadFile("tools/" + string(s) + ".json")
	return definition
}
