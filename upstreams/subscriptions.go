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

const maxSubscriptions = 1024

// subscriptions are the resources that clients have subscribed to. The server knows
// of one subscription for each, which outlasts a connection.
type subscriptions struct {
	// changeLock is held while the server is told of a change, so that it gets them
	// in order. It guards each subscription's fields, but for its subscribers, and is
	// taken before mu. It is a channel so that the wait for it can be cancelled.
	changeLock chan struct{}

	mu    sync.Mutex
	byURI map[string]*subscription
}

type subscription struct {
	subscribers map[*func(json.RawMessage)]bool
	conn        *conn
	unsubscribe func()
}

// Subscribe passes the params of each notifications/resources/updated for uri,
// or for what lies below it, to notify, which must not block. It does so across
// restarts, until stop is called. Errors are those of [Server.Do].
func (s *Server) Subscribe(ctx context.Context, uri string, notify func(params json.RawMessage)) (stop func(), err error) {
	all := &s.subscriptions
	err = s.withConn(ctx, &s.calls, func(ctx context.Context, c *conn, _ *requestTimer) error {
		select {
		case all.changeLock <- struct{}{}:
			defer func() { <-all.changeLock }()
		case <-ctx.Done():
			return notSent(context.Cause(ctx))
		}
		sub, err := all.add(uri, &notify)
		if err == nil && sub.conn != c {
			if err = c.subscribe(ctx, uri, sub); err != nil {
				all.remove(uri, &notify)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() {
		all.changeLock <- struct{}{}
		defer func() { <-all.changeLock }()
		if sub := all.remove(uri, &notify); sub != nil {
			sub.unsubscribe()
		}
	}), nil
}

func (all *subscriptions) add(uri string, subscriber *func(json.RawMessage)) (*subscription, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byURI[uri] == nil {
		if len(all.byURI) >= maxSubscriptions {
			return nil, notSent(fmt.Errorf("%d of the server's resources are being watched already", maxSubscriptions))
		}
		all.byURI[uri] = &subscription{subscribers: map[*func(json.RawMessage)]bool{}}
	}
	all.byURI[uri].subscribers[subscriber] = true
	return all.byURI[uri], nil
}

// remove takes a subscriber out, and returns the subscription if it has no other.
func (all *subscriptions) remove(uri string, subscriber *func(json.RawMessage)) *subscription {
	all.mu.Lock()
	defer all.mu.Unlock()
	sub := all.byURI[uri]
	delete(sub.subscribers, subscriber)
	if len(sub.subscribers) > 0 {
		return nil
	}
	delete(all.byURI, uri)
	return sub
}

func (all *subscriptions) notify(params wire.Object) {
	if meta := params.Object("_meta"); meta.Get(wire.MetaSubscription) != nil {
		params = params.With("_meta", meta.Without(wire.MetaSubscription).JSON())
	}
	updated, raw := params.Text("uri"), params.JSON()
	all.mu.Lock()
	defer all.mu.Unlock()
	for uri, sub := range all.byURI {
		if updated == uri || strings.HasPrefix(updated, strings.TrimSuffix(uri, "/")+"/") {
			for notify := range sub.subscribers {
				(*notify)(raw)
			}
		}
	}
}

// resubscribe repeats the subscriptions on a new connection.
func (c *conn) resubscribe() {
	all := c.subscriptions
	all.changeLock <- struct{}{}
	defer func() { <-all.changeLock }()
	all.mu.Lock()
	current := maps.Clone(all.byURI)
	all.mu.Unlock()
	ctx, cancel := context.WithTimeoutCause(c.workers.ctx, listTimeout, errTooSlow)
	defer cancel()
	for uri, sub := range current {
		if sub.conn == c {
			continue
		}
		if err := c.subscribe(ctx, uri, sub); err != nil && !c.isLost() {
			c.log.Warn("cannot renew a subscription", "error", c.redactor.Error(err))
		}
	}
}

// subscribe sends the subscription to the server, and records in sub how to undo that.
func (c *conn) subscribe(ctx context.Context, uri string, sub *subscription) error {
	if c.revision != wire.Stateless {
		if err := c.changeSubscription(ctx, wire.MethodSubscribe, uri); err != nil {
			return err
		}
		sub.conn, sub.unsubscribe = c, func() {
			ctx, cancel := context.WithTimeout(c.workers.ctx, probeTimeout)
			defer cancel()
			_ = c.changeSubscription(ctx, wire.MethodUnsubscribe, uri) // At worst, updates come that nobody wants.
		}
		return nil
	}

	listening, stop := context.WithCancel(c.workers.ctx)
	finished, refusal := make(chan error, 1), &RPCError{Code: wire.CodeInvalidParams, Message: "the server does not watch this resource"}
	finish := func(err error) {
		select {
		case finished <- err:
		default:
		}
	}
	if !c.workers.start(func() {
		finish(c.listen(listening, wire.Object{{Key: "resourceSubscriptions", Value: wire.Array(wire.String(uri))}}, func(agreed wire.Object) {
			if uris, _ := wire.ParseArray(agreed.Get("resourceSubscriptions")); len(uris) == 0 {
				finish(refusal)
			}
			finish(nil)
		}))
	}) {
		finish(notSent(errClosed))
	}
	var err error
	select {
	case err = <-finished:
	case <-ctx.Done():
		err = outcomeUnknown(context.Cause(ctx))
	}
	if err != nil {
		stop()
		return err
	}
	sub.conn, sub.unsubscribe = c, stop
	return nil
}

// changeSubscription needs changeLock. Servers log these requests with their URI, and
// such a line must not reach another client that happens to have a call in flight.
func (c *conn) changeSubscription(ctx context.Context, method, uri string) error {
	c.subscribing.Store(true)
	defer c.subscribing.Store(false)
	_, err := c.request(ctx, method, wire.Object{{Key: "uri", Value: wire.String(uri)}})
	return err
}

// listen keeps a subscriptions/listen open until ctx ends or the server refuses
// it, and calls acknowledged with what the server agrees to each time.
func (c *conn) listen(ctx context.Context, filter wire.Object, acknowledged func(agreed wire.Object)) error {
	for pause := minListenPause; ; pause = min(2*pause, maxListenPause) {
		opened := time.Now()
		request := c.compose(c.nextID(), wire.Stateless, c.ownRequest(wire.MethodListen, wire.Object{{Key: "notifications", Value: filter.JSON()}}))
		c.acks.Store(string(request.ID), acknowledged)
		_, err := c.exchange(ctx, request)
		c.acks.Delete(string(request.ID))
		if answer, refused := errors.AsType[*RPCError](err); refused && answer.Code != wire.CodeInternal && ctx.Err() == nil {
			return err
		}
		if time.Since(opened) > maxListenPause {
			pause = minListenPause
		}
		if sleep(ctx, pause) != nil {
			return notSent(errClosed)
		}
	}
}

// The wait before a long-lived stream is opened again doubles between these.
const (
	minListenPause = 250 * time.Millisecond
	maxListenPause = 10 * time.Second
)
