// Package registry keeps the current catalog. It starts the upstreams, and makes
// a new catalog when one of them reports, when the lock changes and on a reload.
//
// Readers take no lock. Writers hold Registry.mu, and under it may take the
// locks of a backend, the endpoint and the ledger, none of which calls back.
package registry

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/audit"
	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/models"
	"github.com/mcpgate/mcpgate/internal/filewatch"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/shell"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// Config is what a [Registry] needs.
type Config struct {
	Pins     *Pins
	StateDir string
	// ListWait is how long the first list waits for upstreams that are starting.
	ListWait time.Duration
	Log      *slog.Logger
	Audit    *audit.Auditor
	// Sole is the only client, or nil if there may be many.
	Sole *backend.SoleClient
	// Announce tells all clients that a list has changed. It must not block.
	Announce func(method string)
}

// An Upstream is the configuration of one server.
type Upstream struct {
	catalog.UpstreamConfig
	Backend backend.Config
	// Err says why it cannot be started.
	Err error
}

// A Registry is safe for concurrent use.
type Registry struct {
	cfg         Config
	lastSeen    lastSeen
	started     time.Time
	firstModels *models.Table
	// listDeadline is fixed by the first list, so that an upstream that hangs
	// delays clients once, not on every list.
	listDeadline func() time.Time

	lifetime context.Context // ends at Close
	end      context.CancelFunc
	stopPoll func()
	retiring sync.WaitGroup // the backends that a reload has replaced

	mu      sync.Mutex // held to replace the catalog, and guards the pins
	current atomic.Pointer[snapshot]
}

type snapshot struct {
	*catalog.Catalog
	replaced chan struct{} // closed when there is a newer one
}

// Start returns at once, with the upstreams starting in the background.
func Start(cfg Config, all []Upstream, settings catalog.Settings) *Registry {
	r := &Registry{cfg: cfg, lastSeen: lastSeen{cfg.StateDir}, started: time.Now(), firstModels: settings.Models, stopPoll: func() {}}
	r.listDeadline = sync.OnceValue(func() time.Time { return time.Now().Add(cfg.ListWait) })
	r.lifetime, r.end = context.WithCancel(context.Background())

	// The lock holds back the upstreams' reports until there is a catalog.
	r.mu.Lock()
	defer r.mu.Unlock()
	started := make([]catalog.Upstream, len(all))
	for i, u := range all {
		started[i] = r.start(u)
	}
	r.install(catalog.New(started, settings))
	if cfg.Pins.path != "" {
		r.stopPoll = filewatch.Poll(r.lifetime, cfg.Pins.watch.Changed, nil, r.rereadPins)
	}
	return r
}

// start starts an upstream, and returns it as it is until it reports.
func (r *Registry) start(cfg Upstream) catalog.Upstream {
	log, connection := r.cfg.Log.With("upstream", cfg.Name), cfg.Backend.Config
	runtime := &runtimeRecorder{record: lock.RuntimeRecordOf(r.cfg.StateDir, r.cfg.Pins.path, cfg.Name), redact: connection.Redactor(), log: log}
	b := backend.New(cfg.Backend, backend.Options{
		Described:     r.describe,
		SessionListed: r.sessionListed(cfg.Name, runtime),
		Log:           r.cfg.Log, Telemetry: r.cfg.Audit.Telemetry, Sole: r.cfg.Sole, ListTimeout: max(r.cfg.ListWait, time.Second),
	})
	u := catalog.Upstream{UpstreamConfig: cfg.UpstreamConfig, Backend: b, Redact: connection.Redactor(), Log: log}
	if cfg.Err == nil {
		cfg.Err = b.OpenCredentials(r.cfg.Audit.Ledger)
	}
	r.cfg.Pins.apply(&u)
	if cfg.Err != nil {
		log.Error("upstream not started", "error", cfg.Err)
		u.Phase, u.Err = catalog.Down, cfg.Err
		return u
	}
	if u.Phase == catalog.Unseen && b.Credentials() == nil { // The last list may have been made for a shared login.
		if listing, ok := r.lastSeen.load(connection, log); ok {
			u.Phase = catalog.Known
			u.Report(listing)
		}
	}
	b.Start(func(listing upstreams.Listing, err error) {
		if err != nil && b.Credentials() != nil {
			err = fmt.Errorf("%w; if it lists its tools only to a caller, pin them with `mcpgate approve %s`", err, shell.Quote(cfg.Name))
		}
		if err != nil {
			log.Error("upstream is down, and its tools are not served; mcpgate keeps trying", "error", err)
		} else {
			log.Info("upstream listed its tools", "tools", len(listing.Tools))
			runtime.observe(listing, true)
		}
		r.update(b, func(u *catalog.Upstream) {
			switch {
			case u.ListedFromPin(): // A pin came between.
			case err != nil:
				u.Phase, u.Err = catalog.Down, err
			default:
				u.Phase, u.Err = catalog.Live, nil
				u.Report(listing)
			}
		}, listing.Announced...)
		if err == nil && b.Credentials() == nil {
			r.lastSeen.save(connection, listing, log)
		}
	}, func() { r.cfg.Announce(wire.MethodResourcesChanged) })
	return u
}

// update changes a backend's upstream, unless a reload has replaced the backend. It
// tells clients which of their lists are now stale, or are said to be by the server.
func (r *Registry) update(b *backend.Backend, change func(*catalog.Upstream), announced ...string) {
	var was, is catalog.Upstream // They stay empty while it is down, when callers see nothing of it.
	r.replace(func(u *catalog.Upstream) {
		if u.Backend != b {
			return
		}
		if u.Phase != catalog.Down {
			was = *u
		}
		change(u)
		if u.Phase != catalog.Down {
			is = *u
		}
	})
	for _, list := range []struct {
		method string
		stale  bool
	}{
		{wire.MethodToolsChanged, !slices.Equal(was.Tools, is.Tools)},
		{wire.MethodPromptsChanged, len(was.Listing.Prompts)+len(is.Listing.Prompts) > 0 && !reflect.DeepEqual(was.Listing.Prompts, is.Listing.Prompts)},
		{wire.MethodResourcesChanged, (was.Capability("resources") == nil) != (is.Capability("resources") == nil)},
	} {
		if list.stale || slices.Contains(announced, list.method) {
			r.cfg.Announce(list.method)
		}
	}
}

// replace installs a catalog whose upstreams have each been through change.
func (r *Registry) replace(change func(*catalog.Upstream)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.Current()
	all := slices.Clone(old.Upstreams)
	for i := range all {
		change(&all[i])
	}
	r.install(catalog.New(all, old.Settings))
}

// install needs r.mu.
func (r *Registry) install(c *catalog.Catalog) {
	old := r.current.Swap(&snapshot{c, make(chan struct{})})
	r.cfg.Audit.Publish(c)
	if old == nil {
		return
	}
	if unmatched := c.UnmatchedRules(); unmatched != "" && unmatched != old.UnmatchedRules() {
		for line := range strings.SplitSeq(unmatched, "\n") {
			r.cfg.Log.Warn("part of the policy has no effect", "where", "policy."+line)
		}
	}
	close(old.replaced)
}

// Close stops the upstreams, and returns when their processes are gone.
func (r *Registry) Close() {
	r.stopPoll()
	r.mu.Lock()
	r.end() // No reload starts anything after this.
	r.mu.Unlock()
	var stopping sync.WaitGroup
	for _, u := range r.Current().Upstreams {
		stopping.Go(u.Backend.Close)
	}
	stopping.Wait()
	r.retiring.Wait()
	// This wakes whoever still waits for an upstream to start.
	r.replace(func(u *catalog.Upstream) { u.Phase = catalog.Down })
}
