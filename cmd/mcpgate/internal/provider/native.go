package provider

import "github.com/mcpgate/mcpgate/gateway"

// native returns the API's own declaration of a shape, or "" if it has none.
// They are those of @anthropic-ai/sdk 1.25.0 and openai 7.79.0.
func (f Format) native(shape gateway.Shape) string {
	switch {
	case f == Anthropic && shape == gateway.ShapeTextEditor:
		return `{"type":"text_editor_20250728","name":"str_replace_based_edit_tool"}`
	case f == OpenAIResponses && shape == gateway.ShapeApplyPatch:
		return `{"type":"apply_patch"}`
	}
	return ""
}

// UseNative marks the tools of the given shape as Native, if the API has its own
// type for that shape, and returns their names.
func (f Format) UseNative(tools []Tool, shape gateway.Shape) []string {
	var names []string
	for i, tool := range tools {
		if tool.Shape == shape && f.native(shape) != "" {
			tools[i].Native, tools[i].Strict = true, false
			names = append(names, tool.Name)
		}
	}
	return names
}
