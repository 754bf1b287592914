package relay

import (
	"encoding/json"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// withContentsURI gives what was read of an app's page the URI that the client asked for.
func withContentsURI(result json.RawMessage, own, asked string) json.RawMessage {
	if own == asked {
		return result
	}
	fields, _ := wire.ParseObject(result)
	contents, err := wire.ParseArray(fields.Get("contents"))
	if err != nil {
		return result
	}
	for i, content := range contents {
		contents[i] = withURI(content, own, asked)
	}
	return fields.With("contents", wire.Array(contents...)).JSON()
}

// withURI changes an object's uri, if that is the upstream's own for the one that was asked for.
func withURI(object json.RawMessage, own, asked string) json.RawMessage {
	if own == asked {
		return object
	}
	if fields, _ := wire.ParseObject(object); fields.Text("uri") == own {
		return fields.With("uri", wire.String(asked)).JSON()
	}
	return object
}
