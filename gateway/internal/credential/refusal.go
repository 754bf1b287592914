package credential

import (
	"errors"
	"fmt"

	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	ruleMissing = "credential-missing"
	ruleRefused = "credential-refused"
	ruleLogin   = "login-required"
)

// A refusalError says that a request was not sent, for want of the caller's own credential.
type refusalError struct {
	rule, message string
	scopes        []string // that the upstream wants of a new login
	link          string   // where to sign in, once one has been made
}

func refuse(rule, format string, args ...any) *refusalError {
	return &refusalError{rule: rule, message: fmt.Sprintf(format, args...)}
}

func (e *refusalError) Error() string { return e.message + " " + e.advice() }

// advice has the link, since advice is not recorded.
func (e *refusalError) advice() string {
	if e.link == "" {
		return "Do not repeat the call until that is mended; tell the user."
	}
	return "Ask the user to open " + e.link + " and to sign in, then call again. The link works once, for ten minutes, and only for them."
}

func (e *refusalError) Unwrap() []error {
	cause := outcome.Cause{Reason: "no_credential", Headline: "`{tool}` needs the caller's own credential", Advice: e.advice()}
	return []error{upstreams.ErrNotSent, cause.Reject(seal.Violation{Rule: e.rule, Message: e.message})}
}

// IsRefusal reports whether err says that a caller has no credential that will do.
func IsRefusal(err error) bool {
	_, ok := errors.AsType[*refusalError](err)
	return ok
}

// An unavailableError is a failure to obtain a credential that may pass by itself.
type unavailableError struct{ error }

func unavailable(format string, args ...any) error {
	return unavailableError{fmt.Errorf(format, args...)}
}

func (e unavailableError) Unwrap() []error { return []error{upstreams.ErrNotSent, e.error} }
