// Package offline shows the tools as one caller sees them, and checks calls as
// the gateway would, without running any.
package offline

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/modelrows"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/provider"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
)

// Options say whose tools a [View] shows, and where they come from.
type Options struct {
	Caller gateway.Caller
	// ToolsFile, if it is set, takes the place of the configured upstreams.
	ToolsFile string
	// Fallback, if it is set, is the profile of a caller for whom no row picks one.
	Fallback seal.Profile
	// Search gives the caller search_tools, whatever its row says.
	Search bool
	// Timeout is how long the upstreams may take to list their tools.
	Timeout time.Duration
	// Warnings is told of each tool and upstream that is left out.
	Warnings io.Writer
	Log      *slog.Logger
}

// A View is a gateway with no listener, as one caller sees it.
type View struct {
	*gateway.Gateway
	Caller gateway.Caller
	Row    gateway.ModelRow
	Tools  []provider.Tool
	// Incomplete is set if a tool or an upstream was left out, with a warning.
	Incomplete bool

	policy *policy.Policy
	redact redact.Redactor
	// listedAs has the listed name of each tool, by its upstream and the name that a record may have.
	listedAs map[[2]string]string
}

// Open starts the upstreams and lists their tools. The view must be closed.
func Open(ctx context.Context, cfg *config.Config, opts Options) (_ *View, err error) {
	settings := cfg.Gateway(opts.Log)
	// Last seen tools may be stale, and nothing here is to be recorded.
	settings.StateDir, settings.Ledger.URL = "", ""
	if opts.Search {
		settings.ToolSearch, settings.Models = gateway.ToolSearchOn, slices.Clone(settings.Models)
		for i := range settings.Models {
			settings.Models[i].ToolSearch = ""
		}
	}
	v := &View{Caller: opts.Caller, policy: settings.Policy, redact: redactorFor(cfg.Upstreams)}
	switch {
	case opts.ToolsFile != "":
		settings.LockFile, settings.RequireLock = "", false
		if settings.Upstreams, err = v.fromFile(opts.ToolsFile, opts.Warnings); err != nil {
			return nil, err
		}
	case len(cfg.Upstreams) == 0:
		return nil, usage.Errorf("no upstreams are configured; name a configuration with --config, or a file of tools with --tools")
	}
	if v.Gateway, err = gateway.New(settings); err != nil {
		return nil, err
	}
	if err = v.resolve(opts.Fallback); err == nil {
		err = v.list(ctx, settings.Upstreams, opts.Warnings, opts.Timeout)
	}
	if err != nil {
		_ = v.Close() // The first error is the one to report.
		return nil, err
	}
	return v, nil
}

func (v *View) fromFile(path string, warnings io.Writer) ([]gateway.Upstream, error) {
	tools, err := toollist.Open(path)
	if err != nil {
		return nil, err
	}
	for _, tool := range tools {
		if tool.Err != nil {
			terminal.Linef(warnings, "warning: %s is left out: %v", tool.Name, tool.Err)
			v.Incomplete = true
		}
	}
	return []gateway.Upstream{{Config: tools.Upstream("file"), Prefix: new("")}}, nil
}

func (v *View) resolve(fallback seal.Profile) error {
	rows, err := v.Models().Matching(v.Caller)
	if err != nil {
		return err
	}
	if fallback != "" && modelrows.WithKey(rows, "profile")[0].Origin == "default" {
		v.Caller.Profile = fallback
	}
	v.Row, err = v.Models().Resolve(v.Caller)
	return err
}

func (v *View) list(ctx context.Context, configured []gateway.Upstream, warnings io.Writer, timeout time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	statuses, err := v.Status(limited, v.Caller)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return err
	}
	v.listedAs = listedNames(configured, statuses)
	served := 0
	var known []policy.Target
	for _, upstream := range statuses {
		switch upstream.State {
		case gateway.UpstreamStarting:
			return fmt.Errorf("upstream %q listed no tools within %s; raise --timeout", upstream.Name, timeout)
		case gateway.UpstreamDown:
			terminal.Linef(warnings, "warning: upstream %q is left out: %s", upstream.Name, upstream.Error)
			v.Incomplete = true
		}
		for _, tool := range upstream.Tools {
			known = append(known, policy.Target{Kind: policy.Tool, Upstream: upstream.Name, Name: tool.Name})
			switch tool.State {
			case gateway.ToolServed:
				served++
			case gateway.ToolWithheld, gateway.ToolSetAside:
				terminal.Linef(warnings, "warning: %s of %q is left out: %s", tool.Name, upstream.Name, tool.Reason)
				v.Incomplete = true
			}
		}
	}
	for _, err := range v.policy.Unmatched(known) {
		terminal.Linef(warnings, "warning: policy.%v", err)
	}

	definitions, err := v.ListTools(ctx, v.Caller)
	if err != nil {
		return err
	}
	for _, definition := range definitions {
		tool, err := provider.NewTool(definition)
		if err != nil {
			return err
		}
		tool.Strict = *v.Row.Strict
		v.Tools = append(v.Tools, tool)
	}
	if v.policy != nil && len(v.Tools) < served && v.Row.ToolSearch != gateway.ToolSearchOn {
		terminal.Linef(warnings, "This caller has %s; the upstreams serve %d.", report.Count(len(v.Tools), "tool"), served)
	}
	return nil
}

// listedNames returns [View.listedAs]. A call at an upstream's own endpoint is recorded without the prefix.
func listedNames(configured []gateway.Upstream, statuses []gateway.UpstreamStatus) map[[2]string]string {
	prefixes, names := map[string]string{}, map[[2]string]string{}
	for _, u := range configured {
		prefixes[u.Name] = *cmp.Or(u.Prefix, new(u.Name+"__"))
	}
	for _, u := range statuses {
		for _, tool := range u.Tools {
			names[[2]string{u.Name, strings.TrimPrefix(tool.ListedAs, prefixes[u.Name])}] = tool.ListedAs
		}
		for _, tool := range u.Tools {
			names[[2]string{u.Name, tool.ListedAs}] = tool.ListedAs
		}
	}
	return names
}

// CheckNames refuses a flag that names a tool which the caller does not have.
func (v *View) CheckNames(flag string, named []string) error {
	names := make([]string, len(v.Tools))
	for i, tool := range v.Tools {
		names[i] = tool.Name
	}
	for _, name := range named {
		if !slices.Contains(names, name) {
			return usage.Errorf("%s: no tool is named %q; %s", flag, name, usage.Hint(name, names, "use the name as it is listed, with its prefix"))
		}
	}
	return nil
}
