package catalog

import (
	"encoding/json"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// ListedFromPin reports whether the upstream's pin is all that is known of it. That
// is so if each caller has their own credential, as one caller's list must not be another's.
func (u *Upstream) ListedFromPin() bool { return u.Pinned && u.Backend.Credentials() != nil }

// ReportPin takes the pin for what the upstream lists, with the revision and the
// capabilities in server, if those are known yet. Each caller's own session is
// still held to the pin by [Entry.CheckPin], and says whether it has resources.
func (u *Upstream) ReportPin(server upstreams.Listing) {
	u.Backend.StopListing()
	u.Phase, u.Err = Live, nil
	capabilities, _ := wire.ParseObject(server.Capabilities)
	if capabilities == nil {
		capabilities = wire.Object{{Key: "completions", Value: json.RawMessage("{}")}}
	}
	u.Report(upstreams.Listing{
		Tools: fromPin[upstreams.Tool](u.Pin.Tools), Prompts: fromPin[upstreams.Prompt](u.Pin.Prompts), Instructions: u.Pin.Instructions,
		Revision: server.Revision, Capabilities: capabilities.With("resources", json.RawMessage(`{"subscribe":true}`)).JSON(),
	})
}

// RedactFor is [Catalog.Redact], and also takes out the credentials that a request carries for upstreams.
func (c *Catalog) RedactFor(p *peer.Peer) redact.Redactor {
	var secrets []string
	for i := range c.Upstreams {
		secrets = append(secrets, c.Upstreams[i].Backend.Credentials().Secrets(p)...)
	}
	if secrets == nil {
		return c.Redact
	}
	own := redact.New(secrets...)
	return func(text string) string { return c.Redact(own(text)) }
}
