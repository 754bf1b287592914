package registry

import (
	"errors"
	"log/slog"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// handover is the time for a call that was admitted under the old catalog to
// reach a backend that is being retired, and so be waited for.
const handover = 250 * time.Millisecond

// Reload puts another configuration in force. An upstream that is reached in the
// same way keeps running, and one that is not finishes its calls first. prepare
// runs before anything changes, and its error stops the reload.
func (r *Registry) Reload(all []Upstream, settings catalog.Settings, requirePins bool, prepare func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lifetime.Err() != nil {
		return errors.New("the gateway is closed")
	}
	if err := prepare(); err != nil {
		return err
	}
	old := r.Current()
	if settings.Models.Equal(old.Models) {
		settings.Models = old.Models // Then no client needs to be held to an older table.
	}
	r.cfg.Pins.required = requirePins
	_ = r.cfg.Pins.read() // A new upstream's pin may be newer than the last poll, which logs any fault.
	next := make([]catalog.Upstream, len(all))
	kept := map[*backend.Backend]bool{}
	for i, u := range all {
		next[i] = r.reconfigure(old.Upstream(u.Name), u)
		kept[next[i].Backend] = true
	}
	r.install(catalog.New(next, settings))
	for _, u := range old.Upstreams {
		if !kept[u.Backend] {
			u.Backend.Retire()
			r.retiring.Go(func() { r.drainAndClose(u.Backend, u.Log) })
		}
	}
	// A new policy or table can change any caller's lists.
	for _, change := range wire.ListChanges() {
		r.cfg.Announce(change.Method)
	}
	return nil
}

// reconfigure returns the upstream for a configuration. old is nil if it is new.
func (r *Registry) reconfigure(old *catalog.Upstream, cfg Upstream) catalog.Upstream {
	if old == nil || cfg.Err != nil || !old.Backend.Serves(cfg.Backend) {
		u := r.start(cfg)
		if old != nil && old.Phase == catalog.Live && u.Phase == catalog.Unseen {
			u.Phase = catalog.Known // Its tools stay listed while it starts.
			u.Report(*old.Reported)
		}
		return u
	}
	u := *old
	u.UpstreamConfig = cfg.UpstreamConfig
	if !u.Pinned && !r.cfg.Pins.required {
		u.Pin = nil
	}
	r.cfg.Pins.apply(&u)
	u.Review()
	return u
}

func (r *Registry) drainAndClose(b *backend.Backend, log *slog.Logger) {
	select {
	case <-time.After(handover):
	case <-r.lifetime.Done():
	}
	log.Debug("stopping a replaced upstream once its calls are answered")
	b.Drain(r.lifetime)
	b.Close()
}
