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
	"errors"
	"io"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/audit"
	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/edittool"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/gateway/internal/registry"
	"github.com/mcpgate/mcpgate/gateway/internal/relay"
	"github.com/mcpgate/mcpgate/gateway/internal/search"
	"github.com/mcpgate/mcpgate/gateway/internal/tasks"
	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

const (
	defaultListWait = 4 * time.Second
	// These are the default waits for calls in flight. Clients kill a stdio server two
	// seconds after they close its stdin, and its children must be stopped by then.
	stdioDrain = time.Second
	httpDrain  = 10 * time.Second
)

// A Gateway is safe for concurrent use.
type Gateway struct {
	log          *slog.Logger
	drainTimeout time.Duration
	console      http.Handler
	sole         *backend.SoleClient // nil if there may be many

	gate          *auth.Gate         // finds out who an HTTP request is from
	endpoint      *endpoint.Server   // speaks MCP to clients
	registry      *registry.Registry // has the current catalog
	edits         *edittool.Tools
	search        *search.Tools
	enforcer      *authz.Enforcer
	audit         *audit.Auditor
	callsInFlight atomic.Int64
	relay         *relay.Relay // serves prompts and resources
	tasks         *tasks.Manager
}

// New returns at once, with the upstreams starting in the background. One that
// fails is logged and costs only its own tools. Call [Gateway.Close] to stop.
func New(cfg Config) (*Gateway, error) {
	all, settings, err := cfg.parse()
	if err != nil {
		return nil, err
	}
	pins, err := registry.ReadPins(cfg.LockFile, cfg.RequireLock)
	if err != nil {
		return nil, err
	}
	g := &Gateway{log: cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)), drainTimeout: cfg.DrainTimeout, console: cfg.Console, edits: edittool.New()}
	g.audit, err = audit.Open(ledger.Config{
		Dir: cfg.StateDir, URL: cfg.Ledger.URL, OmitUpstreams: cfg.Ledger.OmitUpstreams,
		MaxAge: cfg.Ledger.MaxAge, MaxBytes: cfg.Ledger.MaxBytes, KeyLifetime: cfg.Ledger.KeyLifetime, Log: g.log,
	})
	if err != nil {
		return nil, err
	}
	if g.gate, err = g.newGate(cfg.Auth); err == nil {
		g.endpoint, err = g.newEndpoint(cfg)
	}
	if err != nil {
		return nil, errors.Join(err, g.audit.Close())
	}
	if cfg.SoleClient {
		g.sole = backend.NewSoleClient()
	}
	g.registry = registry.Start(registry.Config{
		Pins: pins, StateDir: cfg.StateDir, ListWait: cmp.Or(cfg.ListWait, defaultListWait), Log: g.log, Audit: g.audit, Announce: g.endpoint.Announce,
		Sole: g.sole,
	}, all, settings)
	g.search = search.New(g.log)
	g.enforcer = &authz.Enforcer{Ledger: g.audit.Ledger, Log: g.log}
	g.tasks = tasks.New(tasks.Config{Registry: g.registry, Audit: g.audit, KeyLifetime: cmp.Or(cfg.Ledger.KeyLifetime, ledger.DefaultKeyLifetime), Log: g.log})
	g.relay = &relay.Relay{Registry: g.registry, Enforcer: g.enforcer, Audit: g.audit}
	if err := g.audit.Telemetry.Observe(g.state); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *Gateway) newEndpoint(cfg Config) (*endpoint.Server, error) {
	return endpoint.New(endpoint.Config{
		Handler: g.serve,
		Ended: func(overHTTP bool, lasted time.Duration) {
			g.audit.Telemetry.SessionEnded(peer.Transport(overHTTP), lasted)
		},
		SessionTimeout: cfg.SessionTimeout,
		AllowedOrigins: cfg.origins(),
		Gate:           g.gate.Callers,
		HasScope:       func(name string) bool { return g.registry.Current().Upstream(name) != nil },
		Store:          g.sessionStore(cfg.Ledger),
		Log:            g.log,
	})
}

// Reload puts another configuration in force, or returns an error and changes
// nothing. An upstream that is reached in the same way keeps running, and one
// that is not finishes its calls first. No client's profile changes.
//
// It does not change what [New] opened or bound: the state folder, the ledger's
// place and size, the lock's path, the allowed origins, the waits and the log.
func (g *Gateway) Reload(cfg Config) error {
	all, settings, err := cfg.parse()
	if err != nil {
		return err
	}
	return g.registry.Reload(all, settings, cfg.RequireLock, func() error { return g.gate.Configure(cfg.Auth.internal()) })
}

// ServeStdio serves one client until in or ctx ends, and the calls in flight are
// answered or [Config.DrainTimeout] has passed. It leaves a pending Read of in
// to finish on its own.
func (g *Gateway) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	return g.endpoint.ServeStdio(ctx, in, out, cmp.Or(g.drainTimeout, stdioDrain))
}

// Drain refuses new requests, fails /readyz, and waits for the requests in
// flight, up to [Config.DrainTimeout]. [Gateway.Close] must follow.
func (g *Gateway) Drain() { g.endpoint.Drain(cmp.Or(g.drainTimeout, httpDrain)) }

// Close ends all sessions, cancels the calls in flight, and stops the
// upstreams. It returns when their processes are gone.
func (g *Gateway) Close() error {
	g.endpoint.Close()
	g.registry.Close()
	g.tasks.Close()
	g.relay.Wait()
	return g.audit.Close()
}
