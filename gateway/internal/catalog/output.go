package catalog

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/outputschema"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// readOutputSchema compiles the schema, and returns it as every client can list it,
// or nil. Clients refuse a whole list for one schema that they cannot take.
func (t *Tool) readOutputSchema(text json.RawMessage) json.RawMessage {
	fields, err := wire.ParseObject(text)
	if err != nil {
		return nil
	}
	schema, err := outputschema.Compile(text)
	if err != nil {
		t.logBug(err)
		t.log.Debug("cannot compile an output schema", "tool", t.Name, "error", err)
		return nil
	}
	t.outputText, t.output = outputschema.Portable(text), schema
	isBoolean := func(property wire.Member) bool { return property.Value[0] != '{' }
	if fields.Text("type") != "object" || slices.ContainsFunc(fields.Object("properties"), isBoolean) {
		return nil
	}
	return t.outputText
}

// withOutputSchema gives a definition the output schema that only a stateless client can take.
func (t *Tool) withOutputSchema(definition wire.Object) wire.Object {
	if t.outputText == nil || t.Fields.Get("outputSchema") != nil {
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
	unchecked := errors.Is(err, outputschema.ErrUnchecked) || budget.IsInternal(err)
	if t.logBug(err) {
		err = errors.New("mcpgate met a bug of its own while it checked the result")
	}
	if err == nil || unchecked && !reject {
		return o
	}
	if unchecked {
		t.log.Warn("a result is withheld, since it could not be checked", "id", id, "tool", c.Entry.Name, "reason", err.Error())
		return outcome.BadOutput(id, "mcpgate could not check it against the tool's output schema: "+err.Error())
	}
	t.log.Warn("a result does not fit its tool's output schema", "id", id, "tool", c.Entry.Name, "rejected", reject, "reason", err.Error())
	if reject {
		return outcome.BadOutput(id, "it does not fit the tool's output schema: "+err.Error())
	}
	return o
}
