package upstreams

import (
	"encoding/json"
	"errors"
	"fmt"
)

// A call that fails does so in one of three ways: with one of these two, or
// with the server's own [*RPCError].
var (
	// ErrNotSent means that the server certainly did not act on the call.
	ErrNotSent = errors.New("not sent")
	// ErrOutcomeUnknown means that the server may have acted on the call, and
	// its answer was lost.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// An RPCError is a JSON-RPC error with which the server answered.
type RPCError struct {
	Code    int
	Message string
	// Raw is the whole error object, as the server wrote it.
	Raw json.RawMessage
}

func (e *RPCError) Error() string {
	return fmt.Sprintf("the server answered with error %d: %s", e.Code, e.Message)
}

// A failure is a request that got no answer. Its outcome is left out of its
// text, as it only matters when the request is a call.
type failure struct{ outcome, cause error }

func notSent(cause error) error        { return &failure{ErrNotSent, cause} }
func outcomeUnknown(cause error) error { return &failure{ErrOutcomeUnknown, cause} }

func (f *failure) Error() string   { return f.cause.Error() }
func (f *failure) Unwrap() []error { return []error{f.outcome, f.cause} }

// A roundTripperError is why [Config.RoundTripper] did not send a request, such as
// a login that has expired. Callers see it, because it says what to do. They do
// not see the other reasons for which a server is down, which can quote its stderr.
type roundTripperError struct{ error }

func (e *roundTripperError) Unwrap() error { return e.error }
