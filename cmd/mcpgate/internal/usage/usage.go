// Package usage marks the errors that come from wrong use of a command.
package usage

import (
	"fmt"
)

// An Error is one that the user fixes by changing the command line. The program
// exits with code 2 for it.
type Error struct{ Err error }

func (e Error) Error() string { return e.Err.Error() }

// Errorf formats an [Error].
func Errorf(format string, args ...any) error {
	return Error{fmt.Errorf(format, args...)}
}
