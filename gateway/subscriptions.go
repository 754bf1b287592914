package gateway

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
)

// subscriptions are what the clients watch. Each has a goroutine, which follows
// its resource across reloads.
type subscriptions struct {
	mu       sync.Mutex
	ends     map[subscription]*context.CancelFunc
	watchers sync.WaitGroup
}

type subscription struct {
	mailbox *endpoint.Mailbox
	uri     string
}

func (g *Gateway) subscribe(ctx context.Context, caller Caller, request endpoint.Request) error {
	s := subscription{request.Mailbox, request.Params.Text("uri")}
	l, stop, err := g.watch(ctx, caller, s)
	if err != nil {
		return err
	}
	// It outlives the request, but is still that client's.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	g.subscriptions.swap(s, &end)
	g.subscriptions.watchers.Go(func() {
		defer g.subscriptions.forget(s, &end)
		defer context.AfterFunc(s.mailbox.Context(), end)()
		for err := error(nil); err == nil; {
			select {
			case <-life.Done():
				stop()
				return
			case <-l.current.Done():
				stop()
			}
			if _, err = g.await(life, func(c *catalog) bool { return c.hasSuccessor(l) }); err == nil {
				l, stop, err = g.watch(life, caller, s)
			}
		}
	})
	return nil
}

// hasSuccessor reports whether what a reload put in the place of l is ready. An
// upstream that is down is waited for, as it may yet join.
func (c *catalog) hasSuccessor(l *link) bool {
	if m := c.member(l.cfg.Name); m != nil {
		return m.phase == live
	}
	return !c.has(phase.starting)
}

// watch subscribes at the upstream that has the resource now.
func (g *Gateway) watch(ctx context.Context, caller Caller, s subscription) (l *link, stop func(), err error) {
	err = g.tryKeepers(ctx, caller, s.uri, func(m *member, _ bool) error {
		if string(m.capability("resources").Get("subscribe")) != "true" {
			return wire.Errorf(wire.CodeInvalidParams, "the upstream %q does not announce changes of its resources", m.name)
		}
		server, release, err := m.link.serverFor(ctx, caller.Name)
		if err != nil {
			return relayed(m, err)
		}
		upstream := m.name
		unsubscribe, err := server.Subscribe(ctx, s.uri, func(params json.RawMessage) {
			// It may be of something below the URI, and the policy may have changed.
			updated, _ := wire.ParseObject(params)
			if shows(g.catalog.Load().viewOf(caller), policy.Target{Kind: policy.Resource, Upstream: upstream, Name: updated.Text("uri")}) {
				s.mailbox.Post(wire.MethodResourceUpdated, params)
			}
		})
		if err != nil {
			release()
			return relayed(m, err)
		}
		l, stop = m.link, func() { unsubscribe(); release() }
		return nil
	})
	return l, stop, err
}

// swap ends a subscription, and puts another, if any, in its place.
func (all *subscriptions) swap(s subscription, end *context.CancelFunc) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if old := all.ends[s]; old != nil {
		(*old)()
	}
	if all.ends == nil {
		all.ends = map[subscription]*context.CancelFunc{}
	}
	if all.ends[s] = end; end == nil {
		delete(all.ends, s)
	}
}

func (all *subscriptions) forget(s subscription, end *context.CancelFunc) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if (*end)(); all.ends[s] == end {
		delete(all.ends, s)
	}
}
