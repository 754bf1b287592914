// Package backend is the running side of an upstream: the instances of its server,
// which client uses which, and what is known of their resources.
//
// A listCache's lock may be held while its Backend's is taken, and never the other way round.
package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/credential"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/upstreams"
)

// Config says how an upstream's server is reached.
type Config struct {
	upstreams.Config
	// Isolation, if set, keeps clients from sharing an instance.
	Isolation *Isolation
	// PerCaller, if set, gives each credential an instance of its own.
	PerCaller *credential.Config
	// HideRoots answers the server as if its clients had no roots.
	HideRoots bool
}

// Options are the same for all of a gateway's backends.
type Options struct {
	Log       *slog.Logger
	Telemetry *telemetry.Telemetry
	// ListTimeout is how long an upstream's resources may hold up a list.
	ListTimeout time.Duration
	// Described is given the first listing of a credential's instance, if the
	// shared one is stopped. Only its revision and capabilities are for all callers.
	Described func(*Backend, upstreams.Listing)
	// Sole is the gateway's only client, or nil if it may have many.
	Sole *SoleClient
	// SessionListed is given each listing of an isolated instance.
	SessionListed func(*Backend, upstreams.Listing)
}

// A Backend passes from catalog to catalog, and across reloads, for as long as
// its [Config] stays the same.
type Backend struct {
	cfg     Config
	opts    Options
	address string // for spans
	// credentials is nil if callers share one.
	credentials *credential.Source
	// shared is the source of the lists and, without isolation or credentials, serves everyone.
	shared *instance
	// fromPin says that the shared instance has been stopped, as the pin has the lists.
	fromPin   atomic.Bool
	described sync.Once
	index     atomic.Pointer[uriIndex]
	// current ends when a reload replaces the backend.
	current context.Context
	retire  context.CancelFunc

	mu       sync.Mutex
	isolated map[string]*isolatedInstance
	closed   bool
	workers  sync.WaitGroup
}

// An instance is one process of the server, or one session with it.
type instance struct {
	*upstreams.Server
	started              <-chan struct{} // closed at its first listing or failure
	client               *SoleClient     // nil if it has many
	roots                roots
	resources, templates listCache
	// transport and index are those of an instance that has a caller's credential.
	transport *credential.Transport
	index     atomic.Pointer[uriIndex]
	// resourcesChanged is called when a list that was read in the background has changed.
	resourcesChanged func()
}

// New returns a backend that refuses every request until it is started.
func New(cfg Config, opts Options) *Backend {
	b := &Backend{cfg: cfg, opts: opts, isolated: map[string]*isolatedInstance{}}
	b.current, b.retire = context.WithCancel(context.Background())
	return b
}

// Start starts the shared instance, which reports each listing or failure until
// the backend is retired. It must not be called twice, or once the backend is in use.
func (b *Backend) Start(report func(upstreams.Listing, error), resourcesChanged func()) {
	b.address = addressOf(b.cfg.Config)
	sole := b.opts.Sole
	if b.cfg.Isolation != nil || b.credentials != nil {
		sole = nil // The shared instance then only lists.
	}
	b.shared = b.startInstance(sole, json.RawMessage(everyCapability), nil, func(listing upstreams.Listing, err error) {
		if b.current.Err() == nil && !b.fromPin.Load() {
			b.invalidateIndex()
			report(listing, err)
		}
	}, resourcesChanged)
	if b.fromPin.Load() {
		b.spawn(b.shared.Close)
	}
	if b.credentials.Logins() != nil {
		b.spawn(b.closeEndedLogins)
	}
}

// Started reports whether [Backend.Start] was called.
func (b *Backend) Started() bool { return b.shared != nil }

// longestWait is more than an upstream may take to start before it counts as down.
const longestWait = 10 * time.Minute

// Timeout returns how long a request may wait for the server to start.
func (b *Backend) Timeout() time.Duration {
	return min(cmp.Or(b.cfg.Timeout, longestWait), cmp.Or(b.cfg.MaxTimeout, longestWait))
}

// Refresh has the tools and prompts read again, if the server said that they would be stale by now.
func (b *Backend) Refresh(ctx context.Context) {
	if b.Started() {
		b.shared.Refresh(ctx)
	}
}

// startInstance takes the instance's only client, or nil if it has many, and what to
// declare of that client. transport is nil unless it has a caller's credential.
func (b *Backend) startInstance(sole *SoleClient, capabilities json.RawMessage, transport *credential.Transport,
	report func(upstreams.Listing, error), resourcesChanged func(),
) *instance {
	cfg := b.cfg.Config
	started := make(chan struct{})
	markStarted := sync.OnceFunc(func() { close(started) })
	server := &instance{started: started, client: sole, transport: transport, resourcesChanged: resourcesChanged}
	cfg.Sole = nil
	if sole != nil {
		cfg.Sole = b.soleCaller(server, capabilities)
	}
	if transport != nil {
		cfg.RoundTripper = transport
	}
	cfg.Ended = func(lasted time.Duration, lost bool) {
		b.opts.Telemetry.UpstreamSessionEnded(cfg.Name, peer.Transport(cfg.URL != ""), lasted, lost)
	}
	server.Server = upstreams.Start(cfg, b.opts.Log, func(listing upstreams.Listing, err error) {
		markStarted()
		report(listing, err)
	})
	return server
}

// spawn runs work in a goroutine that Close waits for, unless the backend is closed.
func (b *Backend) spawn(work func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.workers.Go(work)
	}
}

// Serves reports whether the backend runs as one started with cfg would.
func (b *Backend) Serves(cfg Config) bool {
	own := b.cfg
	own.RoundTripper = nil
	transport := cfg.RoundTripper
	cfg.RoundTripper = nil
	return b.Started() && reflect.DeepEqual(own, cfg) && sameTransport(b.cfg.RoundTripper, transport)
}

// sameTransport asks an Equal method, since a transport that is in use has state of its own.
func sameTransport(was, is http.RoundTripper) bool {
	if comparer, ok := was.(interface{ Equal(http.RoundTripper) bool }); ok {
		return comparer.Equal(is)
	}
	return was == nil && is == nil || reflect.ValueOf(was).Comparable() && was == is
}

// Retire ends the backend's reports. Its requests go on until it is closed.
func (b *Backend) Retire() { b.retire() }

// Retired is closed when the backend is retired or closed.
func (b *Backend) Retired() <-chan struct{} { return b.current.Done() }

// Drain waits until the requests in flight are answered, or ctx ends.
func (b *Backend) Drain(ctx context.Context) {
	if !b.Started() {
		return
	}
	b.shared.Drain(ctx)
	b.mu.Lock()
	isolated := slices.Collect(maps.Values(b.isolated))
	b.mu.Unlock()
	for _, own := range isolated {
		own.Drain(ctx)
	}
}

// Close returns when all of the backend's processes are gone.
func (b *Backend) Close() {
	b.retire()
	b.mu.Lock()
	b.closed = true
	for _, own := range b.isolated {
		b.stopIsolated(own)
	}
	b.mu.Unlock()
	if b.Started() {
		b.shared.Close()
	}
	b.workers.Wait()
	b.credentials.Close()
}
