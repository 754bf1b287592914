package upstreams

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	// maxServerRequests bounds a server's own requests that are being answered.
	maxServerRequests = 1024
	// abandonedTTL is how long a cancelled call counts as a possible origin of
	// what the server sends, since it may still be running.
	abandonedTTL = 30 * time.Second
)

var errUnattributed = wire.Errorf(wire.CodeMethodNotFound,
	"mcpgate cannot tell which of its clients this request is for; isolation: session gives each client a server of its own")

// A call is a client's request that the server has not answered.
type call struct {
	ctx       context.Context
	caller    Caller
	timer     *requestTimer
	noRelay   bool      // nothing can be relayed through it
	abandoned time.Time // guarded by the lock of calls
}

// calls are the requests in flight on a connection, in both directions.
type calls struct {
	mu             sync.Mutex
	byID           map[string]*call
	serverRequests map[string]context.CancelFunc
}

func (t *calls) add(id json.RawMessage, c *call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID == nil {
		t.byID = map[string]*call{}
	}
	t.byID[requestKey(id)] = c
}

func (t *calls) get(id json.RawMessage) *call {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byID[requestKey(id)]
}

func (t *calls) remove(id json.RawMessage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byID, requestKey(id))
}

func (t *calls) abandon(id json.RawMessage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.byID[requestKey(id)]; c != nil {
		c.abandoned = time.Now()
	}
	t.pruneAbandoned()
}

func (t *calls) pruneAbandoned() {
	maps.DeleteFunc(t.byID, func(_ string, c *call) bool { return !c.abandoned.IsZero() && time.Since(c.abandoned) > abandonedTTL })
}

// possibleOrigins returns the calls through which a message can be relayed. It
// returns none if the calls that may have caused it belong to several clients.
func (c *conn) possibleOrigins(origin *call) []*call {
	switch {
	case origin != nil && origin.noRelay, origin == nil && c.cfg.Sole == nil && c.subscribing.Load():
		return nil
	case origin != nil:
		return []*call{origin}
	}
	return c.calls.ofOneClient(c.cfg.Sole != nil)
}

func (t *calls) ofOneClient(sole bool) []*call {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pruneAbandoned()
	var first *call
	var live []*call
	for _, c := range t.byID {
		if first == nil {
			first = c
		} else if !sole && (c.caller.Session == "" || c.caller.Session != first.caller.Session) {
			return nil
		}
		if c.abandoned.IsZero() && !c.noRelay {
			live = append(live, c)
		}
	}
	return live
}

// addServerRequest records how to cancel a request from the server. It reports
// false if too many are open, or the id is in use.
func (t *calls) addServerRequest(id json.RawMessage, cancel context.CancelFunc) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.serverRequests == nil {
		t.serverRequests = map[string]context.CancelFunc{}
	}
	if len(t.serverRequests) >= maxServerRequests || t.serverRequests[wire.IDKey(id)] != nil {
		return false
	}
	t.serverRequests[wire.IDKey(id)] = cancel
	return true
}

func (t *calls) cancelServerRequest(id json.RawMessage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	cancel := t.serverRequests[wire.IDKey(id)]
	delete(t.serverRequests, wire.IDKey(id))
	if cancel != nil {
		cancel()
	}
}

func (c *conn) receive(m wire.Message, origin *call) {
	if m.IsResponse() {
		c.calls.remove(m.ID) // An abandoned call has now ended.
		return
	}
	if c.receiveForTask(m, origin) {
		return
	}
	if m.IsRequest() {
		c.answer(m, origin)
		return
	}
	params, _ := wire.ParseObject(m.Params)
	switch m.Method {
	case wire.MethodToolsChanged, wire.MethodPromptsChanged, wire.MethodResourcesChanged:
		c.changes.note(m.Method, true)
	case wire.MethodResourceUpdated:
		c.subscriptions.notify(params)
	case wire.MethodAcknowledged:
		if acknowledged, ok := c.acks.Load(string(params.Object("_meta").Get(wire.MetaSubscription))); ok {
			acknowledged.(func(wire.Object))(params.Object("notifications"))
		}
	case wire.MethodCancelled:
		c.calls.cancelServerRequest(params.Get("requestId"))
	case wire.MethodElicitationComplete:
		for _, caller := range c.elicited.take(params.Text("elicitationId")) {
			caller.notify(m)
		}
	case wire.MethodProgress:
		if call := c.calls.get(params.Get(wire.MetaProgress)); call != nil && call.caller.Progress {
			call.timer.extend()
			call.caller.notify(m)
		}
	default:
		if caller := c.recipient(c.possibleOrigins(origin)); caller != nil {
			caller.notify(m)
		} else {
			c.log.Debug("dropped a notification whose cause is unknown", "method", m.Method, "params", c.redactor.Excerpt(m.Params))
		}
	}
}

func (c Caller) notify(m wire.Message) {
	if c.Notify != nil {
		c.Notify(m.Method, m.Params)
	}
}

// recipient returns the client that a message is certainly for, or nil.
func (c *conn) recipient(origins []*call) *Caller {
	if len(origins) == 0 {
		return c.cfg.Sole
	}
	newest := slices.MaxFunc(origins, func(a, b *call) int { return a.timer.started.Compare(b.timer.started) })
	return &newest.caller
}

// answer responds to a request of the server's, in the background.
func (c *conn) answer(m wire.Message, origin *call) {
	origins := c.possibleOrigins(origin)
	ctx, cancel := context.WithCancel(c.workers.ctx)
	if !c.calls.addServerRequest(m.ID, cancel) {
		cancel()
		c.log.Warn("dropped a request from the server, which has too many open or repeats an id", "method", m.Method)
		return
	}
	c.workers.start(func() {
		result, err := c.ask(ctx, m, origins)
		if refusal, ok := errors.AsType[*RPCError](err); ok {
			err = (*wire.Error)(refusal)
		}
		if ctx.Err() == nil {
			c.post(wire.Response(m.ID, result, err))
		}
		c.calls.cancelServerRequest(m.ID)
	})
}

func (c *conn) ask(ctx context.Context, m wire.Message, origins []*call) (json.RawMessage, error) {
	switch m.Method {
	case wire.MethodPing:
		return json.RawMessage("{}"), nil
	case wire.MethodElicit, wire.MethodSample, wire.MethodListRoots:
	default:
		return nil, wire.MethodNotFound(m.Method)
	}
	caller := c.recipient(origins)
	if caller == nil {
		return nil, errUnattributed
	}
	if capabilities, _ := wire.ParseObject(caller.Capabilities); caller.Ask == nil || !wire.CanAnswer(capabilities, m.Method, m.Params) {
		if m.Method == wire.MethodListRoots {
			return json.RawMessage(`{"roots":[]}`), nil // The server only asks because we declared them.
		}
		return nil, wire.Errorf(wire.CodeMethodNotFound, "the client declared no capability for this %s", m.Method)
	}

	if m.Method == wire.MethodElicit {
		c.elicited.add(*caller, m.Params)
	}

	// The request stays open until every call that may be waiting for it has ended.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, origin := range origins {
		defer origin.timer.pause()()
	}
	if len(origins) > 0 {
		c.workers.start(func() {
			defer cancel()
			for _, origin := range origins {
				select {
				case <-origin.ctx.Done():
				case <-ctx.Done():
				}
			}
		})
	}
	return caller.Ask(ctx, m.Method, m.Params)
}

// RootsChanged tells a server that has a [Config.Sole] client that its roots
// have changed.
//
// Deprecated: It is for the gateway package alone.
func (s *Server) RootsChanged() {
	if c := s.state.Load().conn; c != nil && s.cfg.Sole != nil && c.revision != wire.Stateless {
		c.notify(wire.Message{Method: wire.MethodRootsChanged})
	}
}
