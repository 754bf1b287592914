package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/internal/printable"
)

var errDeclined = errors.New("nothing was written")

// hasYes reports whether --yes was given.
func hasYes(cmd *cobra.Command) bool {
	yes, _ := cmd.Flags().GetBool("yes")
	return yes
}

func atTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// confirm asks on stderr, so that stdout has only the report.
func confirm(cmd *cobra.Command, question string) error {
	if hasYes(cmd) {
		return nil
	}
	answer, err := askLine(cmd, "\n"+printable.Line(question)+" [y/N] ")
	if err != nil || strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes") {
		return err
	}
	return errDeclined
}

// askLine prompts on stderr, and reads one line.
func askLine(cmd *cobra.Command, prompt string) (string, error) {
	in := bufio.NewReader(cmd.InOrStdin())
	cmd.SetIn(in) // What it has read ahead belongs to the next question.
	fmt.Fprint(cmd.ErrOrStderr(), prompt)
	line, err := in.ReadString('\n')
	if line = strings.TrimSpace(line); line == "" && err != nil {
		fmt.Fprintln(cmd.ErrOrStderr())
		return "", usage.Errorf("nobody answered, so nothing was written; in a script, pass --yes")
	}
	return line, nil
}

// shareInput lets a login read pasted lines without taking stdin from later questions.
func shareInput(cmd *cobra.Command) <-chan string {
	lines, in := terminal.ShareInput(cmd.InOrStdin())
	cmd.SetIn(in)
	return lines
}
