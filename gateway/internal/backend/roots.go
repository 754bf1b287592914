package backend

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	noRoots = `{"roots":[]}`
	// rootsTimeout is the longest that calls wait for a server to be given new roots.
	rootsTimeout = 2 * time.Second
	// rootsSettle is how much longer they wait for it to apply them. The protocol has no
	// acknowledgement, and the filesystem server first looks at each folder.
	rootsSettle = 250 * time.Millisecond
)

// roots serves a server that asks its sole client for roots between calls, as most
// do when they start. A stateless client can be asked only during a request of its
// own, so it is asked before each, and the server is told when the answer is new.
type roots struct {
	mu     sync.Mutex
	wanted bool            // the server has asked
	latest json.RawMessage // a stateless client's last answer
	// updated is closed when the server has had time to apply the last change.
	updated <-chan struct{}
	finish  context.CancelFunc // closes it; nil once an answer has taken that on
}

// beginUpdate holds calls back, for rootsTimeout at most. It needs r.mu.
func (r *roots) beginUpdate() {
	if r.finish == nil || isClosed(r.updated) {
		ctx, finish := context.WithTimeout(context.Background(), rootsTimeout)
		r.updated, r.finish = ctx.Done(), finish
	}
}

// answer responds to the server's roots/list.
func (r *roots) answer(ctx context.Context, client *SoleClient, params json.RawMessage) (json.RawMessage, error) {
	r.mu.Lock()
	r.wanted = true
	r.mu.Unlock()
	if err := client.await(ctx); err != nil {
		return nil, err
	}
	r.mu.Lock()
	latest := r.latest
	if !hasRoots(client.capabilities) || client.stateless && latest == nil {
		r.mu.Unlock()
		return json.RawMessage(noRoots), nil
	}
	r.beginUpdate()
	defer time.AfterFunc(rootsSettle, r.finish) // The timer starts on return.
	r.finish = nil
	r.mu.Unlock()
	if client.stateless {
		return latest, nil
	}
	return client.ask(ctx, wire.MethodListRoots, params)
}

// change notes that the client's roots have changed, or may have if it gave them.
// It reports whether that is news to the server.
func (r *roots) change(given json.RawMessage) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if given != nil && bytes.Equal(given, r.latest) {
		return false
	}
	r.latest = given
	if r.wanted {
		r.beginUpdate()
	}
	return true
}

func (r *roots) state() (wanted bool, updated <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.wanted, r.updated
}

func hasRoots(capabilities wire.Object) bool {
	return wire.CanAnswer(capabilities, wire.MethodListRoots, nil)
}

// soleCaller is the way from an instance to its only client.
func (b *Backend) soleCaller(server *instance, capabilities json.RawMessage) *upstreams.Caller {
	ask := func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
		switch {
		case method != wire.MethodListRoots:
			return server.client.ask(ctx, method, params)
		case b.cfg.HideRoots:
			return json.RawMessage(noRoots), nil
		}
		return server.roots.answer(ctx, server.client, params)
	}
	return &upstreams.Caller{Capabilities: capabilities, Notify: server.client.notify, Ask: ask}
}

// capabilitiesOf returns those of a request's client that the server may use.
func (b *Backend) capabilitiesOf(in *endpoint.Request) wire.Object {
	if !b.cfg.HideRoots {
		return in.Client.Capabilities
	}
	return in.Client.Capabilities.Without("roots")
}

// syncRoots returns when a server that wants its sole client's roots has the current ones.
func (b *Backend) syncRoots(ctx context.Context, server *instance, p *peer.Peer) error {
	if server.client == nil || p.Request == nil || !hasRoots(b.capabilitiesOf(p.Request)) {
		return nil
	}
	// Whether it wants them shows only once it has started.
	if err := b.awaitStart(ctx, server); err != nil {
		return err
	}
	if wanted, _ := server.roots.state(); wanted && p.Stateless() {
		given, err := p.Request.Ask(ctx, wire.MethodListRoots, json.RawMessage("{}"))
		switch {
		case errors.Is(err, endpoint.ErrCannotAsk): // Not every request can ask for input.
		case err != nil:
			return fmt.Errorf("%w: the client did not give its roots: %s", upstreams.ErrNotSent, err.Error())
		case server.roots.change(given):
			server.RootsChanged()
		}
	}
	if _, updated := server.roots.state(); updated != nil {
		select {
		case <-updated:
		case <-ctx.Done(): // Sending reports that.
		}
	}
	return nil
}

// awaitStart waits for an instance's first listing or failure, as long as a request would.
func (b *Backend) awaitStart(ctx context.Context, server *instance) error {
	if isClosed(server.started) {
		return nil
	}
	var timeout <-chan time.Time
	if b.cfg.Timeout > 0 {
		timeout = time.After(b.cfg.Timeout)
	}
	select {
	case <-timeout:
		return fmt.Errorf("%w: the server did not start within %v", upstreams.ErrNotSent, b.cfg.Timeout)
	case <-server.started:
	case <-b.current.Done():
	case <-ctx.Done():
	}
	return nil
}

// RootsChanged tells the instance that serves only this client, if there is one. One
// with many clients must not hear of it, or it would take one's roots for everyone's.
func (b *Backend) RootsChanged(p *peer.Peer) {
	servers := []*instance{b.shared}
	b.mu.Lock()
	for key, own := range b.isolated {
		if session, _, _ := strings.Cut(key, " "); session == p.SessionID() { // A credential's id may follow.
			servers = append(servers, own.instance)
		}
	}
	b.mu.Unlock()
	for _, server := range servers {
		if server == nil || server.client == nil || b.cfg.HideRoots {
			continue
		}
		server.roots.change(nil)
		server.RootsChanged()
	}
}
