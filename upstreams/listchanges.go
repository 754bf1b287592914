package upstreams

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// relistPause keeps a server that announces a change on every list from
// spinning both sides.
const relistPause = 100 * time.Millisecond

// changes are the lists that are due to be read again. One reading covers any
// number of notifications.
type changes struct {
	signal chan struct{}

	mu  sync.Mutex
	due map[string]bool // by notification; true if the server really sent it
}

func (c *changes) note(method string, announced bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.due == nil {
		c.due = map[string]bool{}
	}
	c.due[method] = c.due[method] || announced
	select {
	case c.signal <- struct{}{}:
	default:
	}
}

func (c *changes) take() map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	due := c.due
	c.due = nil
	return due
}

// followListChanges reports each change of the lists until the connection ends,
// and returns why it ended.
func (s *Server) followListChanges(ctx context.Context, c *conn, listing Listing) error {
	var pause <-chan time.Time
	var repeats int // readings in a row that a change followed at once
	for changed := c.changes.signal; ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.transport.alive().Done():
			return context.Cause(c.transport.alive())
		case <-pause:
			changed, repeats = c.changes.signal, repeats+1
			if len(changed) == 0 {
				repeats = 0
			}
		case <-changed:
			due := c.changes.take()
			listing.Announced = nil
			for _, method := range slices.Sorted(maps.Keys(due)) {
				// Endless announcements are not passed on, though real changes still show.
				if due[method] && (repeats < 3 || method == wire.MethodResourcesChanged) {
					listing.Announced = append(listing.Announced, method)
				}
			}
			// A list that has only gone stale is mostly the same, and someone is waiting for it.
			before, onlyStale := listing, c.freshness.isAwaited() && listing.Announced == nil
			err := c.read(ctx, &listing, slices.Collect(maps.Keys(due))...)
			if err == nil && (!onlyStale || !reflect.DeepEqual(before, listing)) {
				s.publish(c, listing, nil)
			} else if err != nil && ctx.Err() == nil && !c.isLost() {
				s.log.Warn("cannot read the changed tool list; keeping the old one", "error", s.redactor.Error(err))
			}
			c.freshness.release()
			if !onlyStale {
				changed, pause = nil, time.After(relistPause<<min(repeats, 4))
			}
		}
	}
}
