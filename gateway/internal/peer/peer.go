// Package peer says who a request is from, and holds the way back to them. Every
// step that needs either takes a [*Peer] as a parameter.
package peer

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// A Caller has the fields of gateway.Caller, which documents them.
type Caller struct {
	Name    string
	Groups  []string
	Claims  json.RawMessage
	Client  string
	Model   string
	Profile seal.Profile
	Toolset string
}

// A Peer is a caller and the MCP request that it made.
type Peer struct {
	Caller
	// Request is nil for a call from Go, which has no client to notify or ask.
	Request *endpoint.Request
}

// FromRequest reads who is calling. It takes the model and the profile only from
// what is the same for a client's list and its calls.
func FromRequest(r *endpoint.Request) (*Peer, error) {
	who, _ := r.Owner.Identity.(auth.Identity)
	p := &Peer{Request: r, Caller: Caller{
		Name: who.Name, Groups: who.Groups, Claims: who.Claims, Client: r.Client.Name,
		Model:   ClipName(cmp.Or(r.Client.Query.Get("model"), r.Client.Header.Get("Mcpgate-Model"))),
		Profile: seal.Profile(ClipName(r.Client.Query.Get("profile"))),
		Toolset: r.Client.Query.Get("toolset"),
	}}
	if named := r.Client.Query["toolset"]; len(named) > 1 || len(named) == 1 && p.Toolset == "" {
		return nil, wire.Errorf(wire.CodeInvalidParams, "?toolset= in the URL needs one name, with & before any other key; leave it out to get all tools")
	}
	if _, err := seal.ParseProfile(string(p.Profile)); err != nil {
		return nil, wire.Errorf(wire.CodeInvalidParams, "?profile= in the URL: %v", err)
	}
	return p, nil
}

// Stateless reports whether the client speaks the revision that has no handshake.
func (p *Peer) Stateless() bool {
	return p.Request != nil && p.Request.Client.Revision == wire.Stateless
}

// Session returns the client's MCP session, or nil.
func (p *Peer) Session() *endpoint.Session {
	if p.Request == nil {
		return nil
	}
	return p.Request.Session
}

// SessionID returns the id of the client's MCP session, or "".
func (p *Peer) SessionID() string {
	if session := p.Session(); session != nil {
		return session.ID()
	}
	return ""
}

// Inbound describes a request for its span.
func Inbound(r *endpoint.Request) telemetry.Inbound {
	if r == nil {
		return telemetry.Inbound{}
	}
	return telemetry.Inbound{
		Method: r.Method, Meta: r.Params.Get("_meta"), Header: r.Header, Address: r.RemoteAddr,
		Transport: Transport(r.Header != nil), Revision: string(r.Client.Revision), RequestID: r.ID,
	}
}

// Transport returns the name that OpenTelemetry has for HTTP's transport or for stdio's.
func Transport(overHTTP bool) string {
	if overHTTP {
		return telemetry.TCP
	}
	return telemetry.Pipe
}

// ClipName bounds a name that a caller chose, before it is stored or logged.
func ClipName(name string) string {
	const limit = 128
	if len(name) <= limit {
		return name
	}
	return fmt.Sprintf("%.*s", limit, name)
}
