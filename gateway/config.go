package gateway

import (
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/registry"
	"github.com/mcpgate/mcpgate/internal/statedir"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// Config describes a gateway.
type Config struct {
	// Upstreams are listed in this order, and the earlier wins a clash of names.
	Upstreams []Upstream
	// Models are the first rows of the [ModelTable].
	Models []ModelRow
	// Model is the model of callers that name none.
	Model string
	// Profile, OnMismatch, IgnoreFields, Shape and ToolSearch, where set, make a row for all
	// callers, after Models and before the built-in rows.
	Profile      seal.Profile
	OnMismatch   seal.Mismatch
	IgnoreFields []string
	Shape        Shape
	ToolSearch   ToolSearch
	// Toolsets are named subsets of the tools, as globs for their listed names.
	Toolsets map[string][]string
	// Toolset is the toolset of callers that name none. Empty means all tools.
	Toolset string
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
	// SoleClient promises that the gateway serves just one client, by one call of
	// [Gateway.ServeStdio]. Servers then get its roots, and can reach it between calls.
	SoleClient bool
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
	// PerCaller, if set, has each caller reach it with a credential of their own.
	PerCaller *PerCaller
	// HideRoots answers its server as if no client had roots.
	HideRoots bool
	// RejectBadOutput withholds a result that does not fit its tool's output
	// schema. Otherwise that is only logged.
	RejectBadOutput bool
	// KeepOnDrift serves the approved definition of what differs from its pin, for
	// as long as nothing breaks but a default. Otherwise that is withheld.
	KeepOnDrift bool
	// Err says why it cannot be started, such as an unset variable. It is
	// logged, and costs only this upstream.
	Err error
}

// Isolation gives each MCP session a process or connection of its own, from its
// first request to the upstream. Callers without a session get one for each
// pair of proved name and client name.
type Isolation struct {
	// MaxSessions is how many there may be at once. Zero means 16.
	MaxSessions int
	// IdleTimeout is how long an unused one is kept. Zero means 30 minutes.
	IdleTimeout time.Duration
}

// LedgerConfig says where the ledger is, and what it keeps. Zero values are defaults.
type LedgerConfig struct {
	// URL names a PostgreSQL database, which replicas with the same Scope can
	// share. Without it the ledger is a file in [Config.StateDir].
	URL string
	// Scope tells this gateway's records and idempotency keys from those of
	// others that share the ledger. The program uses its configuration's path.
	Scope string
	// RecordArguments is by default [RecordRejected].
	RecordArguments Recording
	// MaxAge and MaxBytes bound the records: by default 30 days and 512 MiB.
	MaxAge   time.Duration
	MaxBytes int64
	// KeyLifetime is how long an idempotency key outlives its call: by default a day.
	KeyLifetime time.Duration
	// CallIDKeys makes a provider's call id, with its thread, an idempotency key.
	CallIDKeys bool
	// OmitUpstreams keeps this gateway's upstreams and tools out of the ledger, and
	// so out of the console. Its calls are recorded all the same.
	OmitUpstreams bool
	// LoginKey is a random text of 32 characters or more, under which callers'
	// logins are encrypted. Replicas need the same one.
	LoginKey string
}

// A Recording says whose arguments the ledger keeps.
type Recording string

// The choices.
const (
	RecordNone     Recording = "none"
	RecordRejected Recording = "rejected" // also denied and repaired calls
	RecordAll      Recording = "all"
)

// parse checks a configuration, and takes from it all that a reload changes.
func (cfg Config) parse() ([]registry.Upstream, catalog.Settings, error) {
	table, err := NewModelTable(cfg)
	if err != nil {
		return nil, catalog.Settings{}, err
	}
	if !slices.Contains([]Recording{"", RecordNone, RecordRejected, RecordAll}, cfg.Ledger.RecordArguments) {
		return nil, catalog.Settings{}, fmt.Errorf("RecordArguments is %q; choose from none, rejected and all", cfg.Ledger.RecordArguments)
	}
	settings := catalog.Settings{
		Models: &table.table, Policy: cfg.Policy, Toolsets: cfg.Toolsets, Toolset: cfg.Toolset,
		LedgerScope: cfg.Ledger.Scope, RecordArguments: string(cfg.Ledger.RecordArguments), CallIDKeys: cfg.Ledger.CallIDKeys,
	}
	if err := settings.CheckToolset(cfg.Toolset); err != nil {
		return nil, settings, err
	}
	all := make([]registry.Upstream, len(cfg.Upstreams))
	for i, u := range cfg.Upstreams {
		if u.Name == "" {
			return nil, settings, fmt.Errorf("upstream %d has no name", i+1)
		}
		if slices.ContainsFunc(cfg.Upstreams[:i], func(earlier Upstream) bool { return earlier.Name == u.Name }) {
			return nil, settings, fmt.Errorf("two upstreams are named %q; rename one", u.Name)
		}
		if err := u.Editor.Validate(); err != nil {
			return nil, settings, fmt.Errorf("the editor of upstream %q: %w", u.Name, err)
		}
		if err := u.PerCaller.Validate(); err != nil {
			return nil, settings, fmt.Errorf("upstream %q: %w", u.Name, err)
		}
		u.Sandbox = cfg.sandboxOf(u)
		all[i] = u.internal()
		all[i].Backend.PerCaller = cfg.perCaller(u)
	}
	return all, settings, nil
}

func (u Upstream) internal() registry.Upstream {
	cfg := catalog.UpstreamConfig{Name: u.Name, Prefix: u.Name + "__", Curation: u.Curation.internal(), RejectBadOutput: u.RejectBadOutput, KeepOnDrift: u.KeepOnDrift}
	if u.Prefix != nil {
		cfg.Prefix = *u.Prefix
	}
	if u.Editor != nil {
		cfg.Extension = u.Editor.internal()
	}
	return registry.Upstream{UpstreamConfig: cfg, Backend: backend.Config{Config: u.Config, Isolation: (*backend.Isolation)(u.Isolation), HideRoots: u.HideRoots}, Err: u.Err}
}

// sandboxOf returns an upstream's sandbox with the gateway's own files out of its reach.
func (cfg Config) sandboxOf(u Upstream) *upstreams.Sandbox {
	if u.Sandbox == nil {
		return nil
	}
	sandbox := *u.Sandbox
	if cfg.LockFile != "" {
		sandbox.Protected = append(slices.Clip(sandbox.Protected), cfg.LockFile)
	}
	if cfg.StateDir != "" {
		sandbox.Hidden = append(slices.Clip(sandbox.Hidden), cfg.StateDir)
	}
	if sandbox.Home == "" {
		sandbox.Home = statedir.SandboxHome(cfg.StateDir, cfg.LockFile, u.Name)
	}
	return &sandbox
}
