// Package usage marks the errors that come from wrong use of a command, and words
// the advice that goes with a name that was not found.
package usage

import (
	"fmt"
	"strings"

	"github.com/mcpgate/mcpgate/internal/suggest"
)

// An Error is one that the user fixes by changing the command line. The program
// exits with code 2 for it.
type Error struct{ Err error }

func (e Error) Error() string { return e.Err.Error() }

// Errorf formats an [Error].
func Errorf(format string, args ...any) error {
	return Error{fmt.Errorf(format, args...)}
}

// Hint asks whether a known name was meant. If none is close to name, it returns otherwise.
func Hint(name string, known []string, otherwise string) string {
	if meant, ok := suggest.Closest(name, known); ok {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return otherwise
}

// Choices is the [Hint] for a name out of so few that all can be listed.
func Choices(name string, known []string) string {
	return Hint(name, known, "choose from "+strings.Join(known, ", "))
}
