package tasks

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// A task's requests for input wait in its row, whichever form they came in, until
// the client writes its answers there.

// maxInputs bounds the requests of a task that a client is shown at once.
const maxInputs = 64

// ask holds a request of a 2025-11-25 server open until the row has its answer.
func (f *follower) ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	select {
	case <-f.stored:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	u, p, err := f.remote.route()
	if err == nil {
		params, err = u.Backend.RedactQuestion(ctx, p, params)
	}
	if err != nil {
		return nil, fmt.Errorf("mcpgate cannot keep the request for its client: %w", err)
	}
	key, full := "input_"+rand.Text(), false
	request := wire.Object{{Key: "method", Value: wire.String(method)}, {Key: "params", Value: relateTo("", params)}}.JSON()
	if _, err := f.update(ctx, func(t *task) {
		if full = len(t.Inputs) >= maxInputs; !full {
			t.Inputs[key] = input{Request: request}
		}
	}); err != nil {
		return nil, fmt.Errorf("mcpgate cannot keep the request for its client: %w", err)
	} else if full {
		return nil, fmt.Errorf("the task has %d requests open, which is the limit", maxInputs)
	}
	defer f.update(context.WithoutCancel(ctx), func(t *task) { delete(t.Inputs, key) }) //nolint:errcheck // It goes with the task anyway.

	for t, err := range f.m.watch(ctx, f.key) {
		switch {
		case err != nil:
			return nil, err
		case t.Inputs[key].Error != nil:
			return nil, new(wire.ReadError(t.Inputs[key].Error))
		case t.Inputs[key].Result != nil:
			return relateTo(f.remote.ID, t.Inputs[key].Result), nil
		}
	}
	return nil, context.Cause(ctx)
}

// deliverAnswers sends a server of the extension the answers that it does not have.
// If it refuses them, the client is asked again.
func (f *follower) deliverAnswers(ctx context.Context, t *task) {
	var responses wire.Object
	for key, in := range t.Inputs {
		if in.Result != nil && !in.Delivered {
			responses = append(responses, wire.Member{Key: key, Value: in.Result})
		}
	}
	if responses == nil {
		return
	}
	o := f.remote.answer(ctx, responses)
	if o.Err != nil && o.RPCError == nil {
		return // The next round tries again, which is safe: a server ignores a second answer.
	}
	_, _ = f.update(ctx, func(t *task) {
		for _, response := range responses {
			in, open := t.Inputs[response.Key]
			if in.Delivered = o.Err == nil; !in.Delivered {
				in.Result, t.Message = nil, fmt.Sprintf("The server refused the input: %.256s", o.RPCError.Message)
			}
			if open {
				t.Inputs[response.Key] = in
			}
		}
	})
}

// answer writes a client's answers into the row. Those to no open request are ignored.
func (m *Manager) answer(ctx context.Context, key ledger.TaskKey, answers map[string]input) error {
	_, err := m.update(ctx, key, func(t *task) error {
		for name, in := range t.Inputs {
			if answer, given := answers[name]; given && !in.answered() {
				in.Result, in.Error = answer.Result, answer.Error
				t.Inputs[name] = in
			}
		}
		return nil
	})
	return err
}
