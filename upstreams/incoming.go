package upstreams

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	// maxQuestions bounds a server's own requests that are being answered.
	maxQuestions = 1024
	// haunting is how long a call that was given up on counts as a possible
	// cause of what the server says, since it may still be running.
	haunting = 30 * time.Second
)

var errUnattributed = wire.Errorf(wire.CodeMethodNotFound,
	"mcpgate cannot tell which of its clients this request is for; isolation: session gives each client a server of its own")

// A call is a client's request that the server has not answered.
type call struct {
	ctx       context.Context
	caller    Caller
	clock     *clock
	deaf      bool      // nothing can be relayed through it
	abandoned time.Time // guarded by the lock of calls
}

// calls are the requests in flight on a connection, in both directions.
type calls struct {
	mu        sync.Mutex
	byID      map[string]*call
	questions map[string]context.CancelFunc
}

func (t *calls) add(id json.RawMessage, c *call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID == nil {
		t.byID = map[string]*call{}
	}
	t.byID[string(id)] = c
}

func (t *calls) get(id json.RawMessage) *call {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byID[string(id)]
}

func (t *calls) remove(id json.RawMessage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byID, string(id))
}

func (t *calls) abandon(id json.RawMessage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.byID[string(id)]; c != nil {
		c.abandoned = time.Now()
	}
	t.exorcise()
}

func (t *calls) exorcise() {
	maps.DeleteFunc(t.byID, func(_ string, c *call) bool { return !c.abandoned.IsZero() && time.Since(c.abandoned) > haunting })
}

// suspects returns the calls through which a message can be relayed, provided that
// all which may have caused it are one client's.
func (c *conn) suspects(origin *call) []*call {
	switch {
	case origin != nil && origin.deaf, origin == nil && c.cfg.Sole == nil && c.watching.Load():
		return nil
	case origin != nil:
		return []*call{origin}
	}
	return c.calls.ofOneClient(c.cfg.Sole != nil)
}

func (t *calls) ofOneClient(sole bool) []*call {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exorcise()
	var first *call
	var live []*call
	for _, c := range t.byID {
		if first == nil {
			first = c
		} else if !sole && (c.caller.Session == "" || c.caller.Session != first.caller.Session) {
			return nil
		}
		if c.abandoned.IsZero() && !c.deaf {
			live = append(live, c)
		}
	}
	return live
}

// openQuestion notes how to withdraw one of the server's requests.
func (t *calls) openQuestion(id json.RawMessage, withdraw context.CancelFunc) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.questions == nil {
		t.questions = map[string]context.CancelFunc{}
	}
	if len(t.questions) >= maxQuestions || t.questions[wire.IDKey(id)] != nil {
		return false
	}
	t.questions[wire.IDKey(id)] = withdraw
	return true
}

func (t *calls) closeQuestion(id json.RawMessage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	withdraw := t.questions[wire.IDKey(id)]
	if delete(t.questions, wire.IDKey(id)); withdraw != nil {
		withdraw()
	}
}

func (c *conn) receive(m wire.Message, origin *call) {
	if m.IsResponse() {
		c.calls.remove(m.ID) // A call that was given up on has now ended.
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
		c.watches.notify(params)
	case wire.MethodAcknowledged:
		if acknowledged, ok := c.acks.Load(string(params.Object("_meta").Get(wire.MetaSubscription))); ok {
			acknowledged.(func(wire.Object))(params.Object("notifications"))
		}
	case wire.MethodCancelled:
		c.calls.closeQuestion(params.Get("requestId"))
	case wire.MethodProgress:
		if call := c.calls.get(params.Get(wire.MetaProgress)); call != nil && call.caller.Progress {
			call.clock.extend()
			call.caller.notify(m)
		}
	default:
		if caller := c.addressee(c.suspects(origin)); caller != nil {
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

// addressee returns the client that a message is certainly for, or nil.
func (c *conn) addressee(suspects []*call) *Caller {
	var newest *call
	for _, suspect := range suspects {
		if newest == nil || suspect.clock.started.After(newest.clock.started) {
			newest = suspect
		}
	}
	if newest == nil {
		return c.cfg.Sole
	}
	return &newest.caller
}

// answer responds to a request of the server's, in the background.
func (c *conn) answer(m wire.Message, origin *call) {
	suspects := c.suspects(origin)
	ctx, withdraw := context.WithCancel(c.crew.life)
	if !c.calls.openQuestion(m.ID, withdraw) {
		withdraw()
		c.log.Warn("dropped a request from the server, which has too many open or repeats an id", "method", m.Method)
		return
	}
	c.crew.spawn(func() {
		result, err := c.ask(ctx, m, suspects)
		if refusal, ok := errors.AsType[*RPCError](err); ok {
			err = (*wire.Error)(refusal)
		}
		if ctx.Err() == nil {
			c.post(wire.Response(m.ID, result, err))
		}
		c.calls.closeQuestion(m.ID)
	})
}

func (c *conn) ask(ctx context.Context, m wire.Message, suspects []*call) (json.RawMessage, error) {
	switch m.Method {
	case wire.MethodPing:
		return json.RawMessage("{}"), nil
	case wire.MethodElicit, wire.MethodSample, wire.MethodListRoots:
	default:
		return nil, wire.MethodNotFound(m.Method)
	}
	caller := c.addressee(suspects)
	if caller == nil {
		return nil, errUnattributed
	}
	if capabilities, _ := wire.ParseObject(caller.Capabilities); caller.Ask == nil || !wire.CanAnswer(capabilities, m.Method, m.Params) {
		if m.Method == wire.MethodListRoots {
			return json.RawMessage(`{"roots":[]}`), nil // The server only asks because we declared them.
		}
		return nil, wire.Errorf(wire.CodeMethodNotFound, "the client declared no capability for this %s", m.Method)
	}

	// The question stands for as long as any call that may be waiting for it.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, suspect := range suspects {
		defer suspect.clock.pause()()
	}
	if len(suspects) > 0 {
		c.crew.spawn(func() {
			defer cancel()
			for _, suspect := range suspects {
				select {
				case <-suspect.ctx.Done():
				case <-ctx.Done():
				}
			}
		})
	}
	return caller.Ask(ctx, m.Method, m.Params)
}

// RootsChanged tells a server that has a [Config.Sole] client that its roots
// have changed.
func (s *Server) RootsChanged() {
	if c := s.state.Load().conn; c != nil && s.cfg.Sole != nil && c.revision != wire.Stateless {
		c.tell(wire.Message{Method: wire.MethodRootsChanged})
	}
}
