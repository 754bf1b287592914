// Package catalog is an immutable snapshot of what the gateway serves: the
// upstreams, their approved tools and prompts under the names that callers use,
// and the settings that apply to them. A request takes one [Catalog] and keeps it.
package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/models"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
)

// Settings are what the configuration says of all calls.
type Settings struct {
	Models *models.Table
	Policy *policy.Policy // nil allows everything
	// Toolsets has the globs of each toolset, and Toolset names that of callers that name none.
	Toolsets map[string][]string
	Toolset  string
	// LedgerScope, RecordArguments and CallIDKeys are from gateway.LedgerConfig.
	LedgerScope     string
	RecordArguments string
	CallIDKeys      bool
}

// A Catalog must not be changed. A new one takes its place.
type Catalog struct {
	Settings
	Upstreams []Upstream // in the order of the configuration
	Entries   []*Entry   // in the order of listing
	// Redact takes out the secrets of every upstream, since a model may hand one
	// server's to another.
	Redact redact.Redactor
	// Extended says that some upstream has an [Extension].
	Extended bool

	byName  map[string]*Entry
	prompts func() []*Entry
	cache   *sync.Map
	apps    *apps    // nil unless an upstream has one
	whole   *Catalog // the one that this is a single upstream of, or nil
}

// An Entry is a tool or a prompt under the name that callers know it by.
type Entry struct {
	Name     string
	Upstream *Upstream
	Tool     *Tool
	// Target is what the policy knows it as.
	Target policy.Target
	// Handler runs the calls of a tool.
	Handler Handler
	Tasks   TaskSupport
	// WrapsCall says that the tool's arguments hold a call to another tool.
	WrapsCall bool

	forApp bool // it is the tool under the name, and in the shape, that only an app uses
}

// New takes over the upstreams, and names their tools.
func New(all []Upstream, s Settings) *Catalog {
	var entries []*Entry
	var reserved []string
	for i := range all {
		u := &all[i]
		reserved = append(reserved, u.reservedNames()...)
		taskSupport := u.taskSupport()
		for _, t := range u.Tools {
			target := policy.Target{Kind: policy.Tool, Upstream: u.Name, Name: t.Name, ReadOnly: t.readOnly}
			entries = append(entries, &Entry{Upstream: u, Tool: t, Target: target, Handler: forwarder{}, Tasks: taskSupport(t)})
		}
	}
	assignNames(entries, reserved...)
	c := &Catalog{Settings: s, Upstreams: all, Extended: reserved != nil, prompts: sync.OnceValue(func() []*Entry { return promptEntries(all) })}
	c.apps = findApps(all)
	c.Redact = func(text string) string {
		for i := range all {
			text = all[i].Redact(text)
		}
		return text
	}
	return c.WithEntries(entries)
}

// WithEntries returns a catalog that is c, but for its tools.
func (c *Catalog) WithEntries(entries []*Entry) *Catalog {
	derived := *c
	derived.Entries, derived.byName, derived.cache = entries, make(map[string]*Entry, len(entries)), new(sync.Map)
	for _, e := range entries {
		derived.byName[e.Name] = e
	}
	return &derived
}

// Cached returns what compute derives from a catalog, and keeps that for as long as
// the catalog lives. As with a context, the key's type should be the calling package's own.
func Cached[T any](c *Catalog, key any, compute func() T) T {
	once, ok := c.cache.Load(key)
	if !ok {
		once, _ = c.cache.LoadOrStore(key, sync.OnceValue(compute))
	}
	return once.(func() T)()
}

// Only returns the catalog of /mcp/NAME: one upstream, without its prefix.
func (c *Catalog) Only(name string) *Catalog {
	type key string
	return Cached(c, key(name), func() *Catalog {
		alone := slices.DeleteFunc(slices.Clone(c.Upstreams), func(u Upstream) bool { return u.Name != name })
		for i := range alone {
			alone[i].Prefix = ""
		}
		only := New(alone, c.Settings)
		only.Redact, only.whole = c.Redact, c
		return only
	})
}

// WithFormsOf returns the catalog for a client that keeps the profile and the edit
// tool that an older model table gave it.
func (c *Catalog) WithFormsOf(older *models.Table) *Catalog {
	if older == c.Models {
		return c
	}
	type key struct{ *models.Table }
	return Cached(c, key{older}, func() *Catalog {
		held := c.WithEntries(c.Entries)
		held.Models = c.Models.WithFormsOf(older)
		return held
	})
}

// Upstream returns the upstream of that name, or nil.
func (c *Catalog) Upstream(name string) *Upstream {
	if i := slices.IndexFunc(c.Upstreams, func(u Upstream) bool { return u.Name == name }); i >= 0 {
		return &c.Upstreams[i]
	}
	return nil
}

// InPhase returns the names of the upstreams that are in any of the phases.
func (c *Catalog) InPhase(phases ...Phase) []string {
	var names []string
	for i := range c.Upstreams {
		if u := &c.Upstreams[i]; slices.Contains(phases, u.Phase) {
			names = append(names, u.Name)
		}
	}
	return names
}

// Listable reports whether something is known of every upstream's tools.
func (c *Catalog) Listable() bool { return c.InPhase(Unseen) == nil }

// Started reports whether every upstream has either answered or failed.
func (c *Catalog) Started() bool { return c.InPhase(Unseen, Known) == nil }

// CanCheck reports whether a call to the name no longer depends on an upstream that
// is starting. A tool that is known from before will do for a list, but not to check a call.
func (c *Catalog) CanCheck(name string) bool { return c.isFinal(name, c.byName[name]) }

// isFinal reports whether e, which may be nil, is the last word on a name.
func (c *Catalog) isFinal(name string, e *Entry) bool {
	if e != nil {
		return !e.Upstream.Phase.Starting()
	}
	return !slices.ContainsFunc(c.Upstreams, func(u Upstream) bool { return u.Phase.Starting() && u.couldOwn(name) })
}

// StartTimeout returns the longest timeout among the upstreams that are starting
// and could have a tool or a prompt of that name. An empty name stands for any.
func (c *Catalog) StartTimeout(name string) (longest time.Duration) {
	for i := range c.Upstreams {
		if u := &c.Upstreams[i]; u.Phase.Starting() && (name == "" || u.couldOwn(name)) {
			longest = max(longest, u.Backend.Timeout())
		}
	}
	return longest
}

// RefreshOwner has the upstream that owns a tool listed again if its list is stale,
// which leads to a new catalog if that has changed. For an unknown name, it does
// so for each upstream that could own it.
func (c *Catalog) RefreshOwner(ctx context.Context, name string) {
	if e := c.byName[name]; e != nil {
		e.Upstream.Backend.Refresh(ctx)
		return
	}
	for i := range c.Upstreams {
		if u := &c.Upstreams[i]; u.couldOwn(name) {
			u.Backend.Refresh(ctx)
		}
	}
}

// PolicyFor returns the policy as it applies to a caller. Nil allows everything.
func (c *Catalog) PolicyFor(p *peer.Peer) *policy.View {
	return c.Policy.For(policy.Caller{Name: p.Name, Groups: p.Groups, Claims: p.Claims})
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

// UnmatchedRules describes, a line each, the policy's globs that match no tool.
// It says nothing while some upstream's tools are not known.
func (c *Catalog) UnmatchedRules() string {
	if c.Policy == nil || c.InPhase(Unseen, Known, Down) != nil {
		return ""
	}
	tools := make([]policy.Target, len(c.Entries))
	for i, e := range c.Entries {
		tools[i] = e.Target
	}
	if err := errors.Join(c.Policy.Unmatched(tools)...); err != nil {
		return err.Error()
	}
	return ""
}

// ListResult is a whole list in one page, since some clients read only the
// first. A stateless client may cache it for as long as every upstream allows.
func (c *Catalog) ListResult(p *peer.Peer, key string, items []json.RawMessage) json.RawMessage {
	result := wire.Object{{Key: key, Value: wire.Array(items...)}}
	if !p.Stateless() {
		return result.JSON()
	}
	ttl := time.Minute // Approvals and the policy change without the upstreams' knowing.
	for _, u := range c.Upstreams {
		ttl = min(ttl, u.Listing.TTL)
		if u.Phase != Live {
			ttl = 0
		}
	}
	return result.With("ttlMs", strconv.AppendInt(nil, ttl.Milliseconds(), 10)).JSON()
}
