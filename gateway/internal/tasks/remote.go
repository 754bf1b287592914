package tasks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/gateway/internal/registry"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	// An upstream is polled as often as it asks, within these bounds.
	defaultPoll = time.Second
	minPoll     = 50 * time.Millisecond
	maxPoll     = time.Minute
	maxBackoff  = 15 * time.Second
	// pollTimeout bounds a tasks/get, and commandTimeout a tasks/update or tasks/cancel.
	pollTimeout    = 30 * time.Second
	commandTimeout = 3 * time.Second
)

var errCancelled = fmt.Errorf("%w: the task was cancelled", upstreams.ErrOutcomeUnknown)

// A remote is a task at an upstream, in either form.
type remote struct {
	upstreams.Task
	registry   *registry.Registry
	upstream   string
	credential string // as in [task]
	stored     bool   // as in [backend.Request]
	// peer is on whose behalf the upstream is asked.
	peer atomic.Pointer[peer.Peer]
	// wake cuts the wait for the next poll short.
	wake chan struct{}
	// sessionLeft says that the task's session has no connection that would delete it.
	sessionLeft atomic.Bool
}

// A report is what an upstream says of its task.
type report struct {
	status            status
	message           string
	ttl, pollInterval time.Duration
	// Only the extension has these.
	requests      wire.Object
	result, error json.RawMessage
}

func (m *Manager) newRemote(lifetime context.Context, upstream string, p *peer.Peer) *remote {
	r := &remote{Task: upstreams.Task{Lifetime: lifetime}, registry: m.Registry, upstream: upstream, wake: make(chan struct{}, 1)}
	r.SessionLeft = func() { r.sessionLeft.Store(true) }
	r.peer.Store(p)
	return r
}

// deliver has the upstream's notifications go to notify, but for those of the status,
// which only bring on the next poll.
func (r *remote) deliver(notify func(method string, params json.RawMessage)) {
	r.Notify = func(method string, params json.RawMessage) {
		if method == wire.MethodTaskStatus || method == wire.MethodTaskChanged {
			signal(r.wake)
		} else {
			notify(method, params)
		}
	}
}

func (r *remote) extension() bool { return r.Revision == string(wire.Stateless) }

func (r *remote) read(task wire.Object) report {
	unit := ""
	if r.extension() {
		unit = "Ms"
	}
	return report{
		status: status(task.Text("status")), message: fmt.Sprintf("%.4096s", task.Text("statusMessage")),
		ttl:          milliseconds(task.Get("ttl"+unit), maxLifetime, 0, maxLifetime),
		pollInterval: milliseconds(task.Get("pollInterval"+unit), defaultPoll, minPoll, maxPoll),
		requests:     task.Object("inputRequests"), result: task.Get("result"), error: task.Get("error"),
	}
}

// route finds the upstream anew for each request, since a task can outlast a reload.
// The peer is without its session once that has ended.
func (r *remote) route() (*catalog.Upstream, *peer.Peer, error) {
	u, p := r.registry.Current().Upstream(r.upstream), r.peer.Load()
	if u == nil {
		return nil, nil, &upstreams.RPCError{Code: wire.CodeInvalidParams, Message: "it is no longer in the configuration"}
	}
	if session := p.Session(); session != nil && session.Context().Err() != nil {
		if u.Backend.EndsWithSession() {
			return nil, nil, &upstreams.RPCError{Code: wire.CodeInvalidParams, Message: "its process ended with the client's session"}
		}
		in := *p.Request
		in.Session = nil
		p = &peer.Peer{Caller: p.Caller, Request: &in}
	}
	return u, p, nil
}

func (r *remote) send(ctx context.Context, timeout time.Duration, method string, params ...wire.Member) outcome.Outcome {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	u, p, err := r.route()
	if err != nil {
		return outcome.Failed(err)
	}
	own, err := credentialAt(ctx, u, p)
	if err != nil {
		return outcome.Failed(err)
	}
	if idOf(own) != r.credential {
		return outcome.Failed(&upstreams.RPCError{Code: wire.CodeInvalidParams, Message: "the credential that it was made with is gone"})
	}
	o, _ := u.Send(ctx, backend.Request{
		Peer: p, Credential: own, Method: method, Task: &r.Task, Stored: r.stored,
		Params: append(wire.Object{{Key: "taskId", Value: wire.String(r.ID)}}, params...),
	})
	return o
}

func (r *remote) poll(ctx context.Context) (report, outcome.Outcome) {
	o := r.send(ctx, pollTimeout, wire.MethodGetTask)
	task, _ := wire.ParseObject(o.Result)
	latest := r.read(task)
	if o.Err == nil && latest.status != working && latest.status != inputRequired && !latest.status.terminal() {
		o = outcome.Failed(fmt.Errorf("it gave the task the status %.32q", latest.status))
	}
	return latest, o
}

func (r *remote) cancel(ctx context.Context) outcome.Outcome {
	defer signal(r.wake)
	return r.send(ctx, commandTimeout, wire.MethodCancelTask)
}

func (r *remote) answer(ctx context.Context, responses wire.Object) outcome.Outcome {
	defer signal(r.wake)
	return r.send(ctx, commandTimeout, wire.MethodUpdateTask, wire.Member{Key: "inputResponses", Value: responses.JSON()})
}

// follow polls the task until it ends, and returns what a plain call would have
// come to. It gives up when ctx ends, or when the upstream has not answered for the
// time that timeout gives. observe gets each report.
func (r *remote) follow(ctx context.Context, latest report, timeout func(report) time.Duration, observe func(report)) outcome.Outcome {
	fetch := &resultFetch{}
	defer fetch.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for heard := time.Now(); ; {
		next, o := r.poll(ctx)
		if o.Err == nil {
			latest = next
			observe(latest)
		}
		ended, forgotten := latest.status.terminal(), o.RPCError != nil && o.RPCError.Code == wire.CodeInvalidParams
		fault := o.Err
		if ended {
			fault = cmp.Or(fault, fetch.fault)
		}
		switch {
		case ctx.Err() != nil:
			return lost(context.Cause(ctx))
		case o.Err == nil && latest.status == cancelled:
			return outcome.Failed(errCancelled)
		case o.Err == nil && ended && r.extension():
			return latest.outcome()
		case fetch.answer != nil && (ended || forgotten || fetch.answer.Err == nil):
			return withStatus(latest.status, *fetch.answer)
		case forgotten && fetch.done == nil:
			return lost(fmt.Errorf("the server no longer has the task: %.256s", o.RPCError.Message))
		case fault == nil:
			heard = time.Now()
		case errors.Is(fault, wire.ErrTooLarge), time.Since(heard) > timeout(latest):
			return lost(fmt.Errorf("the task cannot be followed: %.256s", strings.TrimPrefix(fault.Error(), upstreams.ErrOutcomeUnknown.Error()+": ")))
		}
		if o.Err == nil && !r.extension() && latest.status != working {
			fetch.start(ctx, r)
		}

		// The longer the upstream has failed, the less often it is tried.
		pause := time.After(max(latest.pollInterval, min(time.Since(heard)/2, maxBackoff)))
		for waiting := true; waiting; {
			waiting = false
			select {
			case o := <-fetch.done:
				fetch.take(o)
				if fetch.answer != nil && ended {
					return withStatus(latest.status, o)
				}
				waiting = o.Err != nil // The next poll tells the call's own error from a cancellation.
			case <-pause:
			case <-r.wake:
			case <-ctx.Done():
			}
		}
	}
}

// A resultFetch is the tasks/result of 2025-11-25, which brings a task's requests for
// input as well as its result. It is open only when the task has one or the other.
type resultFetch struct {
	running sync.WaitGroup
	done    chan outcome.Outcome // nil unless a request is open
	// The last request left one of these.
	answer *outcome.Outcome
	fault  error
}

func (f *resultFetch) start(ctx context.Context, r *remote) {
	if f.done == nil {
		done := make(chan outcome.Outcome, 1)
		f.done = done
		f.running.Go(func() { done <- r.send(ctx, maxLifetime, wire.MethodTaskResult) })
	}
}

func (f *resultFetch) take(o outcome.Outcome) {
	f.done, f.answer, f.fault = nil, nil, o.Err
	if o.Err == nil || o.RPCError != nil && o.RPCError.Raw != nil {
		f.answer, f.fault = &o, nil
	}
}

// outcome is that of a task of the extension that has completed or failed.
func (r report) outcome() outcome.Outcome {
	switch {
	case r.status == completed && len(r.result) > 0 && r.result[0] == '{':
		return withStatus(completed, outcome.Of(r.result, nil))
	case r.status == failed && len(r.error) > 0 && r.error[0] == '{':
		return outcome.Failed(new(upstreams.RPCError(wire.ReadError(r.error))))
	}
	return lost(fmt.Errorf("the server says that the task has %s, and no more: %.256s", r.status, cmp.Or(r.message, "no message")))
}

// withStatus makes a task's result a call's. The status of 2025-11-25 can say that
// a tool failed where its result does not.
func withStatus(s status, o outcome.Outcome) outcome.Outcome {
	if o.Err != nil {
		return o
	}
	if o.NoEffect {
		return lost(errors.New("the task's result is a request for input"))
	}
	if fields, err := wire.ParseObject(o.Result); err == nil && s == failed && o.Kind == ledger.OK {
		o.Result = fields.With("isError", json.RawMessage("true")).JSON()
	}
	return outcome.Of(relateTo("", o.Result), nil)
}

// lost is the outcome of a task whose end is not known. The cause is only quoted,
// since that a poll was not sent does not mean that the call was not.
func lost(cause error) outcome.Outcome {
	return outcome.Failed(fmt.Errorf("%w: %s", upstreams.ErrOutcomeUnknown, cause.Error()))
}
