package gateway

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	// lateWait is all that a list waits for a reading in the background, from its start.
	lateWait = 100 * time.Millisecond
	// lateTimeout bounds such a reading.
	lateTimeout = time.Minute
)

var errLate = errors.New("its list is slow or endless, and is being read in the background")

// A station is a running server, with what is known of its resources.
type station struct {
	*upstreams.Server
	resources, templates stock
	// restocked is called when a list that nobody waited for has changed.
	restocked func()
}

// A stock is a list that is read afresh for each request, for as long as the
// server keeps up. One that does not delays callers once. They then get its last
// whole list, until a reading in the background has been quick enough.
type stock struct {
	mu      sync.Mutex
	late    bool
	last    []upstreams.Resource
	known   bool     // last has been read
	reading *reading // the latest in the background, or nil
}

type reading struct {
	began, ended time.Time
	done         chan struct{}
}

type readFunc func(context.Context) ([]upstreams.Resource, error)

// list returns a station's resources or templates, within the link's patience.
func (l *link) list(ctx context.Context, at *station, kind policy.Kind) ([]upstreams.Resource, error) {
	s, method, session := &at.resources, at.Resources, sessionOf(ctx)
	if kind == policy.Template {
		s, method = &at.templates, at.Templates
	}
	read := func(ctx context.Context) ([]upstreams.Resource, error) { return method(ctx, session) }
	if !s.isLate() {
		patience, cancel := context.WithTimeout(ctx, l.patience)
		defer cancel()
		list, err := read(patience)
		if err == nil {
			s.keep(list, false)
		}
		if err == nil || ctx.Err() != nil || patience.Err() == nil && !errors.Is(err, upstreams.ErrOutcomeUnknown) {
			return list, err
		}
		l.log.Warn("lists no longer wait for an upstream's "+string(kind)+"s", "upstream", l.cfg.Name, "error", err)
	}
	r := l.catchUp(s, read, at.restocked)
	select {
	case <-r.done:
	case <-time.After(time.Until(r.began.Add(lateWait))):
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.known {
		return nil, errLate
	}
	return s.last, nil
}

func (s *stock) isLate() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.late
}

// keep takes in a whole list, and reports whether that differs from the last.
func (s *stock) keep(list []upstreams.Resource, late bool) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed = s.late && !reflect.DeepEqual(list, s.last)
	s.last, s.known, s.late = list, true, late
	return changed
}

// catchUp returns the reading in the background, and starts one unless the last
// has only just ended. Clients list again when they are told of a change, and a
// list that is never the same would keep that going.
func (l *link) catchUp(s *stock, read readFunc, restocked func()) *reading {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.reading; r != nil && (r.ended.IsZero() || s.late && time.Since(r.ended) < l.patience) {
		s.late = true
		return r
	}
	r := &reading{began: time.Now(), done: make(chan struct{})}
	s.reading, s.late = r, true
	l.spawn(func() {
		ctx, cancel := context.WithTimeout(l.current, lateTimeout)
		defer cancel()
		list, err := read(ctx)
		changed := err == nil && s.keep(list, time.Since(r.began) > l.patience/2)
		s.mu.Lock()
		r.ended = time.Now()
		s.mu.Unlock()
		if close(r.done); changed {
			l.unsettleShelf()
			restocked()
		}
	})
	return r
}
