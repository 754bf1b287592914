package registry

import (
	"maps"
	"reflect"

	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/filewatch"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/upstreams"
)

// Pins are those of the lock file. The registry's lock guards them.
type Pins struct {
	path     string
	required bool
	file     lock.File
	known    lock.File // each upstream's latest pin, even if the file has lost it
	watch    *filewatch.Files
}

// ReadPins reads the lock at path, which may be empty or name a file that does not exist yet.
// With required, an upstream that has no pin is withheld whole.
func ReadPins(path string, required bool) (*Pins, error) {
	p := &Pins{path: path, required: required, known: lock.File{}, watch: filewatch.New(path)}
	return p, p.read()
}

// read takes in the file, or changes nothing.
func (p *Pins) read() error {
	if p.path == "" {
		return nil
	}
	file, err := lock.Read(p.path)
	if err == nil {
		p.file = file
		maps.Copy(p.known, file)
	}
	return err
}

// apply holds an upstream to its pin. A pin that has gone stays in force: a
// checkout or a slip must not be what lets unapproved tools through.
func (p *Pins) apply(u *catalog.Upstream) {
	pin, pinned := p.file[u.Name]
	if !pinned && !p.required {
		if pin, pinned = p.known[u.Name]; !pinned {
			return
		}
		u.Log.Warn("the upstream is no longer in the lock, but is held to its pin until mcpgate restarts")
	}
	if u.Pin != nil && u.Pinned == pinned && reflect.DeepEqual(*u.Pin, pin) {
		return
	}
	u.Pin, u.Pinned = &pin, pinned
	if u.Phase == catalog.Unseen {
		u.Phase = catalog.Known
	}
	if u.ListedFromPin() {
		u.ReportPin(u.Listing)
	} else {
		u.Review()
	}
}

// describe takes in what a caller's session says of a server that is listed from its pin.
func (r *Registry) describe(b *backend.Backend, listing upstreams.Listing) {
	r.update(b, func(u *catalog.Upstream) {
		if u.ListedFromPin() {
			u.ReportPin(listing)
		}
	})
}

// rereadPins puts a changed lock in force.
func (r *Registry) rereadPins() {
	pins := r.cfg.Pins
	r.mu.Lock()
	err := pins.read()
	r.mu.Unlock()
	if err != nil {
		r.cfg.Log.Error("cannot read the changed lock, so the last one stays in force", "error", err)
		return
	}
	for _, u := range r.Current().Upstreams {
		r.update(u.Backend, pins.apply) // A reload gives a new backend its pin.
	}
	r.cfg.Log.Info("the lock has changed", "file", pins.path)
}
