package catalog

import (
	"context"
	"log/slog"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A Phase says how far an upstream has got.
type Phase int

// The phases.
const (
	Unseen Phase = iota // starting, with no tools known
	Known               // starting, with the tools that are pinned or were last seen
	Live
	Down // its tools are not listed, but keep their names
)

// Starting reports whether the upstream has neither answered nor failed yet.
func (p Phase) Starting() bool { return p == Unseen || p == Known }

// State returns the word for the phase in a status.
func (p Phase) State() string {
	return [...]string{Unseen: "starting", Known: "starting", Live: "up", Down: "down"}[p]
}

// UpstreamConfig is all of an upstream that a reload can change while it runs.
type UpstreamConfig struct {
	Name, Prefix    string
	Curation        Curation
	RejectBadOutput bool
	KeepOnDrift     bool
	Extension       Extension // may be nil
}

// An Extension offers tools of the gateway's own on top of an upstream's.
type Extension interface {
	// Names are those of its tools. No other tool may have one, for any caller, so
	// that a tool has the same name for all.
	Names() []string
	// Check describes what the extension needs of the upstream's tools, and lacks.
	Check(tools []*Tool) []string
}

// An Upstream is a server as one catalog knows it. Its methods that change it are
// for a copy, from which the next catalog is made.
type Upstream struct {
	UpstreamConfig
	Backend *backend.Backend
	Redact  redact.Redactor // takes out this upstream's secrets
	Log     *slog.Logger

	Phase Phase
	Err   error // why it is down

	// Pin is nil if the upstream is served as found. Pinned is false for the empty
	// pin that require_lock gives an upstream that is not in the lock.
	Pin    *lock.Pin
	Pinned bool
	// Reported is what the server last listed, kept for when the pin changes.
	// Nothing of it may be served: Tools and Listing have what is approved.
	Reported *upstreams.Listing
	Tools    []*Tool
	Listing  upstreams.Listing // without its tools
	// Kept describes what has drifted, and is served as it was approved.
	Kept []string

	sessionTools map[string]bool // the names that isolated sessions have listed
}

// Capability returns a capability that the upstream has declared, or nil.
func (u *Upstream) Capability(name string) wire.Object {
	if u.Pin != nil && !u.Pinned {
		return nil
	}
	capabilities, _ := wire.ParseObject(u.Listing.Capabilities)
	return capabilities.Object(name)
}

// Send forwards a request once, and says how long that took.
func (u *Upstream) Send(ctx context.Context, r backend.Request) (outcome.Outcome, time.Duration) {
	r.Revision = u.Listing.Revision
	return u.Backend.Send(ctx, r)
}

func (u *Upstream) reservedNames() []string {
	if u.Extension == nil {
		return nil
	}
	return u.Extension.Names()
}
