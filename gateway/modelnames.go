package gateway

import (
	"cmp"
	"fmt"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

const modelHeader = "Mcpgate-Model"

// withNames adds what a client says of itself in ways that are the same for its
// list and its calls.
func (c Caller) withNames(client endpoint.Client) (Caller, error) {
	c.Client = client.Name
	c.Model = clipName(cmp.Or(client.Query.Get("model"), client.Header.Get(modelHeader)))
	c.Profile = seal.Profile(clipName(client.Query.Get("profile")))
	if _, err := seal.ParseProfile(string(c.Profile)); err != nil {
		return c, wire.Errorf(wire.CodeInvalidParams, "?profile= in the URL: %v", err)
	}
	return c, nil
}

// attributedModel returns the model to put a call down to. One named in _meta
// is the more exact, but never picks a row: the list was made without it.
func attributedModel(row ModelRow, meta wire.Object) string {
	return clipName(cmp.Or(meta.Text("mcpgate/model"), meta.Object("x-codex-turn-metadata").Text("model"), row.Model))
}

func clipName(name string) string {
	const most = 128
	if len(name) <= most {
		return name
	}
	return fmt.Sprintf("%.*s", most, name)
}
