package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// confirmTools asks the question of add, whose answer may take only some of the tools.
// Those are written to the entry's include by name, so that it admits no later tool.
func (f *addFlags) confirmTools(cmd *cobra.Command, question string, tools toollist.List) error {
	readOnly := tools.ReadOnly()
	switch {
	case f.readOnly && len(readOnly) == 0:
		return errors.New("no tool is both claimed to be read-only and seems so, and nothing was written; name the tools with --include")
	case f.readOnly:
		f.take(cmd, readOnly)
		return confirm(cmd, question)
	case hasYes(cmd) || len(tools.Shown()) < 2:
		return confirm(cmd, question)
	}

	menu, keys := fmt.Sprintf("y takes all %d tools", len(tools.Shown())), "y/c/N"
	if len(readOnly) > 0 {
		menu, keys = fmt.Sprintf("%s, r takes the %s", menu, report.Count(len(readOnly), "read-only one")), "y/r/c/N"
	}
	answer, err := askLine(cmd, fmt.Sprintf("\n%s, and c lets you choose.\n%s [%s] ", menu, printable.Line(question), keys))
	if err != nil {
		return err
	}
	switch answer = strings.ToLower(answer); {
	case answer == "y", answer == "yes":
		return nil
	case (answer == "r" || answer == "read-only") && len(readOnly) > 0:
		f.take(cmd, readOnly)
		return nil
	case answer == "c", answer == "choose":
		return f.choose(cmd, tools)
	}
	return errDeclined
}

// choose asks again after a mistake, since the review may have taken long to read.
func (f *addFlags) choose(cmd *cobra.Command, tools toollist.List) error {
	for {
		typed, err := askLine(cmd, "Which tools? Give numbers, ranges, names or globs, as in 1 3-5 read_*: ")
		if err != nil {
			return err
		}
		switch chosen, err := tools.Choose(typed); {
		case err != nil:
			terminal.Linef(cmd.ErrOrStderr(), "%v", err)
		case len(chosen) == 0:
			return errDeclined
		default:
			f.take(cmd, chosen)
			return nil
		}
	}
}

func (f *addFlags) take(cmd *cobra.Command, tools toollist.List) {
	names := tools.Names()
	f.entry.Include = &names
	terminal.Linef(cmd.ErrOrStderr(), "Taking %s: %s.", report.Count(len(names), "tool"), strings.Join(names, ", "))
	fmt.Fprint(cmd.ErrOrStderr(), report.Abilities("With those, it still seems", tools))
}
