package outcome

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/mcpgate/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// withRepairs states in a result what was changed in its call. The note goes
// after the upstream's content, whose first block programs often parse.
func withRepairs(result json.RawMessage, repairs []seal.Repair) json.RawMessage {
	if len(repairs) == 0 {
		return result
	}
	fields, err := wire.ParseObject(result)
	if err != nil {
		return result
	}
	var text strings.Builder
	text.WriteString("Note: the arguments did not fit the input schema, and were repaired before the call.\n")
	list := make([]json.RawMessage, len(repairs))
	for i, repair := range repairs {
		fmt.Fprintf(&text, "- %s: %s\n", printable.Line(cmp.Or(repair.Path, "(arguments)")), printable.Line(repair.Message))
		list[i] = violation(repair.Path, repair.Rule, repair.Message)
	}
	text.WriteString("The result above is that of the repaired call. Follow the schema next time.")
	fields = fields.With("_meta", fields.Object("_meta").With("mcpgate/repairs", wire.Array(list...)).JSON())

	// A result that asks for input has no content; the one that follows it will.
	if kind := fields.Text("resultType"); kind != "" && kind != "complete" {
		return fields.JSON()
	}
	content, err := wire.ParseArray(fields.Get("content"))
	if err != nil && !wire.Absent(fields.Get("content")) {
		return fields.JSON() // It is malformed, but not ours to throw away.
	}
	note := wire.Object{{Key: "type", Value: wire.String("text")}, {Key: "text", Value: wire.String(text.String())}}
	return fields.With("content", wire.Array(append(content, note.JSON())...)).JSON()
}
