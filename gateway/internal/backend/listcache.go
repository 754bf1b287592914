package backend

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/credential"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	// backgroundWait is all that a list waits for a read in the background, from its start.
	backgroundWait = 100 * time.Millisecond
	// backgroundTimeout bounds such a read.
	backgroundTimeout = time.Minute
)

// ErrSlowList is the error for a list that has never been read whole.
var ErrSlowList = errors.New("its list is slow or endless, and is being read in the background")

// A listCache is a list that is read afresh for each request, for as long as the
// server keeps up. One that does not delays callers once. They then get its last
// whole list, until a read in the background has been quick enough.
type listCache struct {
	mu         sync.Mutex
	slow       bool
	last       []upstreams.Resource
	known      bool            // last has been read
	background *backgroundRead // the latest, or nil
}

type backgroundRead struct {
	began, ended time.Time
	done         chan struct{}
}

type readFunc func(context.Context) ([]upstreams.Resource, error)

// List returns the resources or the templates of the instance that serves a client.
func (b *Backend) List(ctx context.Context, p *peer.Peer, kind policy.Kind) ([]upstreams.Resource, error) {
	defer b.invalidateIndex()
	server, release, err := b.instanceFor(ctx, p, nil)
	if credential.IsRefusal(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer release()
	defer invalidate(&server.index)
	if !isClosed(server.started) && b.credentials == nil {
		// A session's own server is starting, and will begin with what the shared one has.
		server = b.shared
	}
	return b.list(ctx, p, server, kind)
}

func (b *Backend) list(ctx context.Context, p *peer.Peer, server *instance, kind policy.Kind) ([]upstreams.Resource, error) {
	cache, method, session := &server.resources, server.Resources, p.SessionID()
	if kind == policy.Template {
		cache, method = &server.templates, server.Templates
	}
	read := func(ctx context.Context) ([]upstreams.Resource, error) {
		list, err := method(ctx, session)
		return list, server.redactAnswer(err)
	}
	if !cache.isSlow() {
		limited, cancel := context.WithTimeout(ctx, b.opts.ListTimeout)
		defer cancel()
		list, err := read(limited)
		if err == nil {
			cache.store(list, false)
		}
		if err == nil || ctx.Err() != nil || limited.Err() == nil && !errors.Is(err, upstreams.ErrOutcomeUnknown) {
			return list, err
		}
		b.opts.Log.Warn("lists no longer wait for an upstream's "+string(kind)+"s", "upstream", b.cfg.Name, "error", err)
	}
	r := b.readInBackground(cache, read, server.resourcesChanged)
	select {
	case <-r.done:
	case <-time.After(time.Until(r.began.Add(backgroundWait))):
	case <-ctx.Done():
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if !cache.known {
		return nil, ErrSlowList
	}
	return cache.last, nil
}

func (c *listCache) isSlow() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.slow
}

// store keeps a whole list, and reports whether callers were given another one meanwhile.
func (c *listCache) store(list []upstreams.Resource, slow bool) (changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed = c.slow && !reflect.DeepEqual(list, c.last)
	c.last, c.known, c.slow = list, true, slow
	return changed
}

// readInBackground returns the read that is under way, and starts one unless the
// last has only just ended. Clients list again when they are told of a change, and
// a list that is never the same would keep that going.
func (b *Backend) readInBackground(cache *listCache, read readFunc, onChange func()) *backgroundRead {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if r := cache.background; r != nil && (r.ended.IsZero() || cache.slow && time.Since(r.ended) < b.opts.ListTimeout) {
		cache.slow = true
		return r
	}
	r := &backgroundRead{began: time.Now(), done: make(chan struct{})}
	cache.background, cache.slow = r, true
	b.spawn(func() {
		ctx, cancel := context.WithTimeout(b.current, backgroundTimeout)
		defer cancel()
		list, err := read(ctx)
		changed := err == nil && cache.store(list, time.Since(r.began) > b.opts.ListTimeout/2)
		cache.mu.Lock()
		r.ended = time.Now()
		cache.mu.Unlock()
		close(r.done)
		if changed {
			b.invalidateIndex()
			onChange()
		}
	})
	return r
}
