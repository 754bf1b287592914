package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/offline"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
)

func newCheck() *cobra.Command {
	var f viewFlags
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Judge recorded calls, without running any",
		Long: `Judge recorded calls as the gateway would, without running any.

Each line of FILE, or of standard input, holds an MCP call, an Anthropic tool_use
block, an OpenAI tool call, a Gemini functionCall, or a whole request or response
with some. FILE may also be what "mcpgate calls --json" wrote.
The exit code is 1 if a call fails or a line cannot be read.`,
		Example: `  mcpgate check --model claude-opus-5 responses.jsonl
  mcpgate calls --json -n 1000 | mcpgate check --config new.yaml
  mcpgate check --as ci calls.jsonl
  mcpgate check --tools tools.json --on-mismatch repair < calls.jsonl`,
		Args: argCount(0, 1, "check takes one FILE of calls; name a file of tools with --tools"),
		RunE: f.check,
	}
	cmd.Flags().Bool("json", false, "write every verdict and the totals as JSON")
	f.add(cmd, "on_mismatch", "ignore_fields")
	return cmd
}

func (f *viewFlags) check(cmd *cobra.Command, args []string) error {
	in, err := openInput(cmd, append(args, "-")[0])
	if err != nil {
		return err
	}
	defer in.Close()
	ctx, stop := untilStopped(cmd)
	defer stop()
	v, err := f.open(ctx, cmd, "")
	if err != nil {
		return err
	}
	defer v.Close()

	r := offline.CheckReport{Profile: v.Row.Profile, OnMismatch: v.Row.OnMismatch}
	for value, err := range userfile.Values(terminal.Interruptible(ctx, in), "calls") {
		verdicts, err := v.CheckLine(ctx, value.Text, err)
		if err != nil {
			return fmt.Errorf("line %d: %w", value.Line, err)
		}
		for _, verdict := range verdicts {
			verdict.Line = value.Line
			r.Count(verdict)
			if wantsJSON(cmd) {
				r.Verdicts = append(r.Verdicts, verdict)
			} else {
				printVerdict(cmd.OutOrStdout(), verdict)
			}
		}
	}
	if wantsJSON(cmd) {
		err = printJSON(cmd.OutOrStdout(), r)
	} else {
		printTotals(cmd.OutOrStdout(), r)
	}
	switch {
	case err != nil:
		return err
	case r.Failed:
		return errFinding
	case r.Calls == 0 && r.Skipped > 0:
		return errors.New("no call had its arguments kept whole, so nothing was checked; see record_arguments")
	case r.Calls == 0:
		return errors.New("the input holds no calls, so nothing was checked")
	}
	return nil
}

func printVerdict(w io.Writer, v offline.Verdict) {
	if v.Name == "" {
		terminal.Linef(w, "line %d: %s: %s", v.Line, v.Verdict, v.Message)
		return
	}
	rule := ""
	if v.Rule != "" {
		rule = " [" + v.Rule + "]"
	}
	terminal.Linef(w, "line %d: %s %.128s%s", v.Line, v.Verdict, v.Name, rule)
	for _, repair := range v.Repairs {
		terminal.Linef(w, "  %s: %s [%s]", cmp.Or(repair.Path, "(arguments)"), repair.Message, repair.Rule)
	}
	for _, violation := range v.Violations {
		terminal.Linef(w, "  %s: %s [%s]", cmp.Or(violation.Path, "(arguments)"), violation.Message, violation.Rule)
	}
	if v.Message != "" {
		terminal.Linef(w, "  %s", v.Message)
	}
}

func printTotals(w io.Writer, r offline.CheckReport) {
	profile := "the " + string(r.Profile) + " profile"
	if r.OtherProfiles {
		profile = "each caller's profile"
	}
	fmt.Fprintf(w, "\nFormat failures: %d of %s (%.1f%%), under %s.\n", r.Failures, report.Count(r.Calls, "call"), 100*r.Rate, profile)
	if r.Skipped > 0 {
		terminal.Linef(w, "Skipped, since their arguments were not kept whole: %d. See record_arguments.", r.Skipped)
	}
	if r.Repaired > 0 {
		terminal.Linef(w, "Passed only after repair: %d.", r.Repaired)
	}
	if r.Denied > 0 {
		terminal.Linef(w, "Denied, which is no fault of format: %d.", r.Denied)
	}
	if r.BadLines > 0 {
		terminal.Linef(w, "Lines that could not be read: %d.", r.BadLines)
	}
}
