package gateway

import (
	"slices"

	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

type phase int

const (
	unseen     phase = iota // starting, with no tools known
	remembered              // starting, with the tools that are pinned or were last seen
	live
	down // its tools are not listed, but keep their names
)

func (p phase) starting() bool { return p == unseen || p == remembered }

// A member is an upstream as one catalog knows it.
type member struct {
	name   string
	prefix string
	editor *Editor           // may be nil
	server *upstreams.Server // nil if it could not be started
	phase  phase
	err    error // why it is down

	approval approval
	tools    []*tool
	listing  upstreams.Listing // what is approved, less the tools
}

// start starts an upstream, and returns it as it is until it reports.
func (g *Gateway) start(u Upstream) member {
	m := member{name: u.Name, prefix: u.Name + "__", editor: u.Editor}
	if u.Prefix != nil {
		m.prefix = *u.Prefix
	}
	log := g.log.With("upstream", u.Name)
	m.approval = approval{curation: u.Curation, redact: u.Redactor(), log: log}
	g.pins.apply(&m)
	if u.Err != nil {
		log.Error("upstream not started", "error", u.Err)
		m.phase, m.err = down, u.Err
		return m
	}
	if m.phase == unseen {
		if tools, ok := g.lastSeen.load(u.Config, log); ok {
			m.phase = remembered
			m.hear(upstreams.Listing{Tools: tools})
		}
	}
	m.server = upstreams.Start(u.Config, g.log, func(listing upstreams.Listing, err error) {
		if err != nil {
			log.Error("upstream is down, and its tools are not served", "error", err)
			g.update(u.Name, func(m *member) { m.phase, m.err = down, err })
			return
		}
		tools := listing.Tools
		log.Info("upstream listed its tools", "tools", len(tools))
		g.update(u.Name, func(m *member) {
			m.phase = live
			m.hear(listing)
		})
		g.lastSeen.save(u.Config, tools, log)
	})
	return m
}

// update changes one member, and tells clients if their lists are now stale.
func (g *Gateway) update(name string, change func(*member)) {
	stale := false
	g.replace(func(m *member) {
		if m.name == name {
			before := m.listed()
			change(m)
			stale = !slices.Equal(before, m.listed())
		}
	})
	if stale {
		g.endpoint.Announce(wire.MethodToolsChanged)
	}
}

// replace swaps in a catalog whose members have each been through change.
func (g *Gateway) replace(change func(*member)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	old := g.catalog.Load()
	members := slices.Clone(old.members)
	for i := range members {
		change(&members[i])
	}
	g.catalog.Store(newCatalog(members, old.settings))
	g.publish(g.catalog.Load())
	close(old.replaced)
}

func (m *member) listed() []*tool {
	if m.phase == down {
		return nil
	}
	return m.tools
}
