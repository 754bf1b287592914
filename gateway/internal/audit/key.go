package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/internal/credential"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	keyMeta   = "mcpgate/idempotency-key"
	keyHeader = "Idempotency-Key"
)

func invalidKey() error {
	cause := outcome.Cause{Reason: "invalid_idempotency_key", Headline: "the idempotency key cannot be used", Advice: "The client must correct it."}
	return cause.Reject(seal.Violation{Rule: "idempotency-key-invalid", Message: "An idempotency key must be a string that is not empty."})
}

func reusedKey(firstID string) error {
	cause := outcome.Cause{Reason: "idempotency_conflict", Headline: "the idempotency key belongs to another call", Advice: "A new call needs a new key."}
	return cause.Reject(seal.Violation{Rule: "idempotency-key-reused", Message: "Call " + firstID + " had this key, with other arguments."})
}

func ledgerUnavailable(message string) error {
	cause := outcome.Cause{Reason: "ledger_unavailable", Headline: "the call could not be guarded against running twice", Advice: "It is safe to call the tool again later."}
	return cause.Reject(seal.Violation{Rule: "ledger-unavailable", Message: message})
}

// A Claim is a call's hold on its idempotency key. It is nil for a call without
// one, and its methods then do nothing.
type Claim struct {
	claim  *ledger.Claim
	record *Record
}

// Claim starts the record, and takes the call's idempotency key if it has one.
// With an outcome, the call must not be sent, and that is its answer. If the caller
// has a credential of their own for the upstream, the key is that credential's.
func (r *Record) Claim(ctx context.Context, own *credential.Credential) (*Claim, *outcome.Outcome) {
	key, err := r.key()
	if err != nil {
		return nil, new(outcome.Failed(err))
	}
	if own != nil {
		key.Caller += "\x00" + own.ID
	}
	row := r.row
	row.Keyed = key.Value != ""
	r.Start()
	if !row.Keyed {
		return nil, nil
	}
	if r.auditor.Ledger == nil {
		return nil, new(outcome.Failed(ledgerUnavailable("The gateway has no state folder to keep the idempotency key in.")))
	}
	claim, first, err := r.auditor.Ledger.Keys.Claim(ctx, key, row.ID, row.Digest)
	if first != nil {
		row.FirstID, row.FirstDigest = first.ID, first.Digest
	}
	switch {
	case claim != nil:
		return &Claim{claim, r}, nil
	case first != nil:
		return nil, new(repeatOf(first, row.Digest))
	case ctx.Err() != nil:
		return nil, new(outcome.Failed(fmt.Errorf("%w: %w", upstreams.ErrNotSent, context.Cause(ctx))))
	}
	return nil, new(outcome.Failed(r.keyNotStored(err)))
}

// key has no value if the call has none. One that cannot be read is refused,
// since its sender counts on it.
func (r *Record) key() (ledger.Key, error) {
	row, meta := r.row, r.call.Meta
	key := ledger.Key{Config: row.Config, Caller: row.Caller, Upstream: row.Upstream, Tool: r.call.Entry.Tool.Name}
	var header []string
	if request := r.call.View.Peer.Request; request != nil {
		header, key.Holder = request.Header[keyHeader], request.Owner.ID
	}
	switch {
	case !wire.Absent(meta.Get(keyMeta)):
		key.Value = meta.Text(keyMeta)
	case len(header) > 0:
		// The header's draft standard has it quoted, and most senders do not.
		key.Value = strings.Trim(strings.Join(header, ","), `"`)
	default:
		// A call id is unique only within its thread.
		if id, thread := providerIDs(meta); r.catalog.CallIDKeys && thread != "" {
			key.Value, key.Thread = id, thread
		}
		return key, nil
	}
	if key.Value == "" {
		return key, invalidKey()
	}
	return key, nil
}

// repeatOf returns the outcome of a call whose key an earlier one has.
func repeatOf(first *ledger.First, digest string) outcome.Outcome {
	switch {
	case first.Digest != digest:
		return outcome.Failed(reusedKey(first.ID))
	case first.State == ledger.Answered:
		return outcome.Replayed(markReplay(first.Answer, first.ID), nil)
	case first.State == ledger.Failed:
		return outcome.Replayed(nil, new(upstreams.RPCError(wire.ReadError(markReplayedError(first.Answer, first.ID)))))
	}
	return outcome.Failed(fmt.Errorf("%w: call %s had this idempotency key and has left no answer, so it is not sent again", upstreams.ErrOutcomeUnknown, first.ID))
}

func (r *Record) keyNotStored(err error) error {
	r.auditor.log.Error("cannot claim an idempotency key, so the call is refused", "id", r.row.ID, "error", err)
	return ledgerUnavailable("The gateway cannot store the idempotency key; its log says why.")
}

// Commit takes the key for good, just before the call is sent.
func (c *Claim) Commit() error {
	if c == nil {
		return nil
	}
	if err := c.claim.Commit(); err != nil {
		return c.record.keyNotStored(err)
	}
	return nil
}

// Settle stores the answer for the repeats of the call. It frees the key only if
// the call is known to have done nothing.
func (c *Claim) Settle(o outcome.Outcome) {
	if c == nil {
		return
	}
	var err error
	switch {
	case o.NoEffect:
		err = c.claim.Release()
	case o.Err == nil:
		err = c.claim.Settle(ledger.Answered, o.Result)
	case o.Kind == ledger.UpstreamError && o.RPCError != nil:
		err = c.claim.Settle(ledger.Failed, o.RPCError.Raw)
	default:
		err = c.claim.Settle(ledger.Lost, nil)
	}
	if err != nil {
		c.record.auditor.log.Warn("cannot store what became of a keyed call, so it waits in memory", "id", c.record.row.ID, "error", err)
	}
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
