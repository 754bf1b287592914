package budget

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// An Abort stops work that has gone past its limit. It is raised as a panic because
// it must also cross the JSON Schema library, which has no other way to stop.
type Abort string //nolint:errname // It is mainly a panic value.

func (a Abort) Error() string { return string(a) }

// An InternalError is any other panic, and so a bug in mcpgate or in a library.
type InternalError struct {
	Value any    // what was passed to panic
	Stack []byte // where that happened; it is for the log, and not part of the message
}

func (e *InternalError) Error() string {
	return fmt.Sprintf("internal error, please report it: %v", e.Value)
}

// Catch is deferred to recover from a panic, so that it fails only one tool or
// call. It gives handle an [Abort] or an [*InternalError]. If handle panics with
// that error, the next Catch gets it unchanged.
func Catch(handle func(error)) {
	switch r := recover().(type) {
	case nil:
	case Abort:
		handle(r)
	case *InternalError:
		handle(r)
	default:
		handle(&InternalError{Value: r, Stack: debug.Stack()})
	}
}

// IsInternal reports whether err is or wraps an [*InternalError].
func IsInternal(err error) bool {
	_, ok := errors.AsType[*InternalError](err)
	return ok
}
