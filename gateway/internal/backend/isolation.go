package backend

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/credential"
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

// An isolatedInstance is one client's own, or one credential's. The backend's lock guards it.
type isolatedInstance struct {
	*instance
	key       string
	loginID   string
	down      bool // it is then stopped as soon as nobody uses it
	users     int
	lastUsed  time.Time
	idleTimer *time.Timer
	unwatch   func() bool // stops waiting for the end of the client's session
}

// instanceFor returns the instance that serves a client, which is kept until release.
// known is the caller's credential, if that has been looked up already.
func (b *Backend) instanceFor(ctx context.Context, p *peer.Peer, known *credential.Credential) (_ *instance, release func(), err error) {
	if !b.Started() {
		return nil, nil, fmt.Errorf("%w: the upstream could not be started", upstreams.ErrNotSent)
	}
	if b.cfg.Isolation == nil && b.cfg.PerCaller == nil {
		return b.shared, func() {}, nil
	}
	// Without isolation, an instance belongs to no session.
	key, in := "", &endpoint.Request{}
	if b.cfg.Isolation != nil {
		in = cmp.Or(p.Request, in)
		key = cmp.Or(p.SessionID(), fmt.Sprintf("%q %q", cmp.Or(in.Owner.ID, p.Name), in.Client.Name))
	}
	var c *credential.Credential
	if b.cfg.PerCaller != nil {
		if c, err = b.credentials.For(ctx, p, known); err != nil {
			return nil, nil, err
		}
		key += " " + c.ID
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	own, limit := b.isolated[key], b.limits().MaxSessions
	// With isolation nobody is evicted: that would lose the very state that it keeps.
	if own == nil && len(b.isolated) >= limit && b.cfg.Isolation == nil {
		b.evictIdle()
	}
	switch {
	case b.closed:
		return nil, nil, fmt.Errorf("%w: the upstream has been stopped", upstreams.ErrNotSent)
	case own == nil && len(b.isolated) >= limit:
		return nil, nil, fmt.Errorf("%w: all %d of the upstream's isolated sessions are taken (max_sessions)", upstreams.ErrNotSent, limit)
	case own == nil:
		own = b.startIsolated(key, in, c)
	case c != nil:
		own.transport.Use(c)
	}
	own.users++
	return own.instance, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		own.users, own.lastUsed = own.users-1, time.Now()
		if b.isolated[key] == own {
			own.idleTimer.Reset(b.limits().IdleTimeout)
			b.stopIfDown(own)
		}
	}, nil
}

// limits returns those on the instances beside the shared one.
func (b *Backend) limits() Isolation {
	const idle = 30 * time.Minute
	if i := b.cfg.Isolation; i != nil {
		return Isolation{cmp.Or(i.MaxSessions, 16), cmp.Or(i.IdleTimeout, idle)}
	}
	return Isolation{cmp.Or(b.cfg.PerCaller.MaxSessions, 1024), cmp.Or(b.cfg.PerCaller.IdleTimeout, idle)}
}

// startIsolated needs b.mu. The credential may be nil.
func (b *Backend) startIsolated(key string, in *endpoint.Request, c *credential.Credential) *isolatedInstance {
	lifetime, resourcesChanged := context.Background(), func() {}
	var sole *SoleClient
	if session := in.Session; session != nil {
		lifetime = session.Context()
		sole = NewSoleClient()
		sole.Observe(in)
		resourcesChanged = func() { session.Notify(wire.MethodResourcesChanged, nil) }
	}
	own := &isolatedInstance{key: key}
	var transport *credential.Transport
	if c != nil {
		transport, own.loginID = c.Transport(), c.LoginID()
	}
	own.instance = b.startInstance(sole, wire.WithoutExtension(in.Client.Capabilities, wire.ExtensionTasks).JSON(), transport, func(listing upstreams.Listing, err error) {
		if c != nil { // What one credential is shown must not reach the catalog.
			b.noteReport(own, listing, err)
		} else if err == nil && b.current.Err() == nil {
			b.opts.SessionListed(b, listing)
		}
		if err != nil && !credential.IsRefusal(err) {
			b.opts.Log.Error("a session's own server is down", "upstream", b.cfg.Name, "error", err)
		} else if slices.Contains(listing.Announced, wire.MethodResourcesChanged) {
			resourcesChanged()
		}
	}, resourcesChanged)
	stop := func(onlyIfIdle bool) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.isolated[key] == own && (!onlyIfIdle || own.users == 0 && time.Since(own.lastUsed) >= b.limits().IdleTimeout) {
			b.stopIsolated(own)
		}
	}
	own.idleTimer = time.AfterFunc(b.limits().IdleTimeout, func() { stop(true) })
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

// EndsWithSession reports whether a client has a process of its own, which is
// stopped when the client's session ends.
func (b *Backend) EndsWithSession() bool { return b.cfg.Isolation != nil && b.cfg.URL == "" }
