package backend

import (
	"encoding/json"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// capabilitiesFor returns what a server is told of a request's client. The client's
// extensions pass as they are, but for tasks: those end at the gateway, which
// declares them for the requests whose tasks it will follow.
func (b *Backend) capabilitiesFor(r Request) json.RawMessage {
	var capabilities wire.Object
	if in := r.Peer.Request; in != nil {
		capabilities = b.capabilitiesOf(in)
	}
	if r.Task != nil {
		return wire.WithExtension(capabilities, wire.ExtensionTasks, nil).JSON()
	}
	return wire.WithoutExtension(capabilities, wire.ExtensionTasks).JSON()
}

// EndsWithSession reports whether a client has a process of its own, which is
// stopped when the client's session ends.
func (b *Backend) EndsWithSession() bool { return b.cfg.Isolation != nil && b.cfg.URL == "" }
