// Package provider speaks the model providers' APIs, as far as tools go: it
// writes their definitions, reads their calls, and asks what they accept.
//
// Its requests follow the types of @anthropic-ai/sdk 1.25.0, openai 7.79.0 and
// @google/genai 3.6.1. No live provider was tried.
package provider

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// A Format is one API's way of declaring tools.
type Format string

// The formats.
const (
	Anthropic       Format = "anthropic"
	OpenAIResponses Format = "openai-responses"
	OpenAIChat      Format = "openai-chat"
	Gemini          Format = "gemini"
)

// FormatNames lists the formats for a person.
const FormatNames = "anthropic, openai-responses, openai-chat or gemini"

// Formats returns every format.
func Formats() []Format { return []Format{Anthropic, OpenAIResponses, OpenAIChat, Gemini} }

// ParseFormat returns the format of that name.
func ParseFormat(name string) (Format, error) {
	if !slices.Contains(Formats(), Format(name)) {
		return "", fmt.Errorf("unknown format %q; use %s", name, FormatNames)
	}
	return Format(name), nil
}

// FormatFor returns the format of the provider that a profile is made for.
func FormatFor(profile seal.Profile) (Format, bool) {
	if profile == seal.Local {
		return OpenAIChat, true // Every local server has it.
	}
	for _, f := range Formats() {
		if f.Profile() == profile {
			return f, true
		}
	}
	return "", false
}

// Profile returns the profile that is made for the format's provider.
func (f Format) Profile() seal.Profile { return apis[f].profile }

// A Tool is what a provider is told of one.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
	Effect            Effect
	Strict            bool
	// Shape is that of a file editor. With Native, the API's own type for it is declared.
	Shape  gateway.Shape
	Native bool
}

// An Effect is how much a mistaken call can cost. The most harmful has the lowest value.
type Effect int

// The effects, as MCP's annotations tell them.
const (
	Destroys Effect = iota // the protocol's default
	Adds
	Reads
)

// NewTool reads a definition as MCP lists it.
func NewTool(definition json.RawMessage) (Tool, error) {
	fields, err := wire.ParseObject(definition)
	tool := Tool{Name: fields.Text("name"), Description: fields.Text("description"), Schema: fields.Get("inputSchema")}
	tool.Shape = gateway.Shape(fields.Object("_meta").Text("mcpgate/shape"))
	switch hints := fields.Object("annotations"); {
	case string(hints.Get("readOnlyHint")) == "true":
		tool.Effect = Reads
	case string(hints.Get("destructiveHint")) == "false":
		tool.Effect = Adds
	}
	return tool, err
}

// Declare returns the value of a request's "tools". The profile is the one that
// the schemas were sealed under.
func (f Format) Declare(tools []Tool, profile seal.Profile) json.RawMessage {
	declarations := make([]json.RawMessage, len(tools))
	for i, tool := range tools {
		declarations[i] = f.declare(tool, profile)
	}
	if f == Gemini && len(tools) > 0 {
		return fmt.Appendf(nil, `[{"functionDeclarations":%s}]`, wire.Array(declarations...))
	}
	return wire.Array(declarations...)
}

func (f Format) declare(tool Tool, profile seal.Profile) json.RawMessage {
	if tool.Native {
		return json.RawMessage(f.native(tool.Shape))
	}
	out := wire.Object{{Key: "name", Value: wire.String(tool.Name)}}
	if strings.TrimSpace(tool.Description) != "" { // Bedrock refuses an empty one.
		out = out.With("description", wire.String(tool.Description))
	}
	// OpenAI is always told, since the Responses API defaults to true.
	strict := json.RawMessage(strconv.FormatBool(tool.Strict))
	switch f {
	case Anthropic:
		if out = out.With("input_schema", tool.Schema); tool.Strict {
			out = out.With("strict", strict)
		}
	case OpenAIResponses:
		out = slices.Insert(out, 0, wire.Member{Key: "type", Value: wire.String("function")}).With("parameters", tool.Schema).With("strict", strict)
	case OpenAIChat:
		return fmt.Appendf(nil, `{"type":"function","function":%s}`, out.With("parameters", tool.Schema).With("strict", strict).JSON())
	case Gemini:
		schema, _ := wire.ParseObject(tool.Schema) // A contract is always an object.
		if profile != seal.Gemini {
			out = out.With("parametersJsonSchema", tool.Schema)
		} else if len(schema.Object("properties")) > 0 { // A function without any leaves the field unset.
			out = out.With("parameters", tool.Schema)
		}
	}
	return out.JSON()
}
