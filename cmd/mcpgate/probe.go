package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/probe"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/provider"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/gateway"
)

type probeFlags struct {
	viewFlags
	format, baseURL string
	only            []string
	dryRun          bool
}

func newProbe() *cobra.Command {
	var f probeFlags
	cmd := &cobra.Command{
		Use:   "probe --model MODEL",
		Short: "Ask a provider which contracts its strict mode accepts and enforces",
		Long: `Ask a provider which contracts its strict mode accepts and enforces. No tool is run.

It sends one paid request for each tool, asking for a call that breaks the contract,
with the key in ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, and ends with the
row for the model. The exit code is 1 unless every tool is accepted and no such call comes.`,
		Example: `  mcpgate probe --model claude-opus-5 --dry-run
  mcpgate probe --model qwen3 --base-url http://127.0.0.1:8080/v1
  mcpgate probe --model gpt-5 --tools disputed.json --profile exact`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("probe takes no arguments; name a file of tools with --tools %s", args[0])
			}
			if f.Caller.Model == "" {
				return errors.New("probe needs --model, with the provider's id for it")
			}
			return nil
		},
		RunE: f.run,
	}
	flags := cmd.Flags()
	addAPIFlag(flags, &f.format, "the `API`: "+provider.FormatNames+" (default: by the model's family)")
	flags.StringVar(&f.baseURL, "base-url", "", "the API's `URL`, as its SDK takes it (default: the provider's own)")
	flags.StringSliceVar(&f.only, "tool", nil, "try only the tools with these `names`, separated by commas")
	flags.BoolVar(&f.dryRun, "dry-run", false, "say how many requests it would send, and send none")
	flags.Bool("json", false, "write every finding and the row as JSON")
	f.add(cmd)
	return cmd
}

func (f *probeFlags) run(cmd *cobra.Command, _ []string) error {
	p, err := probe.NewProber(f.Caller.Model, f.format, f.baseURL, f.dryRun, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	ctx, stop := untilStopped(cmd)
	defer stop()
	v, err := f.open(ctx, cmd, p.Format.Profile())
	if err != nil {
		return err
	}
	if err := errors.Join(v.Close(), v.CheckNames("--tool", f.only)); err != nil {
		return err
	}
	p.Profile = v.Row.Profile
	tools := slices.DeleteFunc(v.Tools, func(t provider.Tool) bool { return f.only != nil && !slices.Contains(f.only, t.Name) })
	if len(tools) == 0 {
		return errors.New("there are no tools to try")
	}

	progress := aside(cmd)
	r := probe.Report{Format: p.Format, Requests: len(tools) + 1, MayBeLocal: f.baseURL != ""}
	verb := "Sending"
	if f.dryRun {
		verb = "Would send"
	}
	terminal.Linef(progress, "%s %d requests to %s: one as a control, then %s under the %s profile, with strict on.",
		verb, r.Requests, p.Endpoint.Host, report.Count(len(tools), "tool"), p.Profile)
	if !f.dryRun {
		err = r.Run(ctx, p, tools, progress)
	}
	if wantsJSON(cmd) {
		err = errors.Join(err, printJSON(cmd.OutOrStdout(), r))
	} else if r.Row != nil {
		printRow(cmd.OutOrStdout(), r.Row)
	}
	switch {
	case err != nil:
		return err
	case v.Incomplete, !f.dryRun && !r.Passed():
		return errFinding
	}
	return nil
}

func printRow(w io.Writer, row *gateway.ModelRow) {
	fmt.Fprintln(w)
	terminal.Linef(w, "# %s: %s", row.Date, row.Source)
	terminal.Linef(w, "models:")
	terminal.Linef(w, "  - model: %q", row.Model)
	terminal.Linef(w, "    profile: %s", row.Profile)
	terminal.Linef(w, "    strict: %t", *row.Strict)
}
