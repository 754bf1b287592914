package tasks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/audit"
	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/credential"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A reference is the result of a call that was answered with a task, on its way to
// [Manager.Deliver]. It is what an idempotency key stores, so that a repeat gets the
// same task in whichever form its client takes.
const referenceKey = "mcpgate/task"

func reference(id string, meta wire.Object) json.RawMessage {
	fields := wire.Object{{Key: referenceKey, Value: wire.String(id)}}
	if meta = meta.Without(wire.MetaRelatedTask); len(meta) > 0 {
		fields = fields.With("_meta", meta.JSON())
	}
	return fields.JSON()
}

func isReference(result json.RawMessage) bool {
	return bytes.HasPrefix(result, []byte(`{"`+referenceKey+`":`))
}

// Forward has a tool that supports tasks run once. If the client is to get
// a task, the outcome is Running, and the record is finished when the task ends.
// Otherwise it is the call's own, and its result has been checked.
func (m *Manager) Forward(ctx context.Context, call *catalog.Call, record *audit.Record, request backend.Request) outcome.Outcome {
	p, u := call.View.Peer, call.Entry.Upstream
	detach := request.Direct && m.takesTask(p)
	// A client that takes no task gets a plain call wherever the server allows one.
	if !detach && call.Entry.Tasks != catalog.TasksRequired {
		o, took := u.Send(ctx, request)
		record.AddUpstreamTime(took)
		if !retriesAsTask(call, request, o) {
			return call.CheckOutput(record.ID(), o)
		}
	}
	owner := ownerOf(call.View.Catalog, p)
	defer m.count(owner, -1)
	if m.count(owner, 1) > maxRunning && call.Entry.Tasks.Declared() {
		return outcome.Failed(fmt.Errorf("%w: the caller has %d tasks running, which is the limit; wait for one, or cancel it", upstreams.ErrNotSent, maxRunning))
	}
	if s := call.Entry.Tasks; (s == catalog.TasksOptional || s == catalog.TasksRequired) && u.Listing.Revision != string(wire.Stateless) {
		request.Params = request.Params.With("task", requestedTask(p).JSON())
	}

	var o outcome.Outcome
	if detach {
		o = m.start(ctx, call, record, request)
	} else {
		o = m.runInCall(ctx, call, record, request)
	}
	if o.Running {
		return o
	}
	o = call.CheckOutput(record.ID(), o)
	if detach && m.demandsTask(p) && o.Err == nil {
		o.Result = m.storeEnded(ctx, call.View, idOf(request.Credential), o, replyOf(call, record), record.Saved().Keyed)
	}
	return o
}

// retriesAsTask reports whether a plain call was refused for lack of the extension, and
// is to be sent again with it. The conformance suite demands that a stateless client gets
// that refusal. So it is passed on where the gateway stands in for the server, under the
// server's own name for the tool, unless the client asks for progress and so will wait.
func retriesAsTask(call *catalog.Call, request backend.Request, o outcome.Outcome) bool {
	if o.RPCError == nil || !wire.IsMissingExtension(o.RPCError.Raw, wire.ExtensionTasks) {
		return false
	}
	p, standsIn := request.Peer, request.Direct && call.Name == call.Entry.Tool.Name
	return !standsIn || !p.Stateless() || hasExtension(p) || !wire.Absent(p.Request.Meta.Get(wire.MetaProgress))
}

// requestedTask returns the "task" of a call in 2025-11-25, with the client's ttl if it gave one.
func requestedTask(p *peer.Peer) wire.Object {
	if p.Request == nil || p.Stateless() {
		return nil
	}
	ttl := milliseconds(p.Request.Params.Object("task").Get("ttl"), 0, 0, maxLifetime)
	if ttl == 0 {
		return nil
	}
	return wire.Object{{Key: "ttl", Value: fmt.Append(nil, ttl.Milliseconds())}}
}

func replyOf(call *catalog.Call, record *audit.Record) outcome.Call {
	return outcome.Call{ID: record.ID(), Tool: call.Entry.Name, Upstream: call.Entry.Upstream.Name, Repairs: call.Repairs}
}

// create sends the call. It returns no report unless the upstream made a task.
func (r *remote) create(ctx context.Context, call *catalog.Call, record *audit.Record, request backend.Request) (*report, outcome.Outcome) {
	r.credential, r.stored = idOf(request.Credential), r.stored || request.Stored
	request.Task, request.Stored = &r.Task, r.stored
	o, took := call.Entry.Upstream.Send(ctx, request)
	record.AddUpstreamTime(took)
	if r.ID == "" || o.Err != nil {
		return nil, o
	}
	return new(r.read(wire.Revision(r.Revision).CreatedTask(o.Result))), o
}

// storeEnded makes a task of an outcome that is already known, for a client that
// can be given nothing else, and returns its reference. Failing that, the client
// is better off with the plain result than with none.
func (m *Manager) storeEnded(ctx context.Context, view *catalog.View, credentialID string, o outcome.Outcome, call outcome.Call, keyed bool) json.RawMessage {
	ctx = context.WithoutCancel(ctx)
	t := newTask(view.Peer, call)
	t.TTL = milliseconds(requestedTask(view.Peer).Get("ttl"), time.Hour, 0, maxLifetime)
	if o.Err != nil { // Refusals are not rate limited, and must not pile up.
		t.TTL = min(t.TTL, refusalLifetime)
	}
	t.PollInterval, t.Credential = minPoll, credentialID
	key := ledger.TaskKey{Owner: ownerOf(view.Catalog, view.Peer), ID: t.ID}
	end, err := m.storeResult(ctx, key, t, o, keyed)
	if err == nil {
		end(t)
		err = m.add(ctx, key, t)
	}
	if err != nil {
		m.Log.Error("cannot store a task, so its client gets a plain result", "id", call.ID, "error", err)
		return o.Result
	}
	return reference(t.ID, nil)
}

// Deliver puts the outcome of a call, which is recorded by now, in the form that its
// client takes. It leaves alone any outcome that has nothing to do with tasks.
// own is the caller's credential for the upstream, if the call got as far as finding one.
func (m *Manager) Deliver(ctx context.Context, call *catalog.Call, own *credential.Credential, o outcome.Outcome, reply outcome.Call) (outcome.Outcome, outcome.Call) {
	if call.Entry == nil || m.Audit.Ledger == nil || call.Entry.Tasks == catalog.TasksForbidden && o.Kind != ledger.Replayed {
		return o, reply
	}
	p, result := call.View.Peer, o.Result
	if !isReference(result) && call.Entry.Tasks != catalog.TasksForbidden && m.demandsTask(p) {
		if _, err := o.Reply(reply); err == nil { // A refusal must reach the model too.
			if credential.IsRefusal(o.Err) { // It may have ended the credential, and says how to get another.
				own = nil
			}
			result = m.storeEnded(ctx, call.View, idOf(own), o, reply, false)
		}
	}
	if !isReference(result) {
		return o, reply
	}

	fields, _ := wire.ParseObject(result)
	key := ledger.TaskKey{Owner: ownerOf(call.View.Catalog, p), ID: fields.Text(referenceKey)}
	t, err := m.load(ctx, key)
	switch {
	case err == nil && m.takesTask(p):
		return outcome.Of(t.created(p.Stateless(), fields.Get("_meta")), nil), outcome.Call{}
	case err == nil:
		// This repeats a key, and the task is not this call's to cancel.
		if result, err = m.awaitResult(ctx, p, key, ""); err == nil {
			return outcome.Of(withMeta(result, fields.Object("_meta")), nil), outcome.Call{}
		}
	}
	if answer, ok := errors.AsType[*wire.Error](err); ok {
		return outcome.Failed((*upstreams.RPCError)(answer)), reply
	}
	return lost(fmt.Errorf("the call was answered with a task, which cannot be read: %w", err)), reply
}

func withMeta(result json.RawMessage, more wire.Object) json.RawMessage {
	fields, err := wire.ParseObject(result)
	if err != nil {
		return result
	}
	meta := fields.Object("_meta")
	for _, member := range more {
		meta = meta.With(member.Key, member.Value)
	}
	return fields.With("_meta", meta.JSON()).JSON()
}
