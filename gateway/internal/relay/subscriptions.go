package relay

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
)

// subscriptions are what the clients watch. Each has a goroutine, which follows
// its resource across reloads.
type subscriptions struct {
	mu       sync.Mutex
	cancels  map[subscription]*context.CancelFunc
	watchers sync.WaitGroup
}

type subscription struct {
	mailbox *endpoint.Mailbox
	uri     string
}

func subscriptionOf(p *peer.Peer) subscription {
	return subscription{p.Request.Mailbox, p.Request.Params.Text("uri")}
}

// Subscribe answers resources/subscribe.
func (r *Relay) Subscribe(ctx context.Context, p *peer.Peer) error {
	s := subscriptionOf(p)
	u, stop, err := r.watch(ctx, p, s)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx)) // It outlives the request.
	r.subscriptions.swap(s, &cancel)
	r.subscriptions.watchers.Go(func() {
		defer r.subscriptions.remove(s, &cancel)
		defer context.AfterFunc(s.mailbox.Context(), cancel)()
		for err := error(nil); err == nil; {
			select {
			case <-ctx.Done():
				stop()
				return
			case <-u.Backend.Retired():
				stop()
			}
			if _, err = r.Registry.Await(ctx, p, func(c *catalog.Catalog) bool { return isReplaced(c, u.Name) }); err == nil {
				u, stop, err = r.watch(ctx, p, s)
			}
		}
	})
	return nil
}

// Unsubscribe answers resources/unsubscribe.
func (r *Relay) Unsubscribe(p *peer.Peer) { r.subscriptions.swap(subscriptionOf(p), nil) }

// Wait returns when the subscriptions have ended, which they do with their sessions.
func (r *Relay) Wait() { r.subscriptions.watchers.Wait() }

// isReplaced reports whether what a reload put in an upstream's place is ready.
// One that is down is waited for, as it may yet come up.
func isReplaced(c *catalog.Catalog, name string) bool {
	if u := c.Upstream(name); u != nil {
		return u.Phase == catalog.Live
	}
	return c.Started()
}

// watch subscribes at the upstream that has the resource now.
func (r *Relay) watch(ctx context.Context, p *peer.Peer, s subscription) (owner *catalog.Upstream, stop func(), err error) {
	err = r.tryOwners(ctx, p, s.uri, func(c *catalog.Catalog, u *catalog.Upstream, _ bool) (err error) {
		if string(u.Capability("resources").Get("subscribe")) != "true" {
			return wire.Errorf(wire.CodeInvalidParams, "the upstream %q does not announce changes of its resources", u.Name)
		}
		owner = u
		_, own := c.AppResource(s.uri)
		stop, err = u.Backend.Subscribe(ctx, p, own, func(params json.RawMessage) {
			// It may be of something below the URI, and the policy may have changed.
			updated, _ := wire.ParseObject(params)
			if authz.Visible(r.Registry.Current().PolicyFor(p), policy.Target{Kind: policy.Resource, Upstream: u.Name, Name: updated.Text("uri")}) {
				s.mailbox.Post(wire.MethodResourceUpdated, withURI(params, own, s.uri))
			}
		})
		return clientError(u, err)
	})
	return owner, stop, err
}

// swap ends a subscription, and puts another, if any, in its place.
func (all *subscriptions) swap(s subscription, cancel *context.CancelFunc) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if old := all.cancels[s]; old != nil {
		(*old)()
		delete(all.cancels, s)
	}
	if all.cancels == nil {
		all.cancels = map[subscription]*context.CancelFunc{}
	}
	if cancel != nil {
		all.cancels[s] = cancel
	}
}

// remove ends a subscription, but leaves one that has taken its place.
func (all *subscriptions) remove(s subscription, cancel *context.CancelFunc) {
	all.mu.Lock()
	defer all.mu.Unlock()
	(*cancel)()
	if all.cancels[s] == cancel {
		delete(all.cancels, s)
	}
}
