package backend

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// Isolation has the fields of gateway.Isolation, which documents them.
type Isolation struct {
	MaxSessions int
	IdleTimeout time.Duration
}

// An isolatedInstance is one client's own. The backend's lock guards it.
type isolatedInstance struct {
	*instance
	key       string
	users     int
	lastUsed  time.Time
	idleTimer *time.Timer
	unwatch   func() bool // stops waiting for the end of the client's session
}

// instanceFor returns the instance that serves a client, which is kept until release.
func (b *Backend) instanceFor(p *peer.Peer) (_ *instance, release func(), _ error) {
	if !b.Started() {
		return nil, nil, fmt.Errorf("%w: the upstream could not be started", upstreams.ErrNotSent)
	}
	if b.cfg.Isolation == nil {
		return b.shared, func() {}, nil
	}
	in := cmp.Or(p.Request, &endpoint.Request{})
	key := cmp.Or(p.SessionID(), fmt.Sprintf("%q %q", cmp.Or(in.Owner.ID, p.Name), in.Client.Name))
	b.mu.Lock()
	defer b.mu.Unlock()
	own := b.isolated[key]
	// At the limit nobody is evicted: that would lose the very state that isolation keeps.
	switch limit := cmp.Or(b.cfg.Isolation.MaxSessions, 16); {
	case b.closed:
		return nil, nil, fmt.Errorf("%w: the upstream has been stopped", upstreams.ErrNotSent)
	case own == nil && len(b.isolated) >= limit:
		return nil, nil, fmt.Errorf("%w: all %d of the upstream's isolated sessions are taken (max_sessions)", upstreams.ErrNotSent, limit)
	case own == nil:
		own = b.startIsolated(key, in)
	}
	own.users++
	return own.instance, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		own.users, own.lastUsed = own.users-1, time.Now()
		if b.isolated[key] == own {
			own.idleTimer.Reset(b.idleTimeout())
		}
	}, nil
}

func (b *Backend) idleTimeout() time.Duration {
	return cmp.Or(b.cfg.Isolation.IdleTimeout, 30*time.Minute)
}

// startIsolated needs b.mu.
func (b *Backend) startIsolated(key string, in *endpoint.Request) *isolatedInstance {
	lifetime, resourcesChanged := context.Background(), func() {}
	var sole *SoleClient
	if session := in.Session; session != nil {
		lifetime = session.Context()
		sole = NewSoleClient()
		sole.Observe(in)
		resourcesChanged = func() { session.Notify(wire.MethodResourcesChanged, nil) }
	}
	own := &isolatedInstance{key: key}
	own.instance = b.startInstance(sole, wire.WithoutExtension(in.Client.Capabilities, wire.ExtensionTasks).JSON(), func(listing upstreams.Listing, err error) {
		if err == nil && b.opts.SessionListed != nil && b.current.Err() == nil {
			b.opts.SessionListed(b, listing)
		}
		if err != nil {
			b.opts.Log.Error("a session's own server is down", "upstream", b.cfg.Name, "error", err)
		} else if slices.Contains(listing.Announced, wire.MethodResourcesChanged) {
			resourcesChanged()
		}
	}, resourcesChanged)
	stop := func(onlyIfIdle bool) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.isolated[key] == own && (!onlyIfIdle || own.users == 0 && time.Since(own.lastUsed) >= b.idleTimeout()) {
			b.stopIsolated(own)
		}
	}
	own.idleTimer = time.AfterFunc(b.idleTimeout(), func() { stop(true) })
	own.unwatch = context.AfterFunc(lifetime, func() { stop(false) })
	b.isolated[key] = own
	return own
}

// stopIsolated needs b.mu.
func (b *Backend) stopIsolated(own *isolatedInstance) {
	delete(b.isolated, own.key)
	own.idleTimer.Stop()
	own.unwatch()
	b.workers.Go(own.Close)
}
