package catalog

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/outputschema"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// readOutputSchema compiles the schema, and reports whether every client can list it.
// Those of the handshake era refuse a whole list for one that they cannot.
func (t *Tool) readOutputSchema(text json.RawMessage) (portable bool) {
	fields, err := wire.ParseObject(text)
	if err != nil {
		return false
	}
	schema, err := outputschema.Compile(text)
	if err != nil {
		t.logBug(err)
		t.log.Debug("cannot compile an output schema", "tool", t.Name, "error", err)
		return false
	}
	t.outputText, t.output = text, schema
	isBoolean := func(property wire.Member) bool { return property.Value[0] != '{' }
	return fields.Text("type") == "object" && !slices.ContainsFunc(fields.Object("properties"), isBoolean) && !ajvRefuses(text, 0)
}

// ajvRefuses finds what JSON Schema ignores, and the validator of the TypeScript
// client throws on: draft 4's "id", and OpenAPI's "nullable" without a type.
func ajvRefuses(text json.RawMessage, depth int) bool {
	if depth > 32 {
		return false
	}
	deeper := func(value json.RawMessage) bool { return ajvRefuses(value, depth+1) }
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

// withOutputSchema gives a definition the output schema that only a stateless client can take.
func (t *Tool) withOutputSchema(definition wire.Object) wire.Object {
	if t.output == nil || t.Fields.Get("outputSchema") != nil || ajvRefuses(t.outputText, 0) {
		return definition
	}
	return definition.With("outputSchema", t.outputText)
}

// CheckOutput holds the result of a call to its tool's output schema, if that has
// one. A result that does not fit is logged, and withheld if its upstream says so.
func (c *Call) CheckOutput(id string, o outcome.Outcome) outcome.Outcome {
	t, reject := c.Entry.Tool, c.Entry.Upstream.RejectBadOutput
	if t.output == nil || o.Kind != ledger.OK {
		return o
	}
	var err error
	switch fields, malformed := wire.ParseObject(o.Result); {
	case malformed != nil:
		err = errors.New("it repeats a key")
	case fields.Get("structuredContent") == nil:
		err = errors.New("it has no structuredContent")
	default:
		err = t.output.Check(fields.Get("structuredContent"), c.View.Redact.Pointer)
	}
	if t.logBug(err) {
		err = errors.New("mcpgate met a bug of its own while it checked the result")
	}
	if err == nil || errors.Is(err, outputschema.ErrUnchecked) && !reject {
		return o
	}
	t.log.Warn("a result does not fit its tool's output schema", "id", id, "tool", c.Entry.Name, "rejected", reject, "reason", err.Error())
	if reject {
		return outcome.BadOutput(id, err.Error())
	}
	return o
}
