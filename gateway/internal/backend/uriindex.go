package backend

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/yosida95/uritemplate/v3"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A uriIndex is what an upstream was last seen to list, by which URIs are routed.
type uriIndex struct {
	uris     map[string]bool // of resources, and the templates as they are written
	patterns []*regexp.Regexp
	stale    bool
}

// Owner returns the position of the first backend that lists a URI, or else of
// the first with a template that fits it, or else -1.
func Owner(ctx context.Context, p *peer.Peer, backends []*Backend, uri string) int {
	indexes := make([]*uriIndex, len(backends))
	// They are read side by side, so that slow upstreams do not add up.
	readAll := sync.OnceFunc(func() {
		var reading sync.WaitGroup
		for i, b := range backends {
			reading.Go(func() { indexes[i] = b.freshIndex(ctx, p) })
		}
		reading.Wait()
	})
	for i, b := range backends {
		if index := b.index.Load(); index != nil && !index.stale {
			indexes[i] = index
		} else {
			readAll()
		}
		if indexes[i].uris[uri] {
			return i
		}
	}
	return slices.IndexFunc(indexes, func(index *uriIndex) bool {
		return slices.ContainsFunc(index.patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(uri) })
	})
}

// freshIndex reads the lists again if they may have changed.
func (b *Backend) freshIndex(ctx context.Context, p *peer.Peer) *uriIndex {
	server, index := b.shared, &b.index
	if b.credentials != nil { // Each credential then has an index of its own.
		own, release, err := b.instanceFor(ctx, p, nil)
		if err != nil {
			return &uriIndex{}
		}
		defer release()
		server, index = own, &own.index
	}
	old := index.Load()
	if old != nil && !old.stale {
		return old
	}
	var templates []upstreams.Resource
	var errTemplates error
	var reading sync.WaitGroup
	reading.Go(func() { templates, errTemplates = b.list(ctx, p, server, policy.Template) })
	resources, errResources := b.list(ctx, p, server, policy.Resource)
	reading.Wait()
	fresh := &uriIndex{uris: map[string]bool{}, stale: ctx.Err() != nil}
	if old != nil && errors.Join(errResources, errTemplates) != nil {
		fresh.uris, fresh.patterns = old.uris, old.patterns // Its URIs must not go to another upstream.
	} else {
		for _, r := range slices.Concat(resources, templates) {
			fresh.uris[r.URI] = true
		}
		for _, t := range templates {
			if template, err := uritemplate.New(t.URI); err == nil {
				fresh.patterns = append(fresh.patterns, template.Regexp())
			}
		}
	}
	index.CompareAndSwap(old, fresh)
	return fresh
}

func (b *Backend) invalidateIndex() { invalidate(&b.index) }

func invalidate(index *atomic.Pointer[uriIndex]) {
	if old := index.Load(); old != nil {
		index.Store(&uriIndex{old.uris, old.patterns, true})
	}
}
