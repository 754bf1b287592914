package main

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/onboard"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// confine gives a new entry its working folder and, with --sandbox, its sandbox, so
// that even its first start is confined.
func (f *addFlags) confine(cmd *cobra.Command, cfg *config.Config, name string) error {
	onboard.ChooseFolder(&f.entry, name)
	if !f.sandbox {
		return nil
	}
	sandbox, text, err := f.planSandbox(cfg, name)
	if err != nil {
		return err
	}
	f.entry.Sandbox = sandbox
	fmt.Fprintln(cmd.ErrOrStderr(), text)
	return nil
}

// planSandbox returns a sandbox for the entry, and what that allows in words.
func (f *addFlags) planSandbox(cfg *config.Config, name string) (*config.SandboxEntry, string, error) {
	sandbox, notes, err := onboard.PlanSandbox(cfg, name, f.entry)
	if err != nil {
		return nil, "", err
	}
	allowed := "use only folders of its own"
	switch read, write := describePaths(sandbox.Read), strings.Join(sandbox.Write, ", "); {
	case read != "" && write != "":
		allowed = "read " + read + " and write " + write
	case read != "":
		allowed = "read " + read
	case write != "":
		allowed = "read and write " + write
	}
	text := fmt.Sprintf("In a sandbox, %s can %s, and reach the network. Your other files are closed to it.", name, allowed)
	return sandbox, printable.Line(strings.Join(append([]string{text}, notes...), " ")), nil
}

// describePaths spells out ".", which is easily read over and gives away a whole project.
func describePaths(paths []string) string {
	paths = slices.Clone(paths)
	if i := slices.Index(paths, "."); i >= 0 {
		paths[i] = "everything in the configuration's folder"
	}
	return strings.Join(paths, ", ")
}

// offerSandbox ends the review of a command that is not confined. Only a person at a
// terminal is asked, so that a script's answers go to the questions that it expects.
// A steady server, which listed the same twice, must list that in the sandbox too.
func (f *addFlags) offerSandbox(cmd *cobra.Command, cfg *config.Config, reviewed survey.Result, steady bool, log *slog.Logger) error {
	if f.entry.Command == "" || cmd.Flags().Changed("sandbox") || runtime.GOOS != "linux" {
		return nil
	}
	name := reviewed.Upstream.Name
	sandbox, text, err := f.planSandbox(cfg, name)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "\n%s runs with all of your rights. %s\n", printable.Line(name), text)
	if hasYes(cmd) || !atTerminal() {
		fmt.Fprintln(cmd.ErrOrStderr(), "To confine it so, add it with --sandbox.")
		return nil
	}
	if confirm(cmd, "Confine it so?") != nil {
		return nil //nolint:nilerr // The error is a no, and the server is then added unconfined.
	}

	f.entry.Sandbox = sandbox
	confined, _, err := f.surveyNew(cmd, cfg, name, log)
	if err != nil {
		return err
	}
	if confined.Err == nil && steady && len(lock.Compare(reviewed.Found, confined.Found)) > 0 {
		confined.Err = errors.New("its lists are not those that you saw; review them with --sandbox")
	}
	if confined.Err == nil {
		return nil
	}
	f.entry.Sandbox = nil
	fmt.Fprintf(cmd.ErrOrStderr(), "\n%s did not work in the sandbox: %s\n", printable.Line(name), terminal.Indent(confined.Err.Error()))
	fmt.Fprintln(cmd.ErrOrStderr(), "You can add it unconfined, and later write a `sandbox` with the paths that it needs into its entry.")
	return confirm(cmd, "Go on without a sandbox?")
}

// folderHint is for a command that did not start.
func (f *addFlags) folderHint(name string) string {
	if f.entry.Cwd != config.OwnFolder(name) {
		return ""
	}
	return "\nIt was started in an empty folder of its own; if it needs this one, pass `--cwd .`."
}
