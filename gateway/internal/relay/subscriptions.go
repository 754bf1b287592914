package relay

import (
	"context"
	"encoding/json"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
)

// A subscription is a resource that a client watches. Each has a goroutine, which
// follows the resource across reloads.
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
	if old, ok := r.subscriptions.Swap(s, &cancel); ok {
		(*old.(*context.CancelFunc))()
	}
	r.watchers.Go(func() {
		defer r.subscriptions.CompareAndDelete(s, &cancel) // Another may have taken its place.
		defer cancel()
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
func (r *Relay) Unsubscribe(p *peer.Peer) {
	if cancel, ok := r.subscriptions.LoadAndDelete(subscriptionOf(p)); ok {
		(*cancel.(*context.CancelFunc))()
	}
}

// Wait returns when the subscriptions have ended, which they do with their sessions.
func (r *Relay) Wait() { r.watchers.Wait() }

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
