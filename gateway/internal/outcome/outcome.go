// Package outcome decides what became of a call. [Of] does so once, and the
// reply, the record, the span and the idempotency key all follow from its value.
package outcome

import (
	"encoding/json"
	"errors"
	"strconv"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// An Outcome is what became of a call, or of any other request to an upstream.
type Outcome struct {
	// Kind and Reason are as the ledger stores them.
	Kind   ledger.Outcome
	Reason string
	// Result is the tool's result, if Err is nil.
	Result json.RawMessage
	Err    error

	// At most one of these is set, to what Err is or wraps.
	Rejection *Rejection
	Denial    *Denial
	RPCError  *upstreams.RPCError

	// NoEffect says that the tool is known not to have acted, so that the call's
	// idempotency key may be used again.
	NoEffect bool
	// ErrorType is the error.type of a span, of which there must be few values.
	ErrorType string
	// Withheld says why Result is the gateway's own and not the upstream's.
	Withheld string
	// Running says that the call goes on as a task, which will finish its record.
	Running bool
}

const toolError = "tool_error"

// Of classifies a result or an error.
func Of(result json.RawMessage, err error) Outcome {
	if err != nil {
		return Failed(err)
	}
	o := Outcome{Kind: ledger.OK, Result: result, NoEffect: wire.IsInterim(result)}
	switch {
	case wire.IsToolError(result):
		o.Kind, o.ErrorType = ledger.ToolError, toolError
	case o.NoEffect:
		o.Kind = ledger.InputRequired
	}
	return o
}

// Failed is [Of] for an error.
func Failed(err error) Outcome {
	o := Outcome{Err: err, NoEffect: true, ErrorType: ErrorType(err)}
	o.Rejection = asRejection(err)
	o.Denial, _ = errors.AsType[*Denial](err)
	o.RPCError, _ = errors.AsType[*upstreams.RPCError](err)
	_, invalid := errors.AsType[invalidRequestError](err)
	switch {
	case o.Rejection != nil:
		o.Kind, o.Reason, o.ErrorType = ledger.Rejected, o.Rejection.Reason, toolError
	case o.Denial != nil:
		o.Kind, o.Reason, o.ErrorType = ledger.Denied, o.Denial.Reason, toolError
	case errors.Is(err, upstreams.ErrNotSent):
		o.Kind = ledger.NotSent
	case errors.Is(err, upstreams.ErrOutcomeUnknown):
		o.Kind, o.NoEffect = ledger.Unknown, false
	case errors.Is(err, ErrUnknownTool):
		o.Kind, o.Reason = ledger.Rejected, ledger.UnknownTool
	case invalid, o.RPCError != nil && o.RPCError.Raw == nil: // The second was answered for the server, unsent.
		o.Kind, o.Reason = ledger.Rejected, "invalid_request"
	default:
		o.Kind, o.NoEffect = ledger.UpstreamError, o.RPCError != nil && o.RPCError.Code == wire.CodeURLElicitation
	}
	return o
}

// Replayed is the outcome of a call that gets the answer of an earlier one with its key.
func Replayed(result json.RawMessage, answer *upstreams.RPCError) Outcome {
	if answer == nil {
		return Outcome{Kind: ledger.Replayed, Result: result}
	}
	return Outcome{Kind: ledger.Replayed, Err: answer, RPCError: answer, ErrorType: ErrorType(answer)}
}

// ErrorType returns the error.type for the span of a request that ended in err.
func ErrorType(err error) string {
	if protocol, ok := errors.AsType[*wire.Error](ProtocolError(err)); ok {
		return strconv.Itoa(protocol.Code)
	}
	switch {
	case err == nil:
		return ""
	case errors.Is(err, upstreams.ErrNotSent):
		return "not_sent"
	case errors.Is(err, upstreams.ErrOutcomeUnknown):
		return "outcome_unknown"
	}
	return telemetry.Other
}

// ProtocolError gives an error the JSON-RPC code that a client is to get, if it has one.
func ProtocolError(err error) error {
	if answer, ok := errors.AsType[*upstreams.RPCError](err); ok {
		return (*wire.Error)(answer)
	}
	if errors.Is(err, ErrUnknownTool) || errors.Is(err, ErrBadMeta) {
		return wire.Errorf(wire.CodeInvalidParams, "%v", err)
	}
	return err
}
