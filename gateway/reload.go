package gateway

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// handover is the time for a call that was admitted under the old catalog to
// reach an upstream that is being retired, and so be waited for.
const handover = 250 * time.Millisecond

// Reload puts another configuration in force, or returns an error and changes
// nothing. An upstream that is reached in the same way keeps running, and one
// that is not finishes its calls first. No client's profile changes.
//
// It does not change what [New] opened or bound: the state folder, the ledger's
// place and size, the lock's path, the allowed origins, the waits and the log.
func (g *Gateway) Reload(cfg Config) error {
	s, err := newSettings(cfg)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.life.Err() != nil {
		return errors.New("the gateway is closed")
	}
	if err := g.gate.Configure(cfg.Auth.forGate()); err != nil {
		return err
	}
	old := g.catalog.Load()
	if reflect.DeepEqual(s.models.Rows(), old.models.Rows()) && s.models.model == old.models.model && s.models.assertFormats == old.models.assertFormats {
		s.models = old.models // Then no client needs to be held to an older one.
	}
	g.pins.required = cfg.RequireLock
	// A new upstream's pin may be newer than the last look. followPins logs a fault.
	_ = g.pins.read()
	members := make([]member, len(cfg.Upstreams))
	kept := map[*link]bool{}
	for i, u := range cfg.Upstreams {
		members[i] = g.succeed(old.member(u.Name), u)
		kept[members[i].link] = true
	}
	g.install(newCatalog(members, s))
	for _, m := range old.members {
		if m.link != nil && !kept[m.link] {
			m.link.retire()
			g.retiring.Go(func() { g.phaseOut(m.link) })
		}
	}
	// A new policy or table can change any caller's lists.
	for _, change := range wire.ListChanges() {
		g.endpoint.Announce(change.Method)
	}
	return nil
}

// succeed returns the member for an upstream that may have had one before.
func (g *Gateway) succeed(old *member, u Upstream) member {
	if old == nil || old.link == nil || u.Err != nil || !old.link.serves(u) {
		m := g.start(u)
		if old != nil && old.phase == live && m.phase == unseen {
			m.phase = remembered // Its tools stay listed while it starts.
			m.hear(*old.approval.said)
		}
		return m
	}
	m := *old
	m.configure(u)
	if !m.approval.pinned && !g.pins.required {
		m.approval.pin = nil
	}
	g.pins.apply(&m)
	m.review()
	return m
}

// serves reports whether u would start the same link.
func (l *link) serves(u Upstream) bool {
	was, is := l.cfg, u.Config
	was.RoundTripper, is.RoundTripper = nil, nil
	return reflect.DeepEqual(was, is) && reflect.DeepEqual(l.isolation, u.Isolation) && sameTripper(l.cfg.RoundTripper, u.RoundTripper)
}

// sameTripper asks an Equal method, since one that is in use has state of its own.
func sameTripper(was, is http.RoundTripper) bool {
	if comparer, ok := was.(interface{ Equal(http.RoundTripper) bool }); ok {
		return comparer.Equal(is)
	}
	return was == nil && is == nil || reflect.ValueOf(was).Comparable() && was == is
}

func (g *Gateway) phaseOut(l *link) {
	wait, cancel := context.WithTimeout(g.life, handover)
	defer cancel()
	<-wait.Done()
	l.drain(g.life)
	l.close()
}
