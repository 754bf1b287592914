package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// MethodWatchTask is how a [Handler] gets each of the taskIds of a subscriptions/listen.
// It comes with the Mailbox of that request.
const MethodWatchTask = "mcpgate/watch-task"

// watchTasks returns the ids that the handler accepts. It fails only for a client
// that has not declared the extension.
func (s *Server) watchTasks(ctx context.Context, r Request, mailbox *Mailbox, list json.RawMessage) (accepted []json.RawMessage, _ error) {
	ids, _ := wire.ParseArray(list)
	for _, id := range ids[:min(len(ids), maxMailboxMessages)] {
		if slices.ContainsFunc(accepted, func(other json.RawMessage) bool { return slices.Equal(id, other) }) {
			continue
		}
		r.Method, r.Params, r.Mailbox = MethodWatchTask, wire.Object{{Key: "taskId", Value: id}}, mailbox
		_, err := s.handle(ctx, r)
		if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.CodeMissingCapability {
			return nil, err
		} else if err == nil {
			accepted = append(accepted, id)
		}
	}
	return accepted, nil
}
