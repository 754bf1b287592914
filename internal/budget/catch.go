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

// An Unfinished is a backtracking match that ran out of time or room. Unlike an
// [Abort], it may depend on the machine's load, and so says nothing of the input.
type Unfinished struct{ Pattern string } //nolint:errname // It is mainly a panic value.

func (u *Unfinished) Error() string {
	return fmt.Sprintf("the pattern /%.100s/ needs backtracking, and mcpgate ran out of time or memory for it", u.Pattern)
}

// An InternalError is any other panic, and so a bug in mcpgate or in a library.
type InternalError struct {
	Value any    // what was passed to panic
	Stack []byte // where that happened; it is for the log, and not part of the message
}

func (e *InternalError) Error() string {
	return fmt.Sprintf("internal error, please report it: %v", e.Value)
}

// Catch is deferred to recover from a panic, so that it fails only one tool or
// call. It gives handle an [Abort], an [*Unfinished] or an [*InternalError]. If
// handle panics with that error, the next Catch gets it unchanged.
func Catch(handle func(error)) {
	switch r := recover().(type) {
	case nil:
	case Abort, *Unfinished, *InternalError:
		handle(r.(error))
	default:
		handle(&InternalError{Value: r, Stack: debug.Stack()})
	}
}

// IsInternal reports whether err is a failure of mcpgate and no verdict on the
// input: it is or wraps an [*InternalError] or an [*Unfinished].
func IsInternal(err error) bool {
	_, bug := errors.AsType[*InternalError](err)
	_, unfinished := errors.AsType[*Unfinished](err)
	return bug || unfinished
}
