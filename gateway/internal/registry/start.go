package registry

import (
	"context"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
)

// AwaitName is [Registry.Await] for a request that names a tool or a prompt. When the
// timeout of the upstream that it waits for has passed, it returns the latest catalog.
func (r *Registry) AwaitName(ctx context.Context, p *peer.Peer, name string, ready func(*catalog.Catalog) bool) (*catalog.Catalog, error) {
	c := r.forPeer(r.Current(), p)
	if ready(c) {
		return c, nil
	}
	c = r.awaitUntil(ctx, p, time.Now().Add(c.StartTimeout(name)), ready)
	return c, context.Cause(ctx)
}
