package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/provider"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
)

// viewFlags say whose tools a command looks at, and from where.
type viewFlags struct {
	model, client, tools string
	timeout              time.Duration
	identity             identityFlags
}

func (f *viewFlags) add(cmd *cobra.Command, settings ...string) {
	flags := cmd.Flags()
	flags.StringVar(&f.model, "model", "", "`id` of the model, which picks its row")
	flags.StringVar(&f.client, "client", "", "`name` of the client, which picks its row")
	flags.StringVar(&f.tools, "tools", "", "take the tools from this `file`, instead of the configured upstreams")
	flags.DurationVar(&f.timeout, "timeout", time.Minute, "how long the upstreams may take to list their tools")
	f.identity.add(cmd)
	config.AddFlags(flags, append(settings, "profile", "formats", "log_level")...)
}

// profileFlag is for a command that stands for one caller. There --profile is
// a URL's ?profile=, which outranks every row.
func profileFlag(cmd *cobra.Command, cfg *config.Config) seal.Profile {
	if cmd.Flags().Changed("profile") {
		return cfg.Profile
	}
	return ""
}

// A view is a gateway with no listener, as one caller sees it.
type view struct {
	*gateway.Gateway
	caller gateway.Caller
	row    gateway.ModelRow
	policy *policy.Policy
	tools  []provider.Tool
	// partial is errFinding if some tools are missing, which has been said.
	partial error
}

// open starts the upstreams and lists their tools. If no row picks a profile,
// fallback does, unless it is empty. The view must be closed.
func (f *viewFlags) open(ctx context.Context, cmd *cobra.Command, fallback seal.Profile) (*view, error) {
	cfg, log, err := configure(cmd)
	if err != nil {
		return nil, err
	}
	if cfg.LogLevel > slog.LevelDebug { // What matters is said once, by list.
		log = nil
	}
	settings := cfg.Gateway(log)
	// Last seen tools may be stale, and nothing here is to be remembered.
	settings.StateDir, settings.Ledger.URL = "", ""
	v := &view{caller: gateway.Caller{Model: f.model, Client: f.client, Profile: profileFlag(cmd, cfg)}, policy: settings.Policy}
	if err := f.identity.identify(ctx, cmd, cfg, &v.caller); err != nil {
		return nil, err
	}
	switch {
	case f.tools != "":
		settings.LockFile, settings.RequireLock = "", false
		if settings.Upstreams, err = v.fromFile(cmd, f.tools); err != nil {
			return nil, err
		}
	case len(cfg.Upstreams) == 0:
		return nil, usagef("no upstreams are configured; name a configuration with --config, or a file of tools with --tools")
	}
	if v.Gateway, err = gateway.New(settings); err != nil {
		return nil, err
	}
	if err = v.resolve(fallback); err == nil {
		err = v.list(ctx, cmd.ErrOrStderr(), f.timeout)
	}
	if err != nil {
		_ = v.Close() // The first error is the one to tell.
		return nil, err
	}
	return v, nil
}

func (v *view) fromFile(cmd *cobra.Command, path string) ([]gateway.Upstream, error) {
	tools, err := parseTools(userfile.Open(path))
	if err != nil {
		return nil, err
	}
	for _, tool := range tools {
		if tool.Err != nil {
			say(cmd.ErrOrStderr(), "warning: %s is left out: %v", tool.Name, tool.Err)
			v.partial = errFinding
		}
	}
	return []gateway.Upstream{{Config: tools.Upstream("file"), Prefix: new("")}}, nil
}

func (v *view) resolve(fallback seal.Profile) error {
	rows, err := v.Models().Matching(v.caller)
	if err != nil {
		return err
	}
	if fallback != "" && setting(rows, "profile")[0].Origin == "default" {
		v.caller.Profile = fallback
	}
	v.row, err = v.Models().Resolve(v.caller)
	return err
}

func (v *view) list(ctx context.Context, notes io.Writer, timeout time.Duration) error {
	patience, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	statuses, err := v.Status(patience, v.caller)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return err
	}
	served := 0
	var known []policy.Target
	for _, upstream := range statuses {
		switch upstream.State {
		case gateway.UpstreamStarting:
			return fmt.Errorf("upstream %q listed no tools within %s; raise --timeout", upstream.Name, timeout)
		case gateway.UpstreamDown:
			say(notes, "warning: upstream %q is left out: %s", upstream.Name, upstream.Error)
			v.partial = errFinding
		}
		for _, tool := range upstream.Tools {
			known = append(known, policy.Target{Kind: policy.Tool, Upstream: upstream.Name, Name: tool.Name})
			switch tool.State {
			case gateway.ToolServed:
				served++
			case gateway.ToolWithheld, gateway.ToolSetAside:
				say(notes, "warning: %s of %q is left out: %s", tool.Name, upstream.Name, tool.Reason)
				v.partial = errFinding
			}
		}
	}
	for _, err := range v.policy.Unmatched(known) {
		say(notes, "warning: policy.%v", err)
	}

	definitions, err := v.ListTools(ctx, v.caller)
	if err != nil {
		return err
	}
	for _, definition := range definitions {
		tool, err := provider.NewTool(definition)
		if err != nil {
			return err
		}
		tool.Strict = *v.row.Strict
		v.tools = append(v.tools, tool)
	}
	if v.policy != nil && len(v.tools) < served {
		say(notes, "This caller has %s; the upstreams serve %d.", counted(len(v.tools), "tool"), served)
	}
	return nil
}

// say writes one line, in which nobody's text can drive the terminal.
func say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, printable.Line(fmt.Sprintf(format, args...)))
}

func printJSON(w io.Writer, value any) error {
	text, err := json.Marshal(value, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = fmt.Fprintln(w, printable.Text(string(text)))
	}
	return err
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// input opens a file to be read as it arrives. "-" is standard input.
func input(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, usagef("%s is a folder; name a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, usageError{err}
	}
	return file, nil
}
