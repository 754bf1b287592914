// Package tasks relays MCP tasks, between the form that 2025-11-25 has and that of
// the later extension, and runs them for clients that know neither.
//
// A task at an upstream is a remote. A client that can take a task gets one of the
// gateway's, with another id, which is kept in the ledger under its caller. Clients'
// requests only read and change that row, and so any replica can serve them. One
// process, the follower, holds a lease on the row. It polls the remote, passes on
// the answers and the cancellation that it finds in the row, and finishes the call's
// record. If its lease runs out, the process that the caller asks next takes over.
package tasks

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/audit"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/gateway/internal/registry"
	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	// maxRunning bounds the tasks that one process runs for a caller.
	maxRunning = 1024
	// maxLifetime bounds how long a task runs, and then how long its result is kept.
	maxLifetime = 7 * 24 * time.Hour
	// refusalLifetime is how long the task of a call that was not sent is kept.
	refusalLifetime = 5 * time.Minute
)

// Config is what a [Manager] needs.
type Config struct {
	Registry *registry.Registry
	// Without a ledger in Audit, no client is given a task.
	Audit *audit.Auditor
	// KeyLifetime is how long a repeated idempotency key must find its task.
	KeyLifetime time.Duration
	Log         *slog.Logger
}

// A Manager has the tasks of one gateway. It starts no goroutine until there is one.
type Manager struct {
	Config
	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu        sync.Mutex     // never held with another lock
	running   map[string]int // by owner, and by upstream session
	followers map[string]*follower
	watchers  map[string][]chan struct{} // by task id
}

// New returns a manager, which must be closed.
func New(cfg Config) *Manager {
	m := &Manager{Config: cfg, running: map[string]int{}, followers: map[string]*follower{}, watchers: map[string][]chan struct{}{}}
	m.ctx, m.stop = context.WithCancel(context.Background())
	return m
}

// Close leaves the running tasks to the next process. The upstreams must be closed
// first, since they keep a session open only for a task that is still followed.
func (m *Manager) Close() {
	m.mu.Lock()
	followers := slices.Collect(maps.Values(m.followers))
	m.mu.Unlock()
	for _, f := range followers {
		f.handOverSession()
	}
	m.mu.Lock()
	m.stop()
	m.mu.Unlock()
	m.workers.Wait()
}

// spawn runs work in a goroutine that Close waits for. After Close it runs work
// itself, which finds m.ctx ended.
func (m *Manager) spawn(work func()) {
	m.mu.Lock()
	closed := m.ctx.Err() != nil
	if !closed {
		m.workers.Go(work)
	}
	m.mu.Unlock()
	if closed {
		work()
	}
}

// count changes the number of an owner's running tasks, and returns it.
func (m *Manager) count(owner string, change int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running[owner] += change
	if m.running[owner] == 0 {
		delete(m.running, owner)
	}
	return m.running[owner]
}

// ownerOf is the same for all of a caller's requests, in every replica. Without
// authentication all callers are one, and a task's id is its only protection.
func ownerOf(c *catalog.Catalog, p *peer.Peer) string {
	credential := ""
	if p.Request != nil {
		credential = p.Request.Owner.ID
	}
	return fmt.Sprintf("%q %q %q", c.LedgerScope, p.Name, credential)
}

// Advertise adds tasks to the capabilities that a client is told of, if there may be any.
func (m *Manager) Advertise(capabilities wire.Object, c *catalog.Catalog, p *peer.Peer) wire.Object {
	switch {
	case !m.offered(c, p):
		return capabilities
	case p.Stateless():
		return wire.WithExtension(capabilities, wire.ExtensionTasks, nil)
	}
	return capabilities.With("tasks", json.RawMessage(`{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`))
}

// offered counts an upstream that has yet to say whether it has tasks, since a
// client will not ask again.
func (m *Manager) offered(c *catalog.Catalog, p *peer.Peer) bool {
	if m.Audit.Ledger == nil || !p.Stateless() && !p.Request.Client.Revision.HasCoreTasks() {
		return false
	}
	return !c.Listable() || p.Stateless() && !c.Started() ||
		slices.ContainsFunc(c.Entries, func(e *catalog.Entry) bool { return e.Tasks.Declared() })
}

// takesTask reports whether the client can be given a task in answer to its call.
func (m *Manager) takesTask(p *peer.Peer) bool {
	return m.demandsTask(p) || m.Audit.Ledger != nil && hasExtension(p)
}

// demandsTask reports whether the client can be given nothing but a task, or an error.
func (m *Manager) demandsTask(p *peer.Peer) bool {
	in := p.Request
	return m.Audit.Ledger != nil && in != nil && in.Client.Revision.HasCoreTasks() && !wire.Absent(in.Params.Get("task"))
}

func hasExtension(p *peer.Peer) bool {
	return p.Stateless() && wire.HasExtension(p.Request.Client.Capabilities, wire.ExtensionTasks)
}
