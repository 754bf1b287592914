package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	keyMeta   = "mcpgate/idempotency-key"
	keyHeader = "Idempotency-Key"
)

// The rules by which a keyed call is rejected.
const (
	ruleKeyInvalid = "idempotency-key-invalid"
	ruleKeyReused  = "idempotency-key-reused"
	ruleNoLedger   = "ledger-unavailable"
)

func keyRejection(rule, format string, args ...any) error {
	return &seal.Rejection{Violations: []seal.Violation{{Rule: rule, Message: fmt.Sprintf(format, args...)}}}
}

// providerIDs returns what Claude Code and Codex pass on of the provider's ids.
func providerIDs(meta wire.Object) (call, thread string) {
	if len(meta) == 0 {
		return "", ""
	}
	return cmp.Or(meta.Text("claudecode/toolUseId"), meta.Text("callId")), meta.Text("threadId")
}

// idempotencyKey returns a key with no value if the call has none. One that
// cannot be read is refused: its sender counts on it.
func (call admitted) idempotencyKey() (ledger.Key, error) {
	a := call.attempt
	key := ledger.Key{Config: a.record.Config, Caller: a.record.Caller, Upstream: call.entry.upstream.name, Tool: call.entry.tool.name}
	header := a.sent.inbound.Header[keyHeader]
	switch {
	case !wire.Absent(call.meta.Get(keyMeta)):
		key.Value = call.meta.Text(keyMeta)
	case len(header) > 0:
		// The header's draft standard has it quoted, and most senders do not.
		key.Value = strings.Trim(strings.Join(header, ","), `"`)
	default:
		// A call id is unique only within its thread.
		if id, thread := providerIDs(call.meta); a.catalog.ledger.CallIDKeys && thread != "" {
			key.Value, key.Thread = id, thread
		}
		return key, nil
	}
	if key.Value == "" {
		return key, keyRejection(ruleKeyInvalid, "An idempotency key must be a string that is not empty.")
	}
	return key, nil
}

// claim takes the call's key, if it has one. With a replay or an error, the
// call must not be sent, and that is its answer.
func (g *Gateway) claim(ctx context.Context, call admitted, key ledger.Key) (claim *ledger.Claim, replay json.RawMessage, err error) {
	if key.Value == "" {
		return nil, nil, nil
	}
	r := call.attempt.record
	if g.ledger == nil {
		return nil, nil, keyRejection(ruleNoLedger, "The gateway has no state folder to keep the idempotency key in.")
	}
	claim, first, err := g.ledger.Claim(ctx, key, r.ID, r.Digest)
	if first != nil {
		r.FirstID, r.FirstDigest = first.ID, first.Digest
	}
	switch {
	case claim != nil:
		return claim, nil, nil
	case first == nil && ctx.Err() != nil:
		return nil, nil, fmt.Errorf("%w: %w", upstreams.ErrNotSent, context.Cause(ctx))
	case first == nil:
		return nil, nil, g.unguarded(r.ID, err)
	case first.Digest != r.Digest:
		return nil, nil, keyRejection(ruleKeyReused, "Call %s had this key, with other arguments.", first.ID)
	case first.State == ledger.Answered:
		r.Outcome = ledger.Replayed
		return nil, markReplay(first.Answer, first.ID), nil
	case first.State == ledger.Failed:
		r.Outcome = ledger.Replayed
		answer := upstreams.RPCError(wire.ReadError(markReplayedError(first.Answer, first.ID)))
		return nil, nil, &answer
	}
	return nil, nil, fmt.Errorf("%w: call %s had this idempotency key and has left no answer, so it is not sent again", upstreams.ErrOutcomeUnknown, first.ID)
}

func (g *Gateway) unguarded(id string, err error) error {
	g.log.Error("cannot claim an idempotency key, so the call is refused", "id", id, "error", err)
	return keyRejection(ruleNoLedger, "The gateway cannot store the idempotency key; its log says why.")
}

// markReplay names the first call in an object's _meta. Any other value has no
// room for that, and stays as it is.
func markReplay(value json.RawMessage, firstID string) json.RawMessage {
	fields, err := wire.ParseObject(value)
	if err != nil {
		return value
	}
	mark := wire.Object{{Key: "id", Value: wire.String(firstID)}}
	return fields.With("_meta", fields.Object("_meta").With("mcpgate/replay", mark.JSON()).JSON()).JSON()
}

// markReplayedError marks the data, the one member of an error that JSON-RPC leaves open.
func markReplayedError(answer json.RawMessage, firstID string) json.RawMessage {
	fields, err := wire.ParseObject(answer)
	if err != nil {
		return answer
	}
	data := fields.Get("data")
	if wire.Absent(data) {
		data = json.RawMessage("{}")
	}
	return fields.With("data", markReplay(data, firstID)).JSON()
}

// settle frees a key only if the call is known to have done nothing.
func (g *Gateway) settle(claim *ledger.Claim, result json.RawMessage, failure error) {
	if claim == nil {
		return
	}
	var err error
	switch answer, answered := errors.AsType[*upstreams.RPCError](failure); {
	case errors.Is(failure, upstreams.ErrOutcomeUnknown):
		err = claim.Settle(ledger.Lost, nil)
	case didNothing(result, failure):
		err = claim.Release()
	case failure == nil:
		err = claim.Settle(ledger.Answered, result)
	case answered:
		err = claim.Settle(ledger.Failed, answer.Raw)
	default:
		err = claim.Settle(ledger.Lost, nil)
	}
	if err != nil {
		g.log.Error("cannot settle an idempotency key, so a repeat will be told that the outcome is unknown", "error", err)
	}
}

// didNothing reports whether a call was never sent, or only led to a request for input.
func didNothing(result json.RawMessage, failure error) bool {
	if failure == nil {
		return asksForInput(result)
	}
	_, denied := errors.AsType[*Denial](failure)
	_, refused := errors.AsType[*seal.Rejection](failure) // as an edit is that does not match
	if denied || refused || isOwnAnswer(failure) || errors.Is(failure, upstreams.ErrNotSent) {
		return true
	}
	answer, answered := errors.AsType[*upstreams.RPCError](failure)
	return answered && answer.Code == wire.CodeURLElicitation
}
