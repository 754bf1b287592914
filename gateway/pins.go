package gateway

import (
	"context"
	"maps"
	"os"
	"reflect"
	"time"

	"github.com/mcpgate/mcpgate/internal/lock"
)

// lockPoll is how often the lock is looked at. Polling works on every file
// system, and across the renames with which editors and git replace a file.
const lockPoll = 250 * time.Millisecond

// pins follows the lock file.
type pins struct {
	path     string
	required bool
	file     lock.File   // guarded by Gateway.mu
	known    lock.File   // each upstream's latest pin, even if file has lost it; guarded likewise
	seen     os.FileInfo // nil if there was no file
	stop     func()
}

func readPins(cfg Config) (*pins, error) {
	p := &pins{path: cfg.LockFile, required: cfg.RequireLock, known: lock.File{}, stop: func() {}}
	p.touched()
	return p, p.read()
}

// read takes in the file, or changes nothing.
func (p *pins) read() error {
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

// touched reports whether the file has changed since it was last asked.
func (p *pins) touched() bool {
	before := p.seen
	p.seen, _ = os.Stat(p.path)
	if before == nil || p.seen == nil {
		return before != p.seen
	}
	return !os.SameFile(before, p.seen) || before.Size() != p.seen.Size() || before.Mode() != p.seen.Mode() || !before.ModTime().Equal(p.seen.ModTime())
}

// apply holds a member to its pin. A pin that has gone stays in force: a
// checkout or a slip must not be what lets unapproved tools through.
func (p *pins) apply(m *member) {
	a := &m.approval
	pin, pinned := p.file[m.name]
	if !pinned && !p.required {
		if pin, pinned = p.known[m.name]; !pinned {
			return
		}
		a.log.Warn("the upstream is no longer in the lock, but is held to its pin until mcpgate restarts")
	}
	if a.pin != nil && a.pinned == pinned && reflect.DeepEqual(*a.pin, pin) {
		return
	}
	a.pin, a.pinned = &pin, pinned
	if m.phase == unseen {
		m.phase = remembered
	}
	m.review()
}

// followPins applies each change of the lock until g.pins.stop is called.
func (g *Gateway) followPins() {
	if g.pins.path == "" {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	g.pins.stop = func() { cancel(); <-done }
	go func() {
		defer close(done)
		for tick := time.Tick(lockPoll); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				if g.pins.touched() {
					g.repin()
				}
			}
		}
	}()
}

func (g *Gateway) repin() {
	g.mu.Lock()
	err := g.pins.read()
	g.mu.Unlock()
	if err != nil {
		g.log.Error("cannot read the changed lock, so the last one stays in force", "error", err)
		return
	}
	for _, m := range g.catalog.Load().members {
		g.update(m.name, g.pins.apply)
	}
	g.log.Info("the lock has changed", "file", g.pins.path)
}
