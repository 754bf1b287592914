// Package probe finds a model's row by asking its provider which contracts strict
// mode accepts and enforces.
package probe

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/provider"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/seal"
)

// A Report holds what a provider said of each tool, and the row that follows from it.
type Report struct {
	Format   provider.Format    `json:"format"`
	Requests int                `json:"requests"` // as announced
	Findings []provider.Finding `json:"findings"`
	Row      *gateway.ModelRow  `json:"row,omitzero"` // nil unless the findings settle it

	// MayBeLocal is set if the server is not a provider's own, and so may run a local decoder.
	MayBeLocal bool `json:"-"`
}

// NewProber reads the provider's key from the environment. The prober says on
// notes when it waits to send a request again. The format's name and baseURL may
// be empty. A dry run needs no key, nor does a server of an open-weight model.
func NewProber(model, formatName, baseURL string, dryRun bool, notes io.Writer) (*provider.Prober, error) {
	family, err := familyOf(model)
	if err != nil {
		return nil, err
	}
	format, err := chooseFormat(formatName, model, family)
	if err != nil {
		return nil, err
	}
	if family == seal.Local && baseURL == "" && formatName == "" {
		return nil, usage.Errorf("%q is an open-weight model; say where it is served, as in --base-url http://127.0.0.1:8080/v1", model)
	}
	p := &provider.Prober{Format: format, Model: model, Key: strings.TrimSpace(os.Getenv(format.KeyVariable()))}
	if p.Endpoint, err = format.Endpoint(baseURL, model); err != nil {
		return nil, usage.Errorf("--base-url: %w", err)
	}
	if p.Key == "" && !dryRun && (family != seal.Local || baseURL == "") {
		return nil, usage.Errorf("%s is not set; put your key in it, or any word for a server that needs none", format.KeyVariable())
	}
	p.Pause = func(ctx context.Context, d time.Duration, status int, message string) error {
		terminal.Linef(notes, "HTTP %d; waiting %s before sending it again: %s", status, d.Round(time.Millisecond), message)
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
		return context.Cause(ctx)
	}
	return p, nil
}

// familyOf asks only the built-in rows for the model's profile: a user's row that
// gives it another must not send the request to another provider.
func familyOf(model string) (seal.Profile, error) {
	builtIn, err := gateway.NewModelTable(gateway.Config{})
	if err != nil {
		return "", err
	}
	row, err := builtIn.Resolve(gateway.Caller{Model: model})
	return row.Profile, err
}

func chooseFormat(name, model string, family seal.Profile) (provider.Format, error) {
	if name != "" {
		format, err := provider.ParseFormat(name)
		if err != nil {
			return "", usage.Errorf("--api: %w", err)
		}
		return format, nil
	}
	if format, ok := provider.FormatFor(family); ok {
		return format, nil
	}
	return "", usage.Errorf("%q is of no known family; name its API with --api: %s", model, provider.FormatNames)
}

// Run sends a control request, and then one for each tool. It sets the row,
// unless it returns an error.
func (r *Report) Run(ctx context.Context, p *provider.Prober, tools []provider.Tool, progress io.Writer) error {
	control, err := p.Control(ctx)
	if err != nil {
		return err
	}
	row := &gateway.ModelRow{Model: globSyntax.ReplaceAllString(p.Model, "?"), Profile: p.Profile, Strict: new(false), Date: time.Now().Format(time.DateOnly)}
	if control.Verdict == provider.Refused {
		terminal.Linef(progress, "The control is accepted only with strict off, so no tool was tried: %s", control.Message)
		row.Source, r.Row = p.Endpoint.Host+" refused strict mode itself", row
		return nil
	}
	count, enforcement := map[provider.Verdict]int{}, map[provider.Enforcement]int{}
	for i, tool := range tools {
		tool.Strict = true
		finding, err := p.Try(ctx, tool)
		if err != nil {
			return fmt.Errorf("stopped after %d of %d tools: %w", i, len(tools), err)
		}
		if r.MayBeLocal && p.Profile != seal.Local {
			finding.BeyondLocalDecoders = provider.BeyondLocalDecoders(tool)
		}
		r.Findings = append(r.Findings, finding)
		enforcement[finding.Enforcement]++
		terminal.Linef(progress, "[%d/%d] %-8s %s: %s", i+1, len(tools), finding.Verdict, tool.Name, cmp.Or(enforcementInWords[finding.Enforcement], finding.Message))
		if pointers := finding.BeyondLocalDecoders; len(pointers) > 0 {
			terminal.Linef(progress, "  warning: llama.cpp, xgrammar or llguidance may drop or misread the grammar over %s; --profile local avoids that.", strings.Join(pointers, ", "))
		}
		// One tool that is too large for any request must not cost the others their strict mode.
		if finding.Verdict == provider.Refused && p.Format.HasBudget(p.Profile) {
			if loose := provider.FitBudget([]provider.Tool{tool}, nil); len(loose) > 0 {
				terminal.Linef(progress, "  This does not count against the row, since export never makes it strict: %s.", loose[0].Reason)
				continue
			}
		}
		count[finding.Verdict]++
	}
	if unknown := count[provider.Unknown]; unknown > 0 && count[provider.Refused] == 0 {
		return fmt.Errorf("the provider kept failing on %s, so the row is not settled; try again with --tool", report.Count(unknown, "tool"))
	}
	row.Strict = new(count[provider.Refused] == 0)
	row.Source = fmt.Sprintf("%s accepted %d of %s in strict mode: %d enforced, %d not enforced, %d untested",
		p.Endpoint.Host, count[provider.Accepted], report.Count(len(tools), "tool"),
		enforcement[provider.Enforced], enforcement[provider.NotEnforced], enforcement[provider.Untested])
	r.Row = row
	return nil
}

var enforcementInWords = map[provider.Enforcement]string{
	provider.Enforced:    "enforced",
	provider.NotEnforced: "not enforced; a call came with a key that the contract forbids",
	provider.Untested:    "no whole call came, so enforcement is untested",
}

// globSyntax is what a row would not read as itself, as in "model[1m]".
var globSyntax = regexp.MustCompile(`[][*{},]`)

// Passed reports whether strict mode took every tool, and let no call break its
// contract. Run must have succeeded.
func (r *Report) Passed() bool {
	return *r.Row.Strict && !slices.ContainsFunc(r.Findings, func(f provider.Finding) bool {
		return f.Verdict != provider.Accepted || f.Enforcement == provider.NotEnforced
	})
}
