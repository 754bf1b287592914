package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/offline"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/provider"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
)

type exportFlags struct {
	viewFlags
	format string
	first  []string
}

func newExport() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export --api API",
		Short: "Write the tool definitions for a provider's API",
		Long: `Write the tool definitions for a provider's API. No tool is called.

Standard output is the value of a request's "tools", with strict set by the model's
row. Standard error says which tools went without strict, and why.`,
		Example: `  mcpgate export --api openai-responses --model gpt-5 > definitions.json
  mcpgate export --api anthropic --strict-first files__edit_file`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("export takes no arguments; name a file of tools with --tools %s", args[0])
			}
			if f.format == "" {
				return errors.New("export needs --api: " + provider.FormatNames)
			}
			return nil
		},
		RunE: f.run,
	}
	addAPIFlag(cmd.Flags(), &f.format, "the `API`: "+provider.FormatNames)
	cmd.Flags().StringSliceVar(&f.first, "strict-first", nil, "`tools` that have first claim on Anthropic's budget, separated by commas")
	cmd.Flags().Bool("json", false, "write the definitions and the report on them as one object")
	f.add(cmd)
	return cmd
}

func (f *exportFlags) run(cmd *cobra.Command, _ []string) error {
	format, err := provider.ParseFormat(f.format)
	if err != nil {
		return usage.Errorf("--api: %w", err)
	}
	ctx, stop := untilStopped(cmd)
	defer stop()
	v, err := f.open(ctx, cmd, format.Profile())
	if err != nil {
		return err
	}
	defer v.Close()
	if err := v.CheckNames("--strict-first", f.first); err != nil {
		return err
	}

	r := v.Export(format, f.first)
	if wantsJSON(cmd) {
		err = printJSON(cmd.OutOrStdout(), r)
	} else {
		printExportNotes(cmd.ErrOrStderr(), r, v)
		err = printJSON(cmd.OutOrStdout(), r.Tools)
	}
	if err == nil && v.Incomplete {
		return errFinding
	}
	return err
}

func printExportNotes(w io.Writer, r offline.Export, v *offline.View) {
	all := fmt.Sprintf("%s under the %s profile", report.Count(len(v.Tools), "tool"), r.Profile)
	switch {
	case !r.Strict:
		terminal.Linef(w, "%s, none strict, as the row says.", all)
	case r.Format == provider.Gemini:
		terminal.Linef(w, `%s. For strict, set the request's toolConfig.functionCallingConfig.mode to "VALIDATED".`, all)
	default:
		terminal.Linef(w, "%s, %d strict.", all, len(v.Tools)-len(r.NotStrict)-len(r.Native))
	}
	for _, name := range r.Native {
		terminal.Linef(w, "%s is declared by its native type, which has no schema.", name)
	}
	if v.Caller.Profile != "" {
		terminal.Linef(w, "Pass their calls to the gateway with ?profile=%s.", r.Profile)
	}
	if len(r.NotStrict) > 0 {
		terminal.Linef(w, "Anthropic's limits leave these without strict. The gateway still checks their calls; --strict-first changes the choice.")
	}
	for _, loose := range r.NotStrict {
		terminal.Linef(w, "  %s: %s", loose.Name, loose.Reason)
	}
	for _, warning := range r.Warnings {
		terminal.Linef(w, "warning: %s", warning)
	}
}
