package registry

import (
	"context"
	"sync"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/wire"
)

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
