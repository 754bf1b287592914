package outcome

import (
	"errors"
	"fmt"
	"time"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

var (
	// ErrUnknownTool is the error for a name that is not in the caller's list.
	ErrUnknownTool = errors.New("unknown tool")
	// ErrBadMeta is the error for a _meta that is not a JSON object.
	ErrBadMeta = errors.New("cannot read _meta")
)

// InvalidRequest marks an error as a fault of the request outside its arguments.
func InvalidRequest(err error) error { return invalidRequestError{err} }

type invalidRequestError struct{ error }

func (e invalidRequestError) Unwrap() error { return e.error }

// Unchecked is the error for arguments whose check could not be finished. It is
// the gateway's failure, and so no rejection.
func Unchecked(err error) error {
	return fmt.Errorf("%w: mcpgate could not finish checking the arguments, which may well be valid: %w", upstreams.ErrNotSent, err)
}

// An UnlistedError is that of a call which was not sent, since its upstream has
// not listed the tools to check it against.
type UnlistedError struct{ Upstream, Why string }

func (e *UnlistedError) Error() string { return upstreams.ErrNotSent.Error() + ": " + e.Why }
func (e *UnlistedError) Unwrap() error { return upstreams.ErrNotSent }

// A Cause is one reason to reject a call, with the words in which a model is told.
type Cause struct {
	// Reason is the stable name in the reply and the record.
	Reason string
	// Headline follows "Not executed: ". In it, {tool} stands for the name that was called.
	Headline string
	// Advice says what to do next.
	Advice string
	// Origin is recorded for the violations that have none. The default is "gateway".
	Origin string
}

// A Rejection is a refusal of a call for what it is, whoever makes it.
type Rejection struct { //nolint:errname // It is named as seal.Rejection is.
	*seal.Rejection
	Cause
}

func (r *Rejection) Unwrap() error { return r.Rejection }

// Reject returns a rejection with one violation.
func (c Cause) Reject(v seal.Violation) error {
	return &Rejection{&seal.Rejection{Violations: []seal.Violation{v}}, c}
}

// asRejection takes a bare [*seal.Rejection] for one of arguments that break their contract.
func asRejection(err error) *Rejection {
	if r, ok := errors.AsType[*Rejection](err); ok {
		return r
	}
	if r, ok := errors.AsType[*seal.Rejection](err); ok {
		return &Rejection{r, Cause{
			Reason:   ledger.InvalidArguments,
			Headline: "the arguments do not fit the input schema of `{tool}`",
			Advice:   "Correct the arguments and call the tool again.",
		}}
	}
	return nil
}

// A Denial is the policy's refusal of a request.
type Denial struct { //nolint:errname // It is named as seal.Rejection is.
	// Reason, Rule and Message are those of gateway.Denial.
	Reason, Rule, Message string
	// RetryAfter is how long until a rate limit has room, and otherwise zero.
	RetryAfter time.Duration
	// ReportedAs, if set, is the error that the caller gets, so that it cannot tell a
	// hidden tool from one that does not exist. Only the record has the denial.
	ReportedAs error
}

// Error is the message on one line, since that may quote the caller.
func (d *Denial) Error() string { return printable.Line(d.Message) }
