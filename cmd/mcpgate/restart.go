package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/approval"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// startAgain starts servers a second time, and reports on stderr what differs from
// the first. It returns the names of those that on_drift: keep would help.
func (f *surveyFlags) startAgain(cmd *cobra.Command, first []survey.Result, log *slog.Logger) (unstable []string, _ error) {
	if len(first) == 0 {
		return nil, nil
	}
	ctx, stop := untilStopped(cmd)
	defer stop()
	done := terminal.Progress(cmd.ErrOrStderr(), survey.Names(survey.Upstreams(first)))
	second, err := survey.StartAgain(ctx, first, f.timeout, log)
	done()
	if err != nil {
		return nil, err
	}
	for i, r := range second {
		text, offer := approval.DescribeRestart(first[i], r)
		fmt.Fprint(cmd.ErrOrStderr(), text)
		if offer {
			unstable = append(unstable, r.Upstream.Name)
		}
	}
	return unstable, nil
}

// offerKeep asks whether to set on_drift: keep. --yes is no answer to that, since a
// script has not asked for a more lenient lock.
func offerKeep(cmd *cobra.Command, name, file string) bool {
	if !hasYes(cmd) && confirm(cmd, "Set on_drift: keep for "+name+"?") == nil {
		return true
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "\nTo make the approval last, put `on_drift: keep` in the entry of %s in %s.\n", printable.Line(name), printable.Line(file))
	return false
}
