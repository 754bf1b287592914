package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// These are the exit codes.
const (
	exitOK      = 0
	exitFailure = 1 // a finding or a failure
	exitUsage   = 2 // wrong usage or configuration
)

// errFinding ends a command whose output has already said what is wrong.
var errFinding = errors.New("a finding")

// A commandError came from a command that ran. Any other error is cobra's, and
// so about the command line.
type commandError struct{ error }

func (e commandError) Unwrap() error { return e.error }

func wrapCommandErrors(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := run(cmd, args); err != nil {
				return commandError{err}
			}
			return nil
		}
	}
	for _, child := range cmd.Commands() {
		wrapCommandErrors(child)
	}
}

// printError prints err, if there is one, and returns the exit code.
func printError(cmd *cobra.Command, err error) int {
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errFinding):
		return exitFailure
	}
	message := strings.ReplaceAll(printable.Text(strings.TrimSpace(err.Error())), "\n", "\n         ")
	switch {
	case !is[commandError](err):
		fmt.Fprintf(cmd.ErrOrStderr(), "mcpgate: %s%s\nRun `%s --help` for usage.\n", message, flagHint(cmd, err), cmd.CommandPath())
		return exitUsage
	case is[usage.Error](err), is[*userfile.Error](err), is[*lock.Error](err):
		fmt.Fprintln(cmd.ErrOrStderr(), "mcpgate:", message)
		return exitUsage
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "mcpgate:", message)
	return exitFailure
}

func flagHint(cmd *cobra.Command, err error) string {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return ""
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if meant, ok := suggest.Closest(unknown.GetSpecifiedName(), names); ok {
		return fmt.Sprintf("; did you mean --%s?", meant)
	}
	return ""
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
