// Package gateway offers the tools of many MCP servers as one. Each tool is
// advertised with a sealed contract, and a call reaches its server only if it
// meets that contract.
//
// A [Gateway] serves streamable HTTP and stdio. A Go program can also list and
// call tools directly, through the same path.
package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

const defaultListWait = 4 * time.Second

// Config describes a gateway.
type Config struct {
	// Upstreams are listed in this order, and the earlier wins a clash of names.
	Upstreams []Upstream
	// Models are the first rows of the [ModelTable].
	Models []ModelRow
	// Model is the model of callers that name none.
	Model string
	// Profile, OnMismatch, IgnoreFields and Shape, where set, make a row for all
	// callers, after Models and before the built-in rows.
	Profile      seal.Profile
	OnMismatch   seal.Mismatch
	IgnoreFields []string
	Shape        Shape
	// AssertFormats makes a schema's "format" a rule rather than advice.
	AssertFormats bool
	// Policy says who may see and use what. Nil allows everything.
	Policy *policy.Policy
	// LockFile is the path of a mcpgate.lock, which need not exist yet. Pinned
	// upstreams are held to it, and its changes are followed.
	LockFile string
	// RequireLock withholds all of an upstream that has no pin.
	RequireLock bool
	// StateDir keeps each upstream's last seen tools, so that a list need not
	// wait for it to start, and the ledger of calls. If empty, nothing is kept,
	// and calls with an idempotency key are refused.
	StateDir string
	Ledger   LedgerConfig
	// Console, if set, is served at every path that is not the gateway's own.
	Console http.Handler
	// ListWait is how long the first list waits for upstreams that are starting
	// and were never seen. Zero means four seconds; negative, not at all. A list of
	// resources waits as long for a slow upstream, but at least a second, and once.
	ListWait time.Duration
	// DrainTimeout is how long requests in flight may go on once serving ends.
	// Zero means one second on stdio, and ten for [Gateway.Drain].
	DrainTimeout time.Duration
	// SessionTimeout is how long an MCP session over HTTP is kept with no request
	// or stream open. Zero means eight hours.
	SessionTimeout time.Duration
	// AllowedOrigins are the web origins, beside loopback, that may call over
	// HTTP. Their host names are also accepted in the Host header.
	AllowedOrigins []string
	// Auth says who may call over HTTP.
	Auth Auth
	// Logger may be nil.
	Logger *slog.Logger
}

// An Upstream is a server behind the gateway.
type Upstream struct {
	upstreams.Config
	// Prefix goes before the names of its tools. Nil means Name and "__".
	Prefix *string
	// Curation chooses and reshapes its tools.
	Curation Curation
	// Editor, if set, lets its files be edited in a [Shape].
	Editor *Editor
	// Isolation, if set, keeps clients from sharing its server.
	Isolation *Isolation
	// RejectBadOutput withholds a result that does not fit its tool's output
	// schema. Otherwise that is only logged.
	RejectBadOutput bool
	// Err says why it cannot be started, such as an unset variable. It is
	// logged, and costs only this upstream.
	Err error
}

// A Caller is whoever lists or calls tools. It must be the same for a list and
// for the calls made from that list.
type Caller struct {
	// Name is who the caller has proved to be: the name of its token, or the
	// subject of its JWT. It is empty on stdio and without authentication.
	Name string
	// Groups are those that the caller's token or JWT puts it in.
	Groups []string
	// Claims is the payload of the caller's verified JWT, a JSON object, or nil.
	Claims json.RawMessage

	// Client is the name that the caller gives itself.
	Client string
	// Model is the id of the model that it says it runs.
	Model string
	// Profile picks the caller's contracts outright. Empty leaves that to its
	// row in the [ModelTable].
	Profile seal.Profile
}

// A Gateway is safe for concurrent use.
type Gateway struct {
	log       *slog.Logger
	lastSeen  lastSeen
	pins      *pins
	meter     policy.Meter
	editing   chan struct{} // full while a call may change files
	endpoint  *endpoint.Server
	gate      *auth.Gate
	console   http.Handler
	ledger    *ledger.Ledger // nil without a state folder
	telemetry *telemetry.Telemetry
	exported  sync.Once
	// listDeadline is fixed by the first list, so that an upstream that hangs
	// delays clients once, not on every list.
	listDeadline           func() time.Time
	started                time.Time
	listWait, drainTimeout time.Duration
	firstModels            *ModelTable
	subscriptions          subscriptions

	life     context.Context // ends at Close
	end      context.CancelFunc
	retiring sync.WaitGroup // the links that a reload has replaced

	catalog atomic.Pointer[catalog]
	mu      sync.Mutex // held to replace the catalog
}

// New returns at once, with the upstreams starting in the background. One that
// fails is logged and costs only its own tools. Call [Gateway.Close] to stop.
func New(cfg Config) (*Gateway, error) {
	s, err := newSettings(cfg)
	if err != nil {
		return nil, err
	}
	g := &Gateway{
		editing:      make(chan struct{}, 1),
		log:          cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
		console:      cfg.Console,
		lastSeen:     lastSeen{cfg.StateDir},
		started:      time.Now(),
		listWait:     cmp.Or(cfg.ListWait, defaultListWait),
		drainTimeout: cfg.DrainTimeout,
		firstModels:  s.models,
	}
	g.listDeadline = sync.OnceValue(func() time.Time { return time.Now().Add(g.listWait) })
	g.life, g.end = context.WithCancel(context.Background())
	if g.pins, err = readPins(cfg); err != nil {
		return nil, err
	}
	if err := g.openRecords(cfg); err != nil {
		return nil, err
	}
	if g.gate, err = g.newGate(cfg.Auth); err != nil {
		return nil, errors.Join(err, g.closeRecords())
	}
	g.endpoint, err = endpoint.New(endpoint.Config{
		Handler:        g.serveTraced,
		Ended:          g.sessionEnded,
		SessionTimeout: cfg.SessionTimeout,
		AllowedOrigins: cfg.origins(),
		Gate:           g.gate.Callers,
		HasScope:       func(name string) bool { return g.catalog.Load().member(name) != nil },
		Store:          g.sessionStore(cfg.Ledger),
		Log:            g.log,
	})
	if err != nil {
		return nil, errors.Join(err, g.closeRecords())
	}

	// The lock holds back the upstreams' reports until there is a catalog.
	g.mu.Lock()
	defer g.mu.Unlock()
	members := make([]member, len(cfg.Upstreams))
	for i, upstream := range cfg.Upstreams {
		members[i] = g.start(upstream)
	}
	g.install(newCatalog(members, s))
	g.followPins()
	return g, nil
}

// newSettings checks a configuration, and takes from it all that a reload changes
// beside the upstreams.
func newSettings(cfg Config) (settings, error) {
	models, err := NewModelTable(cfg)
	if err == nil {
		err = checkNames(cfg.Upstreams)
	}
	return settings{models: models, policy: cfg.Policy, ledger: cfg.Ledger}, err
}

func checkNames(all []Upstream) error {
	taken := map[string]bool{}
	for i, upstream := range all {
		if upstream.Name == "" {
			return fmt.Errorf("upstream %d has no name", i+1)
		}
		if taken[upstream.Name] {
			return fmt.Errorf("two upstreams are named %q; rename one", upstream.Name)
		}
		taken[upstream.Name] = true
		if err := upstream.Editor.Validate(); err != nil {
			return fmt.Errorf("the editor of upstream %q: %w", upstream.Name, err)
		}
	}
	return nil
}

// Handler serves streamable HTTP at /mcp, one upstream alone at /mcp/NAME, probes
// at /healthz and /readyz, and Prometheus metrics at /metrics.
// Clients hold streams open, so [http.Server.Shutdown] returns only after [Gateway.Close].
func (g *Gateway) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/mcp", g.endpoint)
	mux.Handle("/mcp/{"+endpoint.ScopeWildcard+"...}", g.endpoint)
	g.routeProbes(mux)
	mux.Handle("/.well-known/", g.endpoint.ForClients(http.HandlerFunc(g.gate.ServeMetadata)))
	mux.Handle("/", g.operatorPages())
	return mux
}

// ServeStdio serves one client until in or ctx ends, and the calls in flight are
// answered or [Config.DrainTimeout] has passed. It leaves a pending Read of in
// to finish on its own.
func (g *Gateway) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	return g.endpoint.ServeStdio(ctx, in, out, cmp.Or(g.drainTimeout, stdioDrain))
}

// Close ends all sessions, cancels the calls in flight, and stops the
// upstreams. It returns when their processes are gone.
func (g *Gateway) Close() error {
	g.endpoint.Close()
	g.pins.stop()
	g.mu.Lock()
	g.end() // No reload starts anything after this.
	g.mu.Unlock()
	var stopping sync.WaitGroup
	for _, m := range g.catalog.Load().members {
		if m.link != nil {
			stopping.Go(m.link.close)
		}
	}
	stopping.Wait()
	g.retiring.Wait()
	g.subscriptions.watchers.Wait()
	// This wakes whoever still waits for an upstream to start.
	g.replace(func(m *member) { m.phase = down })
	return g.closeRecords()
}
