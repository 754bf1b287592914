package tasks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// rereadEvery is how soon a change that another process made to a task is noticed.
const rereadEvery = 500 * time.Millisecond

func decode(body []byte) (*task, error) {
	t := &task{Inputs: map[string]input{}}
	if err := json.Unmarshal(body, t); err != nil {
		return nil, fmt.Errorf("a task in the ledger is damaged: %w", err)
	}
	return t, nil
}

func (m *Manager) add(ctx context.Context, key ledger.TaskKey, t *task) error {
	body, err := json.Marshal(t)
	if err != nil {
		return err
	}
	return m.Audit.Ledger.Tasks.Add(ctx, key, body, t.Expires)
}

func (m *Manager) load(ctx context.Context, key ledger.TaskKey) (*task, error) {
	body, err := m.Audit.Ledger.Tasks.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	return decode(body)
}

// update changes a task, unless change fails, and wakes those who watch it.
func (m *Manager) update(ctx context.Context, key ledger.TaskKey, change func(*task) error) (t *task, err error) {
	err = m.Audit.Ledger.Tasks.Update(ctx, key, func(body []byte) (_ []byte, _ time.Time, err error) {
		if t, err = decode(body); err != nil {
			return nil, time.Time{}, err
		}
		shown := func() []byte { return t.describe(true).With("inputRequests", t.unanswered().JSON()).JSON() }
		before := shown()
		if err = change(t); err != nil {
			return nil, time.Time{}, err
		}
		if !bytes.Equal(before, shown()) {
			t.Updated = time.Now()
		}
		body, err = json.Marshal(t)
		return body, t.Expires, err
	})
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, changed := range m.watchers[key.ID] {
		signal(changed)
	}
	return t, nil
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// watch yields a task now, and whenever it may have changed. It rides out a ledger
// that cannot be read, and ends with an error when ctx does or the task is gone.
func (m *Manager) watch(ctx context.Context, key ledger.TaskKey) iter.Seq2[*task, error] {
	return func(yield func(*task, error) bool) {
		changed := make(chan struct{}, 1)
		m.mu.Lock()
		m.watchers[key.ID] = append(m.watchers[key.ID], changed)
		m.mu.Unlock()
		defer func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.watchers[key.ID] = slices.DeleteFunc(m.watchers[key.ID], func(c chan struct{}) bool { return c == changed })
			if len(m.watchers[key.ID]) == 0 {
				delete(m.watchers, key.ID)
			}
		}()
		for {
			switch t, err := m.load(ctx, key); {
			case ctx.Err() != nil:
				yield(nil, context.Cause(ctx))
				return
			case errors.Is(err, ledger.ErrNoTask):
				yield(nil, err)
				return
			case err == nil && !yield(t, nil):
				return
			}
			select {
			case <-changed:
			case <-time.After(rereadEvery):
			case <-ctx.Done():
			}
		}
	}
}

func resultKey(key ledger.TaskKey) ledger.SessionKey {
	return ledger.SessionKey{Kind: "task-result", Owner: key.Owner, ID: key.ID}
}

// storeResult keeps the reply that a plain call would have had, and returns the
// change that then ends the task. The task must last at least as long as its key.
func (m *Manager) storeResult(ctx context.Context, key ledger.TaskKey, t *task, o outcome.Outcome, keyed bool) (end func(*task), _ error) {
	result, err := o.Reply(t.Call)
	reply, final := wire.Object{{Key: "result", Value: result}}, completed
	if err != nil {
		reply, final = wire.Object{{Key: "error", Value: errorObject(outcome.ProtocolError(err))}}, failed
	}
	if errors.Is(o.Err, errCancelled) {
		final = cancelled
	}
	expires := time.Now().Add(max(t.TTL, time.Minute))
	if keyed {
		expires = expires.Add(m.KeyLifetime)
	}
	return func(t *task) {
		if !t.Status.terminal() { // A cancelled task stays so, whatever the upstream went on to do.
			t.Status, t.ToolError = final, outcome.Of(result, nil).Kind == ledger.ToolError
		}
		t.Run, t.Inputs, t.Expires = nil, nil, expires
	}, m.Audit.Ledger.Sessions.Put(ctx, resultKey(key), reply.JSON(), expires)
}

// loadReply returns the one member, "result" or "error", of a task that completed or failed.
func (m *Manager) loadReply(ctx context.Context, key ledger.TaskKey) (wire.Member, error) {
	body, err := m.Audit.Ledger.Sessions.Get(ctx, resultKey(key))
	if err != nil {
		return wire.Member{}, err
	}
	reply, _ := wire.ParseObject(body)
	if len(reply) != 1 {
		return wire.Member{}, ledger.ErrNoTask
	}
	return reply[0], nil
}

func errorObject(err error) json.RawMessage {
	return wire.Response(nil, nil, err).Error
}
