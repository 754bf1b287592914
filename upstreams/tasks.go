package upstreams

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	mathrand "math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// processSession starts the [Task.Session] of a child process. The id of an HTTP
// session cannot have a space.
const processSession = "process "

// A Task is one of the server's tasks, which outlives the call that made it.
//
// Deprecated: It is for the gateway package alone.
type Task struct {
	// ID is the server's, and Session says which of its sessions or processes has
	// the task. The call that makes the task sets both, and Revision. They can be
	// stored, so that another process can ask about the task.
	ID, Session, Revision string
	// Until Lifetime ends, what the server sends about the task goes to Notify and
	// Ask, and an HTTP session is left open when the [Server] is closed.
	Lifetime context.Context
	Notify   func(method string, params json.RawMessage)
	Ask      func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error)
	// SessionLeft, if set, is called if that happens. A request about the task with the method
	// DELETE then deletes the session.
	SessionLeft func()
}

// runs reports whether the task is still followed, by this process or by one that took it over.
func (t *Task) runs() bool {
	return t.Lifetime.Err() == nil || errors.Is(context.Cause(t.Lifetime), wire.ErrTaskTakenOver)
}

// taskRoutes say where the messages about a connection's tasks go.
type taskRoutes struct {
	used     atomic.Bool
	creating atomic.Int64 // calls in flight that may make a task
	byID     sync.Map     // a task's id → *call
	byToken  sync.Map     // the progress token of the call that made it → *call
	made     sync.Map     // each *Task that was made in this session, and may still run
	process  atomic.Pointer[string]
}

// route sends the messages with a key to r's task, for as long as that lives.
func route(routes *sync.Map, key string, r Request) {
	if known, ok := routes.Load(key); ok && known.(*call).ctx == r.Task.Lifetime {
		return
	}
	origin := &call{ctx: r.Task.Lifetime, caller: r.taskCaller(), timer: &requestTimer{stopped: true}}
	routes.Store(key, origin)
	context.AfterFunc(origin.ctx, func() { routes.CompareAndDelete(key, origin) })
}

func (r Request) taskCaller() Caller {
	r.Caller.Notify, r.Caller.Ask = r.Task.Notify, r.Task.Ask
	return r.Caller
}

// relayForTask sends a call that may make a task, or a request about a task that was made.
func (s *Server) relayForTask(ctx context.Context, c *conn, r Request, timer *requestTimer) (json.RawMessage, error) {
	switch task := r.Task; {
	case task.ID == "":
		return c.createTask(ctx, r, timer)
	case r.Method == http.MethodDelete:
		return s.askInSession(ctx, r, timer)
	case task.Session == "" || task.Session == c.taskSession():
	case strings.HasPrefix(task.Session, processSession) || s.cfg.URL == "":
		// The new process may have given the same id to another caller's task.
		return nil, &RPCError{Code: wire.CodeInvalidParams, Message: "the process that had the task has ended"}
	default:
		// A server that has forgotten the session may still have the task.
		if result, err := s.askInSession(ctx, r, timer); !errors.Is(err, errSessionLost) {
			return result, err
		}
	}
	return c.askAboutTask(ctx, r, timer)
}

func (c *conn) createTask(ctx context.Context, r Request, timer *requestTimer) (json.RawMessage, error) {
	c.tasks.used.Store(true)
	c.tasks.creating.Add(1)
	defer c.tasks.creating.Add(-1)
	result, err := c.relay(ctx, r, timer)
	if created := c.revision.CreatedTask(result); created != nil {
		r.Task.ID, r.Task.Session, r.Task.Revision = created.Text("taskId"), c.taskSession(), string(c.revision)
		route(&c.tasks.byID, r.Task.ID, r)
		c.tasks.made.Store(r.Task, nil)
		context.AfterFunc(r.Task.Lifetime, func() {
			if !r.Task.runs() {
				c.tasks.made.Delete(r.Task)
			}
		})
	}
	return result, err
}

func (c *conn) askAboutTask(ctx context.Context, r Request, timer *requestTimer) (json.RawMessage, error) {
	c.tasks.used.Store(true)
	route(&c.tasks.byID, r.Task.ID, r)
	r.Caller = r.taskCaller()
	r.Caller.Progress = false
	if r.Method == wire.MethodTaskResult {
		return c.call(ctx, r, timer)
	}
	// A poll causes no messages, and must not put in doubt whose call caused one.
	return c.exchange(ctx, c.compose(c.nextID(), c.revision, r))
}

// askInSession sends a request in the HTTP session that made its task. That was
// another connection's, of an earlier run or of another replica.
func (s *Server) askInSession(ctx context.Context, r Request, timer *requestTimer) (json.RawMessage, error) {
	c, err := s.dial(false)
	if err != nil {
		return nil, notSent(err)
	}
	defer c.close()
	t := c.transport.(*streamable)
	c.revision = wire.Revision(r.Task.Revision)
	c.lastID.Store(1<<32 + mathrand.Int64N(1<<50)) // Its owner may still be using the low ids.
	t.setHeader(wire.HeaderSession, r.Task.Session)
	t.setHeader(wire.HeaderRevision, r.Task.Revision)
	if r.Method == http.MethodDelete {
		return json.RawMessage("{}"), nil // Closing the connection does that.
	}
	defer t.endSession(errClosed) // The session is not this connection's to delete.

	task := *r.Task
	task.Lifetime, r.Task = c.workers.ctx, &task
	return c.askAboutTask(ctx, r, timer)
}

// taskSession names what a task on this connection is bound to, if anything.
func (c *conn) taskSession() string {
	if t, ok := c.transport.(*streamable); ok {
		return t.header.Get(wire.HeaderSession)
	} else if c.cfg.URL != "" {
		return ""
	}
	c.tasks.process.CompareAndSwap(nil, new(processSession+rand.Text()))
	return *c.tasks.process.Load()
}

// keepSessionForTasks stops a closing connection from deleting an HTTP session
// whose tasks are still running, since servers drop them with it.
func (c *conn) keepSessionForTasks() {
	t, ok := c.transport.(*streamable)
	if !ok || !t.inSession() || c.isLost() {
		return
	}
	for made := range c.tasks.made.Range {
		if task := made.(*Task); task.runs() {
			t.endSession(errClosed)
			if task.SessionLeft != nil {
				task.SessionLeft()
			}
		}
	}
}

// receiveForTask reports whether a message is about a task, and if so delivers it.
// Such a message goes to that task or nowhere, whoever else has a call in flight.
func (c *conn) receiveForTask(m wire.Message, origin *call) bool {
	isStatus := m.Method == wire.MethodTaskStatus || m.Method == wire.MethodTaskChanged
	if !c.tasks.used.Load() {
		return isStatus
	}
	params, _ := wire.ParseObject(m.Params)
	routes, key := &c.tasks.byID, params.Object("_meta").Object(wire.MetaRelatedTask).Text("taskId")
	switch {
	case isStatus:
		key = params.Text("taskId")
	case m.Method == wire.MethodProgress && c.calls.get(params.Get(wire.MetaProgress)) == nil:
		routes, key = &c.tasks.byToken, requestKey(params.Get(wire.MetaProgress))
	case key == "", !m.IsRequest() && m.Method != wire.MethodLog:
		return false
	}
	task, known := routes.Load(key)
	switch {
	case known && m.IsRequest():
		c.answer(m, task.(*call))
	case known:
		task.(*call).caller.notify(m)
	case origin != nil && !isStatus:
		return false // The stream that it came on says whose it is.
	case m.IsRequest():
		c.answerOnceCreated(m, key)
	}
	return true
}

// answerOnceCreated answers a request that may have overtaken the result which names its task.
func (c *conn) answerOnceCreated(m wire.Message, id string) {
	ctx, cancel := context.WithTimeout(c.workers.ctx, probeTimeout)
	if !c.calls.addServerRequest(m.ID, cancel) {
		cancel()
		return
	}
	c.workers.start(func() {
		origin := &call{noRelay: true}
		for waiting := true; waiting; {
			waiting = c.tasks.creating.Load() > 0
			if task, known := c.tasks.byID.Load(id); known {
				origin = task.(*call)
				break
			}
			waiting = waiting && sleep(ctx, time.Millisecond) == nil
		}
		withdrawn := errors.Is(ctx.Err(), context.Canceled)
		c.calls.cancelServerRequest(m.ID)
		if !withdrawn {
			c.answer(m, origin)
		}
	})
}
