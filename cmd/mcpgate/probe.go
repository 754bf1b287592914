package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/provider"
	"github.com/mcpgate/mcpgate/gateway"
)

type probeFlags struct {
	viewFlags
	format, baseURL string
	only            []string
	dryRun, json    bool
}

func newProbe() *cobra.Command {
	var f probeFlags
	cmd := &cobra.Command{
		Use:   "probe --model MODEL",
		Short: "Ask a provider which contracts its strict mode accepts",
		Long: `Ask a provider which contracts its strict mode accepts. No tool is called.

It sends one small, paid request for each tool, with the key in ANTHROPIC_API_KEY,
OPENAI_API_KEY or GEMINI_API_KEY, and ends with the row for the model.
The exit code is 1 unless every tool is accepted.`,
		Example: `  mcpgate probe --model claude-opus-5 --dry-run
  mcpgate probe --model gpt-5 --tools disputed.json --profile exact`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("probe takes no arguments; name a file of tools with --tools %s", args[0])
			}
			if f.model == "" {
				return errors.New("probe needs --model, with the provider's id for it")
			}
			return nil
		},
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", "", "the `API`: "+provider.FormatNames+" (default: by the model's family)")
	flags.StringVar(&f.baseURL, "base-url", "", "the API's `URL`, as its SDK takes it (default: the provider's own)")
	flags.StringSliceVar(&f.only, "tool", nil, "try only the tools with these `names`, separated by commas")
	flags.BoolVar(&f.dryRun, "dry-run", false, "say how many requests it would send, and send none")
	flags.BoolVar(&f.json, "json", false, "write every finding and the row as JSON")
	f.add(cmd)
	return cmd
}

type probeReport struct {
	Format   provider.Format    `json:"format"`
	Requests int                `json:"requests"` // as announced
	Findings []provider.Finding `json:"findings"`
	Row      *gateway.ModelRow  `json:"row,omitzero"` // nil unless the findings settle it
}

func (f *probeFlags) run(cmd *cobra.Command, _ []string) error {
	p, err := f.prober(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	ctx, stop := untilStopped(cmd)
	defer stop()
	v, err := f.open(ctx, cmd, p.Format.Profile())
	if err != nil {
		return err
	}
	if err := errors.Join(v.Close(), checkNamed("--tool", f.only, v.tools)); err != nil {
		return err
	}
	p.Profile = v.row.Profile
	tools := slices.DeleteFunc(v.tools, func(t provider.Tool) bool { return f.only != nil && !slices.Contains(f.only, t.Name) })
	if len(tools) == 0 {
		return errors.New("there are no tools to try")
	}

	progress := cmd.OutOrStdout()
	if f.json {
		progress = cmd.ErrOrStderr()
	}
	r := probeReport{Format: p.Format, Requests: len(tools) + 1}
	verb := "Sending"
	if f.dryRun {
		verb = "Would send"
	}
	say(progress, "%s %d requests to %s: one as a control, then %s under the %s profile, with strict on.",
		verb, r.Requests, p.Endpoint.Host, counted(len(tools), "tool"), p.Profile)
	if !f.dryRun {
		err = r.gather(ctx, p, tools, progress)
	}
	if f.json {
		err = errors.Join(err, printJSON(cmd.OutOrStdout(), r))
	} else if r.Row != nil {
		r.printRow(cmd.OutOrStdout())
	}
	switch {
	case err != nil:
		return err
	case !f.dryRun && (!*r.Row.Strict || slices.ContainsFunc(r.Findings, func(f provider.Finding) bool { return f.Verdict != provider.Accepted })):
		return errFinding
	}
	return v.partial
}

func (f *probeFlags) prober(notes io.Writer) (*provider.Prober, error) {
	format, err := f.chooseFormat()
	if err != nil {
		return nil, err
	}
	p := &provider.Prober{Format: format, Model: f.model, Key: strings.TrimSpace(os.Getenv(format.KeyVariable()))}
	if p.Endpoint, err = format.Endpoint(f.baseURL, f.model); err != nil {
		return nil, usagef("--base-url: %w", err)
	}
	if p.Key == "" && !f.dryRun {
		return nil, usagef("%s is not set; put your key in it, or any word for a server that needs none", format.KeyVariable())
	}
	p.Pause = func(ctx context.Context, d time.Duration, status int) error {
		say(notes, "HTTP %d; waiting %s before sending it again", status, d.Round(time.Millisecond))
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
		return context.Cause(ctx)
	}
	return p, nil
}

// chooseFormat asks only the built-in rows for the model's family: a user's row
// that gives it another profile must not send the request to another provider.
func (f *probeFlags) chooseFormat() (provider.Format, error) {
	if f.format != "" {
		format, err := provider.ParseFormat(f.format)
		if err != nil {
			return "", usagef("--format: %w", err)
		}
		return format, nil
	}
	builtIn, err := gateway.NewModelTable(gateway.Config{})
	if err != nil {
		return "", err
	}
	row, err := builtIn.Resolve(gateway.Caller{Model: f.model})
	if format, ok := provider.FormatFor(row.Profile); ok || err != nil {
		return format, err
	}
	return "", usagef("%q is of no known family; name its API with --format: %s", f.model, provider.FormatNames)
}

// gather sets the row, unless it returns an error.
func (r *probeReport) gather(ctx context.Context, p *provider.Prober, tools []provider.Tool, progress io.Writer) error {
	control, err := p.Control(ctx)
	if err != nil {
		return err
	}
	row := &gateway.ModelRow{Model: globSyntax.ReplaceAllString(p.Model, "?"), Profile: p.Profile, Strict: new(false), Date: time.Now().Format(time.DateOnly)}
	if control.Verdict == provider.Refused {
		say(progress, "The control is accepted only with strict off, so no tool was tried: %s", control.Message)
		row.Source, r.Row = p.Endpoint.Host+" refused strict mode itself", row
		return nil
	}
	count := map[provider.Verdict]int{}
	for i, tool := range tools {
		tool.Strict = true
		finding, err := p.Try(ctx, tool)
		if err != nil {
			return fmt.Errorf("stopped after %d of %d tools: %w", i, len(tools), err)
		}
		r.Findings = append(r.Findings, finding)
		say(progress, "%s", strings.TrimSuffix(fmt.Sprintf("[%d/%d] %-8s %s: %s", i+1, len(tools), finding.Verdict, tool.Name, finding.Message), ": "))
		// One tool that is too large for any request must not cost the others their strict mode.
		if finding.Verdict == provider.Refused && p.Format.HasBudget(p.Profile) {
			if loose := provider.FitBudget([]provider.Tool{tool}, nil); len(loose) > 0 {
				say(progress, "  This does not count against the row, since export never makes it strict: %s.", loose[0].Reason)
				continue
			}
		}
		count[finding.Verdict]++
	}
	if unknown := count[provider.Unknown]; unknown > 0 && count[provider.Refused] == 0 {
		return fmt.Errorf("the provider kept failing on %s, so the row is not settled; try again with --tool", counted(unknown, "tool"))
	}
	row.Strict = new(count[provider.Refused] == 0)
	row.Source = fmt.Sprintf("%s accepted %d of %s in strict mode", p.Endpoint.Host, count[provider.Accepted], counted(len(tools), "tool"))
	r.Row = row
	return nil
}

// globSyntax is what a row would not read as itself, as in "model[1m]".
var globSyntax = regexp.MustCompile(`[][*{},]`)

func (r *probeReport) printRow(w io.Writer) {
	fmt.Fprintln(w)
	say(w, "# %s: %s", r.Row.Date, r.Row.Source)
	say(w, "models:")
	say(w, "  - model: %q", r.Row.Model)
	say(w, "    profile: %s", r.Row.Profile)
	say(w, "    strict: %t", *r.Row.Strict)
}
