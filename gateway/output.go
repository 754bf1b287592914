package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/mcpgate/mcpgate/internal/outputschema"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// An output is a tool's output schema, if it has one that compiles.
type output struct {
	text   json.RawMessage
	schema *outputschema.Schema
}

// readOutput takes the schema in, and reports whether every client can list it.
// Those of the handshake era refuse a whole list for one that they cannot.
func (t *tool) readOutput(text json.RawMessage) (portable bool) {
	fields, err := wire.ParseObject(text)
	if err != nil {
		return false
	}
	schema, err := outputschema.Compile(text)
	if err != nil {
		t.log.Debug("cannot compile an output schema", "tool", t.name, "error", err)
		return false
	}
	t.output = output{text, schema}
	isBoolean := func(property wire.Member) bool { return property.Value[0] != '{' }
	return fields.Text("type") == "object" && !slices.ContainsFunc(fields.Object("properties"), isBoolean) && !tripsAjv(text, 0)
}

// tripsAjv finds what JSON Schema ignores, and the validator of the TypeScript
// client throws on: draft 4's "id", and OpenAPI's "nullable" without a type.
func tripsAjv(text json.RawMessage, depth int) bool {
	if depth > 32 {
		return false
	}
	deeper := func(value json.RawMessage) bool { return tripsAjv(value, depth+1) }
	if text[0] == '[' {
		items, _ := wire.ParseArray(text)
		return slices.ContainsFunc(items, deeper)
	}
	fields, _ := wire.ParseObject(text)
	return slices.ContainsFunc(fields, func(m wire.Member) bool {
		switch m.Key {
		case "id":
			return m.Value[0] == '"'
		case "nullable":
			return m.Value[0] != '{' && fields.Get("type") == nil
		case "default", "examples", "example", "const", "enum":
			return false
		}
		return deeper(m.Value)
	})
}

// withOutput gives a definition the output schema that only a stateless client can take.
func (t *tool) withOutput(ctx context.Context, definition json.RawMessage) json.RawMessage {
	if t.output.schema == nil || t.fields.Get("outputSchema") != nil || !isStateless(ctx) || tripsAjv(t.output.text, 0) {
		return definition
	}
	return wire.Append(definition, wire.Member{Key: "outputSchema", Value: t.output.text})
}

func (o output) check(result json.RawMessage, c *catalog) error {
	if o.schema == nil {
		return nil
	}
	fields, err := wire.ParseObject(result)
	switch structured := fields.Get("structuredContent"); {
	case err != nil:
		return errors.New("it repeats a key")
	case string(fields.Get("isError")) == "true" || wire.IsInterim(result):
		return nil
	case structured == nil:
		return errors.New("it has no structuredContent")
	default:
		return o.schema.Check(structured, c.redactor().Pointer)
	}
}

// checkOutput returns the result, or what stands in for one that is rejected.
func (g *Gateway) checkOutput(call admitted, result json.RawMessage) json.RawMessage {
	e, id := call.entry, call.attempt.record.ID
	err := e.tool.output.check(result, call.attempt.catalog)
	if err == nil || errors.Is(err, outputschema.ErrUnchecked) && !e.upstream.rejectBadOutput {
		return result
	}
	why := err.Error()
	g.log.Warn("a result does not fit its tool's output schema", "id", id, "tool", e.name, "rejected", e.upstream.rejectBadOutput, "reason", why)
	if !e.upstream.rejectBadOutput {
		return result
	}
	call.attempt.named, call.attempt.record.Error = true, "the result was withheld, since it does not fit the tool's output schema: "+why
	text := fmt.Sprintf("The tool ran, but its result is withheld, since it does not fit the tool's output schema: %s.\n"+
		"Check the tool's effects before you call it again. (failure %s)", why, id)
	return errorResult(text, "mcpgate/failure", wire.Object{{Key: "id", Value: wire.String(id)}, {Key: "outcome", Value: wire.String("bad_output")}})
}
