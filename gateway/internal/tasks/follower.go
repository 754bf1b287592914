package tasks

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/audit"
	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// lease is how long the tasks of a process that has died wait to be taken over.
const lease = 10 * time.Second

var (
	errStopped = errors.New("the gateway stopped while the task ran")
	errTooLong = fmt.Errorf("the task ran for %v, which is the limit", maxLifetime)
)

// A follower keeps a task's row in step with its remote.
type follower struct {
	m      *Manager
	id     string // names it in the lease
	key    ledger.TaskKey
	remote *remote
	stop   context.CancelCauseFunc // ends remote.Lifetime
	stored chan struct{}           // closed once the row exists
	// session is that of the client which last asked about the task, if it takes notifications of 2025-11-25.
	session atomic.Pointer[endpoint.Session]
}

// newFollower returns a follower that keeps the span of ctx, and not its end.
func (m *Manager) newFollower(ctx context.Context, p *peer.Peer, key ledger.TaskKey, upstream string) *follower {
	ctx, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	f := &follower{m: m, id: rand.Text(), key: key, remote: m.newRemote(ctx, upstream, p), stop: stop, stored: make(chan struct{})}
	f.remote.Ask, f.remote.stored = f.ask, true
	f.remote.deliver(func(method string, params json.RawMessage) {
		if fields, err := wire.ParseObject(params); err == nil && !p.Stateless() && p.Session() != nil {
			if method == wire.MethodProgress { // The call's token lasts as long as its task.
				fields = fields.With(wire.MetaProgress, p.Request.Meta.Get(wire.MetaProgress))
			}
			p.Session().Notify(method, relateTo(key.ID, fields.JSON()))
		}
	})
	f.heardFrom(p)
	return f
}

// heardFrom takes up the caller's latest credential, since the call's may expire.
// The client stays the same, and with it the instance that has the task.
func (f *follower) heardFrom(p *peer.Peer) {
	if p.Request == nil {
		return
	}
	if p.Request.Client.Revision.HasCoreTasks() {
		f.session.Store(p.Session())
	}
	if first := f.remote.peer.Load().Request; first != nil {
		in := *p.Request
		in.Client, in.Session = first.Client, first.Session
		f.remote.peer.Store(&peer.Peer{Caller: p.Caller, Request: &in})
	}
}

// start sends a call whose client takes a task, and follows the task if there is one.
func (m *Manager) start(ctx context.Context, call *catalog.Call, record *audit.Record, request backend.Request) outcome.Outcome {
	p := request.Peer
	t := newTask(p, replyOf(call, record))
	f := m.newFollower(ctx, p, ledger.TaskKey{Owner: ownerOf(call.View.Catalog, p), ID: t.ID}, t.Call.Upstream)
	r := f.remote
	first, o := r.create(ctx, call, record, request)
	if first == nil {
		f.stop(nil)
		return o
	}
	t.Credential = r.credential
	t.Run = &run{
		Follower: f.id, LeaseUntil: time.Now().Add(lease),
		Tool: call.Entry.Tool.Name, ID: r.ID, Session: r.Session, Revision: r.Revision, Record: record.Saved(),
	}
	t.TTL, t.PollInterval, t.Message = first.ttl, first.pollInterval, first.message
	if err := m.add(r.Lifetime, f.key, t); err != nil {
		m.Log.Error("cannot store a task, so it is cancelled", "id", record.ID(), "error", err)
		r.cancel(r.Lifetime)
		f.stop(nil)
		return lost(errors.New("the gateway cannot store the task, and has asked the server to cancel it"))
	}
	created, _ := wire.ParseObject(o.Result)
	result := reference(t.ID, created.Object("_meta"))
	f.launch(t, record, func() *catalog.Call { return call })
	return outcome.Outcome{Kind: ledger.OK, Result: result, Running: true}
}

// adopt sees to it that a task which its caller asks about has a follower.
func (m *Manager) adopt(ctx context.Context, p *peer.Peer, key ledger.TaskKey, t *task) {
	m.mu.Lock()
	f := m.followers[key.ID]
	m.mu.Unlock()
	if f != nil {
		f.heardFrom(p)
		return
	}
	if t.Run == nil || time.Now().Before(t.Run.LeaseUntil) {
		return
	}
	f = m.newFollower(ctx, p, key, t.Call.Upstream)
	r := f.remote
	r.ID, r.Session, r.Revision, r.credential = t.Run.ID, t.Run.Session, t.Run.Revision, t.Credential
	taken, err := m.update(r.Lifetime, key, func(t *task) error {
		if t.Run == nil || time.Now().Before(t.Run.LeaseUntil) {
			return wire.ErrTaskTakenOver
		}
		t.Run.Follower, t.Run.LeaseUntil = f.id, time.Now().Add(lease)
		if !r.extension() {
			clear(t.Inputs) // They were requests to the other process, which alone could answer them.
		}
		return nil
	})
	if err != nil {
		f.stop(nil)
		return
	}
	*t = *taken
	_, record := m.Audit.Resume(r.Lifetime, m.Registry.Current(), t.Call.ID, t.Run.Record)
	f.launch(taken, record, func() *catalog.Call { return m.callOf(taken) })
}

// callOf returns as much of a call as the check of its result needs, or nil if its tool is gone.
func (m *Manager) callOf(t *task) *catalog.Call {
	c := m.Registry.Current()
	for _, e := range c.Entries {
		if e.Upstream.Name == t.Call.Upstream && e.Tool.Name == t.Run.Tool {
			return &catalog.Call{View: &catalog.View{Catalog: c}, Entry: e}
		}
	}
	return nil
}

// launch follows the task in the background, and then finishes its record.
func (f *follower) launch(t *task, record *audit.Record, call func() *catalog.Call) {
	m := f.m
	close(f.stored)
	m.count(f.key.Owner, 1)
	m.holdSession(f.remote)
	m.mu.Lock()
	m.followers[f.key.ID] = f
	m.mu.Unlock()
	m.spawn(func() {
		ctx := f.remote.Lifetime
		var watching sync.WaitGroup
		watching.Go(func() { f.watchRow(ctx) })
		unhook := context.AfterFunc(m.ctx, func() { f.stop(errStopped) })

		o := f.follow(ctx, t)
		if call := call(); call != nil {
			o = call.CheckOutput(record.ID(), o)
		}
		// A task that is left to another process still needs its session.
		left := f.finish(ctx, t, record, o)
		if cleanup := context.WithoutCancel(ctx); left == nil {
			f.clearHandOver(cleanup)
			m.releaseSession(cleanup, f.remote)
		}

		unhook()
		f.stop(left)
		watching.Wait()
		m.count(f.key.Owner, -1)
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.followers, f.key.ID)
	})
}

// update changes the row, if this is still its follower.
func (f *follower) update(ctx context.Context, change func(*task)) (*task, error) {
	return f.m.update(ctx, f.key, func(t *task) error {
		if t.Run == nil || t.Run.Follower != f.id {
			return wire.ErrTaskTakenOver
		}
		change(t)
		return nil
	})
}

// follow writes what the upstream reports into the row, and into t, until the task ends.
func (f *follower) follow(ctx context.Context, t *task) outcome.Outcome {
	limited, cancel := context.WithDeadlineCause(ctx, t.Created.Add(maxLifetime), errTooLong)
	defer cancel()
	written := ""
	timeout := func(latest report) time.Duration { return max(latest.ttl, unansweredTimeout) }
	o := f.remote.follow(limited, report{status: working, ttl: t.TTL, pollInterval: t.PollInterval}, timeout, func(latest report) {
		t.TTL, t.Message = latest.ttl, latest.message
		news := fmt.Sprintf("%q %v %v %s", latest.message, latest.ttl, latest.pollInterval, latest.requests.JSON())
		if news == written || latest.status.terminal() {
			return
		}
		if _, err := f.update(ctx, func(t *task) { f.apply(t, latest) }); err == nil {
			written = news
		}
	})
	if limited.Err() != nil && ctx.Err() == nil {
		f.remote.cancel(ctx)
	}
	return o
}

func (f *follower) apply(t *task, latest report) {
	if t.Status.terminal() {
		return
	}
	t.Message, t.TTL, t.PollInterval = latest.message, latest.ttl, latest.pollInterval
	if !f.remote.extension() {
		return
	}
	requests := latest.requests[:min(len(latest.requests), maxInputs)]
	maps.DeleteFunc(t.Inputs, func(key string, _ input) bool { return requests.Get(key) == nil })
	for _, request := range requests {
		if _, known := t.Inputs[request.Key]; !known {
			t.Inputs[request.Key] = input{Request: request.Value}
		}
	}
}

// finish records the outcome, and then shows it to the client. If the task is left
// to another process instead, it returns the reason.
func (f *follower) finish(ctx context.Context, t *task, record *audit.Record, o outcome.Outcome) error {
	stopped := errors.Is(context.Cause(ctx), errStopped) && o.Kind == ledger.Unknown
	cleanup := context.WithoutCancel(ctx)
	if _, err := f.update(cleanup, func(t *task) { t.Run.LeaseUntil = time.Now().Add(lease) }); errors.Is(err, wire.ErrTaskTakenOver) {
		f.m.Log.Info("another process has taken a task over", "id", record.ID())
		record.Disown(cleanup)
		return wire.ErrTaskTakenOver
	}
	if stopped {
		record.FinishTask(cleanup, outcome.Failed(fmt.Errorf("%w: %w, and its caller has not had its result since", upstreams.ErrOutcomeUnknown, errStopped)))
		_, _ = f.update(cleanup, func(t *task) { t.Run.LeaseUntil = time.Time{} }) // Failing that, the lease runs out.
		return errStopped
	}
	record.FinishTask(cleanup, o)
	for {
		end, err := f.m.storeResult(cleanup, f.key, t, o, t.Run.Record.Keyed)
		var ended *task
		if err == nil {
			ended, err = f.update(cleanup, func(row *task) {
				if !row.Status.terminal() {
					row.Message = t.Message
				}
				end(row)
			})
		}
		switch {
		case err == nil:
			f.announce(ended)
			return nil
		case errors.Is(err, ledger.ErrNoTask):
			return nil
		case errors.Is(err, wire.ErrTaskTakenOver):
			return err
		}
		f.m.Log.Error("cannot store the result of a task; mcpgate keeps trying", "id", record.ID(), "error", err)
		select {
		case <-time.After(lease):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// watchRow renews the lease, and acts on what clients write into the row.
func (f *follower) watchRow(ctx context.Context) {
	var announced time.Time
	for t, err := range f.m.watch(ctx, f.key) {
		switch {
		case err != nil:
			f.stop(err)
			return
		case t.Run == nil || t.Run.Follower != f.id:
			f.stop(wire.ErrTaskTakenOver)
			return
		case time.Until(t.Run.LeaseUntil) < lease*2/3:
			_, _ = f.update(ctx, func(t *task) { t.Run.LeaseUntil = time.Now().Add(lease) }) // The next round tries again.
		}
		if t.Updated.After(t.Created) && t.Updated.After(announced) && !t.Status.terminal() {
			announced = t.Updated
			f.announce(t)
		}
		if t.Cancel == cancelRequested {
			f.cancel(ctx)
		} else if f.remote.extension() {
			f.deliverAnswers(ctx, t)
		}
	}
}

func (f *follower) announce(t *task) {
	if session := f.session.Load(); session != nil {
		session.Notify(wire.MethodTaskStatus, t.describe(false).JSON())
	}
}

// cancel passes a cancellation on. If the upstream cannot be reached, the next round tries again.
func (f *follower) cancel(ctx context.Context) {
	o := f.remote.cancel(ctx)
	if o.Err != nil && o.RPCError == nil {
		return
	}
	// A client expects its next tasks/get to say what the upstream's would.
	limited, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	latest, _ := f.remote.poll(limited)
	reached := cancelAccepted
	if latest.status.terminal() {
		reached = cancelEnding
	} else if o.Err != nil {
		reached = cancelRefused
	}
	_, _ = f.update(ctx, func(t *task) { t.Cancel = reached })
}
