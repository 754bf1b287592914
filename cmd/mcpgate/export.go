package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/provider"
	"github.com/mcpgate/mcpgate/internal/suggest"
	"github.com/mcpgate/mcpgate/seal"
)

type exportFlags struct {
	viewFlags
	format string
	first  []string
	json   bool
}

func newExport() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export --format FORMAT",
		Short: "Write the tool definitions for a provider's API",
		Long: `Write the tool definitions for a provider's API. No tool is called.

Standard output is the value of a request's "tools", with strict set by the model's
row. Standard error says which tools went without strict, and why.`,
		Example: `  mcpgate export --format openai-responses --model gpt-5 > definitions.json
  mcpgate export --format anthropic --strict-first files__edit_file`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("export takes no arguments; name a file of tools with --tools %s", args[0])
			}
			if f.format == "" {
				return errors.New("export needs --format: " + provider.FormatNames)
			}
			return nil
		},
		RunE: f.run,
	}
	cmd.Flags().StringVar(&f.format, "format", "", "the `API`: "+provider.FormatNames)
	cmd.Flags().StringSliceVar(&f.first, "strict-first", nil, "`tools` that have first claim on Anthropic's budget, separated by commas")
	cmd.Flags().BoolVar(&f.json, "json", false, "write the definitions and the report on them as one object")
	f.add(cmd)
	return cmd
}

type exportReport struct {
	Format    provider.Format  `json:"format"`
	Profile   seal.Profile     `json:"profile"`
	Strict    bool             `json:"strict"`
	Tools     jsontext.Value   `json:"tools"`
	NotStrict []provider.Loose `json:"not_strict"`
	Native    []string         `json:"native"`
	Warnings  []string         `json:"warnings"`
}

func (f *exportFlags) run(cmd *cobra.Command, _ []string) error {
	format, err := provider.ParseFormat(f.format)
	if err != nil {
		return usagef("--format: %w", err)
	}
	ctx, stop := untilStopped(cmd)
	defer stop()
	v, err := f.open(ctx, cmd, format.Profile())
	if err != nil {
		return err
	}
	defer v.Close()
	if err := checkNamed("--strict-first", f.first, v.tools); err != nil {
		return err
	}

	r := exportReport{Format: format, Profile: v.row.Profile, Strict: *v.row.Strict}
	r.Native = format.UseNative(v.tools, v.row.Shape)
	if r.Strict && format.HasBudget(r.Profile) {
		r.NotStrict = provider.FitBudget(v.tools, f.first)
	}
	r.Tools, r.Warnings = jsontext.Value(format.Declare(v.tools, r.Profile)), format.Warnings(v.tools, r.Profile)
	if f.json {
		err = printJSON(cmd.OutOrStdout(), r)
	} else {
		r.explain(cmd.ErrOrStderr(), v)
		err = printJSON(cmd.OutOrStdout(), r.Tools)
	}
	if err != nil {
		return err
	}
	return v.partial
}

func (r exportReport) explain(w io.Writer, v *view) {
	all := fmt.Sprintf("%s under the %s profile", counted(len(v.tools), "tool"), r.Profile)
	switch {
	case !r.Strict:
		say(w, "%s, none strict, as the row says.", all)
	case r.Format == provider.Gemini:
		say(w, `%s. For strict, set the request's toolConfig.functionCallingConfig.mode to "VALIDATED".`, all)
	default:
		say(w, "%s, %d strict.", all, len(v.tools)-len(r.NotStrict)-len(r.Native))
	}
	for _, name := range r.Native {
		say(w, "%s is declared by its native type, which has no schema.", name)
	}
	if v.caller.Profile != "" {
		say(w, "Pass their calls to the gateway with ?profile=%s.", r.Profile)
	}
	if len(r.NotStrict) > 0 {
		say(w, "Anthropic's limits leave these without strict. The gateway still checks their calls; --strict-first changes the choice.")
	}
	for _, loose := range r.NotStrict {
		say(w, "  %s: %s", loose.Name, loose.Reason)
	}
	for _, warning := range r.Warnings {
		say(w, "warning: %s", warning)
	}
}

// checkNamed refuses a flag that names a tool which is not there.
func checkNamed(flag string, named []string, tools []provider.Tool) error {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	for _, name := range named {
		if slices.Contains(names, name) {
			continue
		}
		if meant, ok := suggest.Closest(name, names); ok {
			return usagef("%s: no tool is named %q; did you mean %q?", flag, name, meant)
		}
		return usagef("%s: no tool is named %q; use the name as it is listed, with its prefix", flag, name)
	}
	return nil
}
