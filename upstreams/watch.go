package upstreams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

const maxWatches = 1024

// watches are the resources that clients have subscribed to. The server knows
// of one subscription for each, which outlasts a connection.
type watches struct {
	// turn is held while the server is told of a change, so that it hears of
	// them in order. It guards the fields of each watch but its subscribers.
	turn chan struct{}

	mu    sync.Mutex
	byURI map[string]*watch
}

type watch struct {
	subscribers map[*func(json.RawMessage)]bool
	on          *conn
	undo        func()
}

// Subscribe passes the params of each notifications/resources/updated for uri,
// or for what lies below it, to notify, which must not block. It does so across
// restarts, until stop is called. Errors are those of [Server.Do].
func (s *Server) Subscribe(ctx context.Context, uri string, notify func(params json.RawMessage)) (stop func(), err error) {
	all := &s.watches
	err = s.withConn(ctx, &s.calls, func(ctx context.Context, c *conn, _ *clock) error {
		select {
		case all.turn <- struct{}{}:
			defer func() { <-all.turn }()
		case <-ctx.Done():
			return notSent(context.Cause(ctx))
		}
		w, err := all.join(uri, &notify)
		if err == nil && w.on != c {
			if err = c.watch(ctx, uri, w); err != nil {
				all.part(uri, &notify)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() {
		all.turn <- struct{}{}
		defer func() { <-all.turn }()
		if w := all.part(uri, &notify); w != nil {
			w.undo()
		}
	}), nil
}

func (all *watches) join(uri string, subscriber *func(json.RawMessage)) (*watch, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byURI[uri] == nil {
		if len(all.byURI) >= maxWatches {
			return nil, notSent(fmt.Errorf("%d of the server's resources are being watched already", maxWatches))
		}
		all.byURI[uri] = &watch{subscribers: map[*func(json.RawMessage)]bool{}}
	}
	all.byURI[uri].subscribers[subscriber] = true
	return all.byURI[uri], nil
}

// part returns the watch if that was its last subscriber.
func (all *watches) part(uri string, subscriber *func(json.RawMessage)) *watch {
	all.mu.Lock()
	defer all.mu.Unlock()
	w := all.byURI[uri]
	if delete(w.subscribers, subscriber); len(w.subscribers) > 0 {
		return nil
	}
	delete(all.byURI, uri)
	return w
}

func (all *watches) notify(params wire.Object) {
	if meta := params.Object("_meta"); meta.Get(wire.MetaSubscription) != nil {
		params = params.With("_meta", meta.Without(wire.MetaSubscription).JSON())
	}
	updated, raw := params.Text("uri"), params.JSON()
	all.mu.Lock()
	defer all.mu.Unlock()
	for uri, w := range all.byURI {
		if updated == uri || strings.HasPrefix(updated, strings.TrimSuffix(uri, "/")+"/") {
			for notify := range w.subscribers {
				(*notify)(raw)
			}
		}
	}
}

// resubscribe tells a new connection what the last one was watching.
func (c *conn) resubscribe() {
	all := c.watches
	all.turn <- struct{}{}
	defer func() { <-all.turn }()
	all.mu.Lock()
	watched := maps.Clone(all.byURI)
	all.mu.Unlock()
	ctx, cancel := context.WithTimeoutCause(c.crew.life, listTimeout, errTooSlow)
	defer cancel()
	for uri, w := range watched {
		if w.on == c {
			continue
		}
		if err := c.watch(ctx, uri, w); err != nil && !c.isLost() {
			c.log.Warn("cannot renew a subscription", "error", c.redactor.Error(err))
		}
	}
}

// watch subscribes, and notes in w how to undo that.
func (c *conn) watch(ctx context.Context, uri string, w *watch) error {
	if c.revision != wire.Stateless {
		if err := c.changeWatch(ctx, wire.MethodSubscribe, uri); err != nil {
			return err
		}
		w.on, w.undo = c, func() {
			ctx, cancel := context.WithTimeout(c.crew.life, probeTimeout)
			defer cancel()
			_ = c.changeWatch(ctx, wire.MethodUnsubscribe, uri) // At worst, updates come that nobody wants.
		}
		return nil
	}

	listening, stop := context.WithCancel(c.crew.life)
	verdict, refusal := make(chan error, 1), &RPCError{Code: wire.CodeInvalidParams, Message: "the server does not watch this resource"}
	judge := func(err error) {
		select {
		case verdict <- err:
		default:
		}
	}
	if !c.crew.spawn(func() {
		judge(c.listen(listening, wire.Object{{Key: "resourceSubscriptions", Value: wire.Array(wire.String(uri))}}, func(agreed wire.Object) {
			if uris, _ := wire.ParseArray(agreed.Get("resourceSubscriptions")); len(uris) == 0 {
				judge(refusal)
			}
			judge(nil)
		}))
	}) {
		judge(notSent(errClosed))
	}
	var err error
	select {
	case err = <-verdict:
	case <-ctx.Done():
		err = outcomeUnknown(context.Cause(ctx))
	}
	if err != nil {
		stop()
		return err
	}
	w.on, w.undo = c, stop
	return nil
}

// changeWatch needs the turn. Servers log these requests, URI and all, and such
// a line must not reach another client that happens to have a call in flight.
func (c *conn) changeWatch(ctx context.Context, method, uri string) error {
	c.watching.Store(true)
	defer c.watching.Store(false)
	_, err := c.request(ctx, method, wire.Object{{Key: "uri", Value: wire.String(uri)}})
	return err
}

// listen keeps a subscriptions/listen open until ctx ends or the server refuses
// it, and calls acknowledged with what the server agrees to each time.
func (c *conn) listen(ctx context.Context, filter wire.Object, acknowledged func(agreed wire.Object)) (err error) {
	keepOpen(ctx, func() bool {
		request := c.compose(c.nextID(), wire.Stateless, c.own(wire.MethodListen, wire.Object{{Key: "notifications", Value: filter.JSON()}}))
		c.acks.Store(string(request.ID), acknowledged)
		defer c.acks.Delete(string(request.ID))
		_, err = c.exchange(ctx, request)
		answer, refused := errors.AsType[*RPCError](err)
		return !refused || answer.Code == wire.CodeInternal
	})
	if ctx.Err() != nil {
		return notSent(errClosed)
	}
	return err
}

// The wait before a standing stream is opened again doubles between these.
const (
	minListenPause = 250 * time.Millisecond
	maxListenPause = 10 * time.Second
)

// keepOpen runs stream for as long as it says that another attempt could work.
func keepOpen(ctx context.Context, stream func() (again bool)) {
	for pause := minListenPause; ; pause = min(2*pause, maxListenPause) {
		opened := time.Now()
		if !stream() {
			return
		}
		if time.Since(opened) > maxListenPause {
			pause = minListenPause
		}
		if sleep(ctx, pause) != nil {
			return
		}
	}
}
