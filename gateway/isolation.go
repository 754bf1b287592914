package gateway

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// Isolation gives each MCP session a process or connection of its own, from its
// first request to the upstream. Callers without a session get one for each
// pair of proved name and client name.
type Isolation struct {
	// MaxSessions is how many there may be at once. Zero means 16.
	MaxSessions int
	// IdleTimeout is how long an unused one is kept. Zero means 30 minutes.
	IdleTimeout time.Duration
}

// A private server is one client's own. The link's lock guards it.
type private struct {
	key     string
	server  *station
	users   int
	used    time.Time
	idle    *time.Timer
	unwatch func() bool
}

// serverFor returns the server for the client that ctx belongs to, which is
// kept until release.
func (l *link) serverFor(ctx context.Context, caller string) (server *station, release func(), err error) {
	if l.isolation == nil {
		return l.shared, func() {}, nil
	}
	in := cmp.Or(endpoint.RequestOf(ctx), &endpoint.Request{})
	key := fmt.Sprintf("%q %q", cmp.Or(in.Owner.ID, caller), in.Client.Name)
	if in.Session != nil {
		key = in.Session.ID()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.privates[key]
	// At the cap nobody is evicted: that would lose the very state that isolation keeps.
	switch most := cmp.Or(l.isolation.MaxSessions, 16); {
	case l.closed:
		return nil, nil, fmt.Errorf("%w: the upstream has been stopped", upstreams.ErrNotSent)
	case p == nil && len(l.privates) >= most:
		return nil, nil, fmt.Errorf("%w: all %d of the upstream's isolated sessions are taken (max_sessions)", upstreams.ErrNotSent, most)
	case p == nil:
		p = l.startPrivate(key, in)
	}
	p.users++
	return p.server, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if p.users, p.used = p.users-1, time.Now(); l.privates[key] == p {
			p.idle.Reset(l.idleTimeout())
		}
	}, nil
}

func (l *link) idleTimeout() time.Duration { return cmp.Or(l.isolation.IdleTimeout, 30*time.Minute) }

func (l *link) startPrivate(key string, in *endpoint.Request) *private {
	life, session := context.Background(), in.Session
	var sole *upstreams.Caller
	restocked := func() {}
	if session != nil {
		life = session.Context()
		sole = &upstreams.Caller{Capabilities: in.Client.Capabilities.JSON(), Notify: session.Notify, Ask: asking(session.Ask)}
		restocked = func() { session.Notify(wire.MethodResourcesChanged, nil) }
	}
	p := &private{key: key}
	p.server = l.startServer(sole, func(listing upstreams.Listing, err error) {
		if err != nil {
			l.log.Error("a session's own server is down", "upstream", l.cfg.Name, "error", err)
		} else if slices.Contains(listing.Announced, wire.MethodResourcesChanged) {
			restocked()
		}
	}, restocked)
	end := func(onlyIfIdle bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.privates[key] == p && (!onlyIfIdle || p.users == 0 && time.Since(p.used) >= l.idleTimeout()) {
			l.dismiss(p)
		}
	}
	p.idle = time.AfterFunc(l.idleTimeout(), func() { end(true) })
	p.unwatch = context.AfterFunc(life, func() { end(false) })
	l.privates[key] = p
	return p
}

// dismiss needs l.mu.
func (l *link) dismiss(p *private) {
	delete(l.privates, p.key)
	p.idle.Stop()
	p.unwatch()
	l.workers.Go(p.server.Close)
}

func (l *link) allPrivates() []*private {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.privates))
}

// rootsChanged tells a session's own servers. A shared one must not hear of it,
// or it would take one client's roots for everyone's.
func (g *Gateway) rootsChanged(session *endpoint.Session) {
	for _, m := range g.catalog.Load().members {
		if m.link == nil || session == nil {
			continue
		}
		for _, p := range m.link.allPrivates() {
			if p.key == session.ID() {
				p.server.RootsChanged()
			}
		}
	}
}
