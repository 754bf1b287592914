package gateway

import (
	"reflect"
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
	name            string
	prefix          string
	editor          *Editor // may be nil
	rejectBadOutput bool
	link            *link // nil if it could not be started
	phase           phase
	err             error // why it is down

	approval approval
	tools    []*tool
	listing  upstreams.Listing // what is approved, less the tools
}

// configure takes in all of an upstream that can change while it runs.
func (m *member) configure(u Upstream) {
	m.name, m.prefix, m.editor, m.rejectBadOutput = u.Name, u.Name+"__", u.Editor, u.RejectBadOutput
	if u.Prefix != nil {
		m.prefix = *u.Prefix
	}
	m.approval.curation = u.Curation
}

// start starts an upstream, and returns it as it is until it reports.
func (g *Gateway) start(u Upstream) member {
	log := g.log.With("upstream", u.Name)
	m := member{approval: approval{redact: u.Redactor(), log: log}}
	m.configure(u)
	g.pins.apply(&m)
	if u.Err != nil {
		log.Error("upstream not started", "error", u.Err)
		m.phase, m.err = down, u.Err
		return m
	}
	if m.phase == unseen {
		if listing, ok := g.lastSeen.load(u.Config, log); ok {
			m.phase = remembered
			m.hear(listing)
		}
	}
	l := g.newLink(u)
	report := func(listing upstreams.Listing, err error) {
		if l.current.Err() != nil {
			return
		}
		l.unsettleShelf()
		if err != nil {
			log.Error("upstream is down, and its tools are not served; mcpgate keeps trying", "error", err)
		} else {
			log.Info("upstream listed its tools", "tools", len(listing.Tools))
		}
		g.update(u.Name, func(m *member) {
			switch {
			case m.link != l: // A reload came between.
			case err != nil:
				m.phase, m.err = down, err
			default:
				m.phase, m.err = live, nil
				m.hear(listing)
			}
		}, listing.Announced...)
		if err == nil {
			g.lastSeen.save(u.Config, listing, log)
		}
	}
	l.shared = l.startServer(nil, report, func() { g.endpoint.Announce(wire.MethodResourcesChanged) })
	m.link = l
	return m
}

// update changes one member, and tells clients which of their lists are now
// stale, or are said to be.
func (g *Gateway) update(name string, change func(*member), announced ...string) {
	var before, after member
	g.replace(func(m *member) {
		if m.name == name {
			before = *m
			change(m)
			after = *m
		}
	})
	was, is := before.shown(), after.shown()
	for _, list := range []struct {
		method string
		stale  bool
	}{
		{wire.MethodToolsChanged, !slices.Equal(was.tools, is.tools)},
		{wire.MethodPromptsChanged, len(was.listing.Prompts)+len(is.listing.Prompts) > 0 && !reflect.DeepEqual(was.listing.Prompts, is.listing.Prompts)},
		{wire.MethodResourcesChanged, was.offers("resources") != is.offers("resources")},
	} {
		if list.stale || slices.Contains(announced, list.method) {
			g.endpoint.Announce(list.method)
		}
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
	g.install(newCatalog(members, old.settings))
}

// install needs g.mu.
func (g *Gateway) install(c *catalog) {
	old := g.catalog.Swap(c)
	if g.publish(c); old != nil {
		g.warnOfUnmatchedRules(old, c)
		close(old.replaced)
	}
}

// shown returns a member with as much as callers see of it.
func (m member) shown() member {
	if m.phase == down {
		return member{}
	}
	return m
}
