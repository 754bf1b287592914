package registry

import (
	"log/slog"
	"sync"

	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A runtimeRecorder records what an upstream lists beyond its first listing, so
// that `mcpgate approve`, which sees only a fresh start, can offer that too.
type runtimeRecorder struct {
	record lock.RuntimeRecord
	redact redact.Redactor
	log    *slog.Logger

	mu      sync.Mutex
	atStart *lock.Pin // the names in the shared instance's first listing
}

// observe takes a listing of the shared instance, or else of an isolated one.
func (r *runtimeRecorder) observe(listing upstreams.Listing, shared bool) {
	if r.record.Path == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var err error
	if r.atStart != nil {
		err = r.record.Add(lock.NewPin(listing.Tools, listing.Prompts, "", r.redact).Without(*r.atStart))
	} else if shared {
		r.atStart = new(lock.NewPin(namesOnly(listing.Tools), namesOnly(listing.Prompts), "", r.redact))
		err = r.record.Drop(*r.atStart)
	}
	if err != nil {
		r.log.Warn("cannot record the tools that appear at run time, so they cannot be approved", "error", err)
	}
}

// sessionListed returns the function that takes in the listings of an upstream's isolated instances.
func (r *Registry) sessionListed(name string, runtime *runtimeRecorder) func(*backend.Backend, upstreams.Listing) {
	return func(b *backend.Backend, listing upstreams.Listing) {
		runtime.observe(listing, false)
		if u := r.Current().Upstream(name); u == nil || !u.HasNewSessionTools(listing) {
			return // Most sessions list what the last one did, and need no new catalog.
		}
		r.update(b, func(u *catalog.Upstream) { u.ReportSession(listing) })
	}
}

func namesOnly[T lock.Listed](items []T) []lock.Item {
	names := make([]lock.Item, len(items))
	for i, item := range items {
		names[i].Name = lock.Item(item).Name
	}
	return names
}
