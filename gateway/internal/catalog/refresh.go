package catalog

import "context"

// RefreshOwner has the upstream that owns a tool listed again if its list is stale,
// which leads to a new catalog if that has changed. For an unknown name, it does
// so for each upstream that could own it.
func (c *Catalog) RefreshOwner(ctx context.Context, name string) {
	if e := c.byName[name]; e != nil {
		e.Upstream.Backend.Refresh(ctx)
		return
	}
	for i := range c.Upstreams {
		if u := &c.Upstreams[i]; u.couldOwn(name) {
			u.Backend.Refresh(ctx)
		}
	}
}
