package upstreams

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// cleanupTimeout bounds work that no caller waits for: reading the rest of an
// event stream, or ending a session.
const cleanupTimeout = 500 * time.Millisecond

// A transport carries messages to one server. What the server sends of its own
// accord goes to the transport's [receiver].
type transport interface {
	// roundTrip returns the response to a request, or a [*failure].
	roundTrip(ctx context.Context, request outgoing) (wire.Message, error)
	// send delivers a message that has no response.
	send(ctx context.Context, message wire.Message) error
	// open completes the handshake, given the server's half of it. It calls
	// reopened whenever notifications may have been missed.
	open(ctx context.Context, revision wire.Revision, reopened func()) error
	// alive ends, with a cause, when the transport takes no more requests.
	alive() context.Context
	// close waits for all that the transport started, and returns the tail of
	// the server's stderr, if it has one.
	close() (stderr string)
}

// An outgoing request has what streamable HTTP needs beside the message.
type outgoing struct {
	wire.Message
	header http.Header // only for a stateless request
	origin *call       // nil for a request of our own
}

// A receiver takes any message from the server but an awaited response. origin
// is the call on whose stream it came, if any. It must not block.
type receiver func(m wire.Message, origin *call)

// A conn speaks MCP, as a client, over a transport.
type conn struct {
	cfg           Config
	transport     transport
	dialled       chan struct{} // closed once transport is set
	log           *slog.Logger
	redactor      redact.Redactor
	subscriptions *subscriptions
	workers       *workerGroup

	lastID      atomic.Int64
	inFlight    atomic.Int64
	answered    atomic.Bool // it has answered a client
	logging     atomic.Bool // it has been told to log
	subscribing atomic.Bool // a subscription is being made or ended
	calls       calls
	tasks       taskRoutes
	changes     changes
	freshness   freshness
	elicited    elicitations
	mirrors     atomic.Pointer[map[string]wire.ParamHeaders] // by tool
	tools       atomic.Pointer[map[string]json.RawMessage]   // definitions by name, as last listed
	acks        sync.Map                                     // a listen's id → what to do when it is acknowledged

	// What the server said of itself, set before the conn is shared.
	revision     wire.Revision
	capabilities wire.Object
	instructions string
	serverInfo   wire.Object
}

func (s *Server) dial(sse bool) (*conn, error) {
	c := &conn{cfg: s.cfg, log: s.log, redactor: s.redactor, subscriptions: &s.subscriptions, workers: newWorkerGroup(), dialled: make(chan struct{})}
	defer close(c.dialled)
	c.changes.signal = make(chan struct{}, 1)
	var err error
	switch {
	case s.cfg.URL == "":
		c.transport, err = newStdio(s.cfg, s.log, s.redactor, c.receive)
	case sse:
		c.transport = newSSE(s.cfg, s.log, s.redactor, c.receive)
	default:
		c.transport = &streamable{httpPeer: newHTTPPeer(s.cfg, s.log, s.redactor, c.receive)}
	}
	return c, err
}

func (c *conn) isLost() bool { return c.transport.alive().Err() != nil }

func (c *conn) close() (stderr string) {
	c.keepSessionForTasks()
	c.workers.cancel(errClosed)
	stderr = c.transport.close()
	c.workers.stop()
	return stderr
}

func (c *conn) nextID() json.RawMessage { return strconv.AppendInt(nil, c.lastID.Add(1), 10) }

// request sends a request that is the gateway's own, and not a client's.
func (c *conn) request(ctx context.Context, method string, params wire.Object) (json.RawMessage, error) {
	return c.exchange(ctx, c.compose(c.nextID(), c.revision, c.ownRequest(method, params)))
}

func (c *conn) ownRequest(method string, params wire.Object) Request {
	return Request{Method: method, Params: params.JSON(), Caller: Caller{Capabilities: c.clientCapabilities()}}
}

// call sends a client's request, and routes to that client what it causes.
func (c *conn) call(ctx context.Context, r Request, timer *requestTimer) (json.RawMessage, error) {
	return c.track(r, &call{ctx: ctx, caller: r.Caller, timer: timer})
}

// track sends a request, and keeps its origin among the calls in flight meanwhile.
func (c *conn) track(r Request, origin *call) (json.RawMessage, error) {
	ctx, request := origin.ctx, c.compose(c.nextID(), c.revision, r)
	request.origin = origin
	c.calls.add(request.ID, origin)
	if r.Task != nil && r.Caller.Progress { // The token lasts as long as the task.
		route(&c.tasks.byToken, requestKey(request.ID), r)
	}
	result, err := c.exchange(ctx, request)
	if errors.Is(err, ErrOutcomeUnknown) && ctx.Err() != nil {
		c.calls.abandon(request.ID)
	} else {
		c.calls.remove(request.ID)
	}
	if err == nil {
		c.answered.Store(true)
	} else if refusal, ok := errors.AsType[*RPCError](err); ok {
		c.elicited.add(r.Caller, wire.RequiredElicitations((*wire.Error)(refusal))...)
	}
	return result, err
}

// compose writes a request for one hop, in the given revision.
func (c *conn) compose(id json.RawMessage, revision wire.Revision, r Request) outgoing {
	var meta, more wire.Object
	if r.Meta != nil {
		meta, _ = wire.ParseObject(r.Meta)
	}
	if r.Caller.Progress {
		meta = meta.With(wire.MetaProgress, id)
	}
	request := outgoing{Message: wire.Message{ID: id, Method: r.Method}}
	if revision == wire.Stateless {
		if wire.Absent(r.Caller.Capabilities) {
			r.Caller.Capabilities = json.RawMessage("{}")
		}
		meta = append(meta,
			wire.Member{Key: wire.MetaRevision, Value: wire.String(string(revision))},
			wire.Member{Key: wire.MetaClient, Value: wire.Self()},
			wire.Member{Key: wire.MetaCapabilities, Value: r.Caller.Capabilities})
		if r.Caller.LogLevel != "" {
			meta = meta.With(wire.MetaLogLevel, wire.String(r.Caller.LogLevel))
		}
		more = wire.Object{{Key: "inputResponses", Value: r.InputResponses}, {Key: "requestState", Value: r.RequestState}}
		if c.cfg.URL != "" {
			request.header = c.headerFor(r)
		}
	}
	if len(meta) > 0 {
		more = append(more, wire.Member{Key: "_meta", Value: meta.JSON()})
	}
	request.Params = wire.Append(r.Params, more...)
	return request
}

// headerFor returns the Mcp-* headers of a stateless request, which mirror the
// arguments as they are sent, by the server's own schema.
func (c *conn) headerFor(r Request) http.Header {
	header := http.Header{}
	params, _ := wire.ParseObject(r.Params)
	wire.SetHeaders(header, r.Method, params)
	if mirrors := c.mirrors.Load(); mirrors != nil && r.Method == wire.MethodCallTool {
		(*mirrors)[params.Text("name")].Set(header, params.Get("arguments"))
	}
	return header
}

// exchange returns a result, which is an object, an [*RPCError] or a [*failure].
func (c *conn) exchange(ctx context.Context, request outgoing) (json.RawMessage, error) {
	if ctx.Err() != nil {
		return nil, notSent(context.Cause(ctx))
	}
	c.inFlight.Add(1)
	defer c.inFlight.Add(-1)
	response, err := c.transport.roundTrip(ctx, request)
	switch {
	case err != nil:
		// A stateless request on HTTP is cancelled by closing its stream, which has happened.
		opening := request.Method == wire.MethodInitialize || request.Method == wire.MethodDiscover
		if ctx.Err() != nil && errors.Is(err, ErrOutcomeUnknown) && request.header == nil && !opening {
			c.notify(wire.Message{Method: wire.MethodCancelled, Params: wire.Object{{Key: "requestId", Value: request.ID}}.JSON()})
		}
		return nil, err
	case response.Error != nil:
		answer := RPCError(wire.ReadError(response.Error))
		return nil, &answer
	case response.Result[0] != '{':
		return nil, outcomeUnknown(errors.New("the server's result is not a JSON object"))
	}
	return response.Result, nil
}

// notify sends a notification without waiting for a server that is not reading.
func (c *conn) notify(notification wire.Message) {
	c.workers.start(func() { c.post(notification) })
}

func (c *conn) post(m wire.Message) {
	<-c.dialled
	ctx, done := context.WithTimeout(c.workers.ctx, 10*time.Second)
	defer done()
	if err := c.transport.send(ctx, m); err != nil {
		c.log.Debug("cannot send a message", "method", m.Method, "error", c.redactor.Error(err))
	}
}
