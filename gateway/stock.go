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
	lastErr error    // if there has been no whole list since it fell behind
	reading *reading // nil unless one is under way
}

type reading struct {
	began time.Time
	done  chan struct{}
}

type readFunc func(context.Context) ([]upstreams.Resource, error)

// list returns a station's resources or templates, within the link's patience.
func (l *link) list(ctx context.Context, at *station, kind policy.Kind) ([]upstreams.Resource, error) {
	s, read := &at.resources, readFunc(at.Resources)
	if kind == policy.Template {
		s, read = &at.templates, at.Templates
	}
	if !s.isLate() {
		patience, cancel := context.WithTimeout(ctx, l.patience)
		defer cancel()
		list, err := read(patience)
		if err == nil || ctx.Err() != nil || patience.Err() == nil && !errors.Is(err, upstreams.ErrOutcomeUnknown) {
			return list, err
		}
		l.log.Warn("lists no longer wait for an upstream's "+string(kind)+"s", "upstream", l.cfg.Name, "error", err)
		s.fallBehind()
	}
	r := l.catchUp(s, read, at.restocked)
	select {
	case <-r.done:
	case <-time.After(time.Until(r.began.Add(lateWait))):
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last, s.lastErr
}

func (s *stock) isLate() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.late
}

func (s *stock) fallBehind() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.late {
		s.late, s.last, s.lastErr = true, nil, errLate
	}
}

// catchUp returns the reading in the background, and starts one if there is none.
func (l *link) catchUp(s *stock, read readFunc, restocked func()) *reading {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reading != nil {
		return s.reading
	}
	r := &reading{began: time.Now(), done: make(chan struct{})}
	s.reading = r
	l.spawn(func() {
		ctx, cancel := context.WithTimeout(l.current, lateTimeout)
		defer cancel()
		list, err := read(ctx)
		s.mu.Lock()
		changed := err == nil && !reflect.DeepEqual(list, s.last)
		if s.reading = nil; err == nil {
			s.last, s.lastErr, s.late = list, nil, time.Since(r.began) > l.patience/2
		}
		s.mu.Unlock()
		if close(r.done); changed {
			l.unsettleShelf()
			restocked()
		}
	})
	return r
}
