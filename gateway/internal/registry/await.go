package registry

import (
	"context"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/models"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// handshakeWait is how long after the start a handshake waits for the
// instructions of upstreams that were never seen.
const handshakeWait = time.Second

// Current returns the latest catalog, whole.
func (r *Registry) Current() *catalog.Catalog { return r.current.Load().Catalog }

// Await returns the first catalog that is ready, as it is to the peer. If ctx
// ends before there is one, it returns the latest and an error.
func (r *Registry) Await(ctx context.Context, p *peer.Peer, ready func(*catalog.Catalog) bool) (*catalog.Catalog, error) {
	for {
		latest := r.current.Load()
		c := r.forPeer(latest.Catalog, p)
		if ready(c) {
			return c, nil
		}
		select {
		case <-latest.replaced:
		case <-ctx.Done():
			return c, context.Cause(ctx)
		}
	}
}

// AwaitName is [Registry.Await] for a request that names a tool or a prompt. When the
// timeout of the upstream that it waits for has passed, it returns the latest catalog.
func (r *Registry) AwaitName(ctx context.Context, p *peer.Peer, name string, ready func(*catalog.Catalog) bool) (*catalog.Catalog, error) {
	return r.awaitName(ctx, r.Current(), p, name, ready)
}

// AwaitTool is [Registry.AwaitName] for a call. It loads the catalog once, unless the
// tool's upstream is still starting, or had a stale list that turns out to have changed.
func (r *Registry) AwaitTool(ctx context.Context, p *peer.Peer, name string, ready func(*catalog.Catalog) bool) (*catalog.Catalog, error) {
	latest := r.current.Load()
	latest.RefreshOwner(ctx, name)
	select {
	case <-latest.replaced:
		return r.AwaitName(ctx, p, name, ready)
	default:
		return r.awaitName(ctx, latest.Catalog, p, name, ready)
	}
}

func (r *Registry) awaitName(ctx context.Context, c *catalog.Catalog, p *peer.Peer, name string, ready func(*catalog.Catalog) bool) (*catalog.Catalog, error) {
	if c = r.forPeer(c, p); ready(c) {
		return c, nil
	}
	c = r.awaitUntil(ctx, p, time.Now().Add(c.StartTimeout(name)), ready)
	return c, context.Cause(ctx)
}

// AwaitList is [Registry.Await] for a list, which waits no longer than [Config.ListWait].
func (r *Registry) AwaitList(ctx context.Context, p *peer.Peer, ready func(*catalog.Catalog) bool) *catalog.Catalog {
	r.refresh(ctx, p)
	return r.awaitUntil(ctx, p, r.listDeadline(), ready)
}

// refresh has the peer's stateless upstreams listed again, where their ttlMs has run out.
func (r *Registry) refresh(ctx context.Context, p *peer.Peer) {
	var refreshing sync.WaitGroup
	for _, u := range r.forPeer(r.Current(), p).Upstreams {
		if wire.Revision(u.Listing.Revision) == wire.Stateless {
			refreshing.Go(func() { u.Backend.Refresh(ctx) })
		}
	}
	refreshing.Wait()
}

// AwaitHandshake returns the catalog whose instructions go into a handshake.
func (r *Registry) AwaitHandshake(ctx context.Context, p *peer.Peer) *catalog.Catalog {
	return r.awaitUntil(ctx, p, r.started.Add(min(handshakeWait, r.cfg.ListWait)), (*catalog.Catalog).Listable)
}

func (r *Registry) awaitUntil(ctx context.Context, p *peer.Peer, deadline time.Time, ready func(*catalog.Catalog) bool) *catalog.Catalog {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	c, _ := r.Await(ctx, p, ready)
	return c
}

// Starting reports whether an upstream is starting, and has not yet had [Config.ListWait] to do so.
func (r *Registry) Starting() bool {
	return !r.Current().Started() && time.Since(r.started) < r.cfg.ListWait
}

// forPeer narrows a catalog to the upstream in the client's URL, if that names one,
// and gives it the client's model table.
func (r *Registry) forPeer(c *catalog.Catalog, p *peer.Peer) *catalog.Catalog {
	in := p.Request
	if in == nil {
		return c
	}
	if in.Client.Scope != "" {
		c = c.Only(in.Client.Scope)
	}
	// Null can mean "keep" under one profile and "clear" under another, so a client
	// stays with the table that it began under. One without a session may hold a
	// list of any age, and so stays with the first.
	began := r.firstModels
	if in.Session != nil {
		began = in.Session.Pin(c.Models).(*models.Table)
	}
	return c.WithFormsOf(began)
}
