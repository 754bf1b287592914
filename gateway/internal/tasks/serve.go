package tasks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	pageSize = 100
	// cancelWait is how long tasks/cancel waits to hear that the upstream has it.
	cancelWait = lease + commandTimeout
)

// Serve answers a client's request about its tasks.
func (m *Manager) Serve(ctx context.Context, p *peer.Peer) (json.RawMessage, error) {
	method := p.Request.Method
	c, _ := m.Registry.Await(ctx, p, func(*catalog.Catalog) bool { return true })
	core := method == wire.MethodTaskResult || method == wire.MethodListTasks
	extension := method == wire.MethodUpdateTask || method == endpoint.MethodWatchTask
	switch {
	case m.Audit.Ledger == nil, p.Stateless() && core, !p.Stateless() && extension,
		method == endpoint.MethodWatchTask && p.Request.Params.Get("_meta") != nil: // A client wrote that one itself.
		return nil, wire.MethodNotFound(method)
	case p.Stateless() && !hasExtension(p):
		return nil, m.ifOffered(c, p, wire.MissingExtension(wire.ExtensionTasks))
	case method == wire.MethodListTasks && !m.offered(c, p):
		return nil, wire.MethodNotFound(method)
	}

	result, err := m.serve(ctx, c, p)
	if errors.Is(err, ledger.ErrNoTask) {
		// Another caller's task gets the same words as one that never was.
		return nil, m.ifOffered(c, p, wire.Errorf(wire.CodeInvalidParams, "params: you have no task with this taskId, or it has expired"))
	}
	return result, err
}

func (m *Manager) ifOffered(c *catalog.Catalog, p *peer.Peer, err error) error {
	if !m.offered(c, p) {
		return wire.MethodNotFound(p.Request.Method)
	}
	return err
}

func (m *Manager) serve(ctx context.Context, c *catalog.Catalog, p *peer.Peer) (json.RawMessage, error) {
	key := ledger.TaskKey{Owner: ownerOf(c, p), ID: p.Request.Params.Text("taskId")}
	if p.Request.Method == wire.MethodListTasks {
		return m.list(ctx, p, key.Owner)
	}
	t, err := m.load(ctx, key)
	switch {
	case errors.Is(err, ledger.ErrNoTask), err == nil && !inScope(p, t):
		return nil, ledger.ErrNoTask
	case err != nil:
		return nil, m.unavailable(err)
	}
	if same, err := m.hasCredentialOf(ctx, p, t); !same {
		return nil, cmp.Or(err, ledger.ErrNoTask)
	}
	m.adopt(ctx, p, key, t)

	const empty = "{}"
	switch p.Request.Method {
	case wire.MethodTaskResult:
		return m.awaitResult(ctx, p, key, key.ID)
	case wire.MethodCancelTask:
		return m.cancel(ctx, p, key)
	case wire.MethodUpdateTask:
		return json.RawMessage(empty), m.takeAnswers(ctx, p, key)
	case endpoint.MethodWatchTask:
		m.spawn(func() { m.notifyListener(p, key) })
		return json.RawMessage(empty), nil
	}
	if !p.Stateless() {
		return t.describe(false).JSON(), nil
	}
	return m.detailed(ctx, key, t)
}

// inScope keeps /mcp/NAME, for which a credential may be, to the tasks of that upstream.
func inScope(p *peer.Peer, t *task) bool {
	scope := p.Request.Client.Scope
	return scope == "" || scope == t.Call.Upstream
}

// unavailable keeps where the ledger is from the client.
func (m *Manager) unavailable(err error) error {
	if err == nil || errors.Is(err, ledger.ErrNoTask) {
		return err
	}
	m.Log.Error("cannot serve a request about a task", "error", err)
	return errors.New("the gateway cannot reach its tasks, and its log says why; try again later")
}

// detailed returns the extension's DetailedTask.
func (m *Manager) detailed(ctx context.Context, key ledger.TaskKey, t *task) (json.RawMessage, error) {
	fields := t.describe(true)
	if requests := t.unanswered(); requests != nil {
		fields = fields.With("inputRequests", requests.JSON())
	}
	if t.Status == completed || t.Status == failed {
		reply, err := m.loadReply(ctx, key)
		if err != nil {
			return nil, m.unavailable(err)
		}
		if t.Status == completed {
			reply.Value = wire.Stateless.Result(wire.MethodCallTool, reply.Value)
		}
		fields = append(fields, reply)
	}
	return fields.JSON(), nil
}

// awaitResult waits for a task's end, and meanwhile puts its requests to the client.
// With an id, they and the result are marked as that task's.
func (m *Manager) awaitResult(ctx context.Context, p *peer.Peer, key ledger.TaskKey, id string) (json.RawMessage, error) {
	asking := questions{peer: p}
	defer asking.wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for t, err := range m.watch(ctx, key) {
		switch {
		case err != nil:
			return nil, err
		case t.Status == cancelled:
			return nil, wire.Errorf(wire.CodeInvalidParams, "the task was cancelled, and has no result")
		case t.Status.terminal():
			reply, err := m.loadReply(ctx, key)
			if err != nil {
				return nil, m.unavailable(err)
			} else if t.Status == failed {
				return nil, new(wire.ReadError(reply.Value))
			}
			return relateTo(id, reply.Value), nil
		}
		m.adopt(ctx, p, key, t)
		// Only a server of 2025-11-25 can be told that a request failed.
		takesErrors := t.Run != nil && t.Run.Revision != string(wire.Stateless)
		asking.ask(ctx, t.unanswered(), id, func(name string, result json.RawMessage, err error) {
			answer := input{Result: result}
			if _, refused := errors.AsType[*wire.Error](err); refused && takesErrors {
				answer, err = input{Error: errorObject(err)}, nil
			}
			if err == nil {
				err = m.unavailable(m.answer(ctx, key, map[string]input{name: answer}))
			}
			if err != nil {
				stop(fmt.Errorf("the task still needs input: %s", err.Error()))
			}
		})
	}
	return nil, context.Cause(ctx)
}

func (m *Manager) takeAnswers(ctx context.Context, p *peer.Peer, key ledger.TaskKey) error {
	responses := p.Request.Params.Object("inputResponses")
	if responses == nil {
		return wire.Errorf(wire.CodeInvalidParams, `params: "inputResponses" must be an object, with the keys of the task's "inputRequests"`)
	}
	answers := make(map[string]input, len(responses))
	for _, response := range responses {
		if response.Value[0] != '{' {
			return wire.Errorf(wire.CodeInvalidParams, "params: the response %.64q must be an object", response.Key)
		}
		answers[response.Key] = input{Result: response.Value}
	}
	return m.unavailable(m.answer(ctx, key, answers))
}

// cancel has the follower cancel a task. The extension only acknowledges that, while
// 2025-11-25 promises that the task is then cancelled for good.
func (m *Manager) cancel(ctx context.Context, p *peer.Peer, key ledger.TaskKey) (json.RawMessage, error) {
	ended := false
	_, err := m.update(ctx, key, func(t *task) error {
		if ended = t.Status.terminal(); !ended {
			t.Cancel = cancelRequested
		}
		return nil
	})
	if err != nil {
		return nil, m.unavailable(err)
	}
	limited, cancel := context.WithTimeout(ctx, cancelWait)
	defer cancel()
	for t, err := range m.watch(limited, key) {
		if err != nil || t.Status.terminal() || t.Cancel == cancelAccepted || t.Cancel == cancelRefused {
			break // If time ran out, the follower keeps trying.
		}
		m.adopt(ctx, p, key, t)
	}
	if p.Stateless() {
		return json.RawMessage("{}"), nil
	}

	t, err := m.update(ctx, key, func(t *task) error {
		if !t.Status.terminal() && t.Cancel != cancelRefused {
			t.Status = cancelled
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, m.unavailable(err)
	case !t.Status.terminal():
		return nil, fmt.Errorf("upstream %q refuses to cancel the task, which goes on", t.Call.Upstream)
	case ended || t.Status != cancelled:
		return nil, wire.Errorf(wire.CodeInvalidParams, "the task cannot be cancelled, since its status is already %s", t.describe(false).Get("status"))
	}
	return t.describe(false).JSON(), nil
}

// list answers tasks/list. Its cursor is the id of the last task that was listed.
func (m *Manager) list(ctx context.Context, p *peer.Peer, owner string) (json.RawMessage, error) {
	after := ledger.TaskKey{Owner: owner, ID: p.Request.Params.Text("cursor")}
	if cursor := p.Request.Params.Get("cursor"); !wire.Absent(cursor) && string(cursor) != `""` && !idPattern.MatchString(after.ID) {
		return nil, wire.Errorf(wire.CodeInvalidParams, "the cursor is not one that tasks/list gave; leave it out to start again")
	}
	var tasks []json.RawMessage
	for listing := listingOf(p); ; {
		bodies, err := m.Audit.Ledger.Tasks.List(ctx, after, pageSize)
		if err != nil {
			return nil, m.unavailable(err)
		}
		for _, body := range bodies {
			t, err := decode(body)
			if err != nil {
				return nil, m.unavailable(err)
			}
			if after.ID = t.ID; t.Listing != listing || !inScope(p, t) {
				continue
			}
			if same, err := m.hasCredentialOf(ctx, p, t); err != nil {
				return nil, err
			} else if !same {
				continue
			}
			m.adopt(ctx, p, after, t)
			if tasks = append(tasks, t.describe(false).JSON()); len(tasks) == pageSize {
				return wire.Object{{Key: "tasks", Value: wire.Array(tasks...)}, {Key: "nextCursor", Value: wire.String(t.ID)}}.JSON(), nil
			}
		}
		if len(bodies) < pageSize {
			return wire.Object{{Key: "tasks", Value: wire.Array(tasks...)}}.JSON(), nil
		}
	}
}

// notifyListener sends a subscriptions/listen the task as it is now, and after each change.
func (m *Manager) notifyListener(p *peer.Peer, key ledger.TaskKey) {
	mailbox := p.Request.Mailbox
	var sent time.Time
	for t, err := range m.watch(mailbox.Context(), key) {
		if err != nil {
			return
		}
		m.adopt(mailbox.Context(), p, key, t)
		if t.Updated.Equal(sent) {
			continue
		}
		if params, err := m.detailed(mailbox.Context(), key, t); err == nil {
			sent = t.Updated
			mailbox.Post(wire.MethodTaskChanged, params)
			if t.Status.terminal() {
				return
			}
		}
	}
}
