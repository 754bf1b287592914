package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/onboard"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/printable"
)

func newStatus() *cobra.Command {
	var f surveyFlags
	cmd := &cobra.Command{
		Use:   "status [UPSTREAM...]",
		Short: "Say which upstreams answer, and which of their tools are served",
		Long: `Say which upstreams answer, and which of their tools are served.

It starts the upstreams as serve would; it does not ask a running gateway. The
exit code is 1 if one does not answer, or a tool is withheld or set aside.`,
		Example: `  mcpgate status
  mcpgate status files --json`,
		RunE: f.status,
	}
	f.add(cmd)
	return cmd
}

func (f *surveyFlags) status(cmd *cobra.Command, names []string) error {
	cfg, log, err := configureQuietly(cmd)
	if err != nil {
		return err
	}
	chosen, err := survey.Choose(cfg, names)
	if err != nil {
		return err
	}
	ctx, stop := untilStopped(cmd)
	defer stop()
	// All are started, since a tool's name depends on those that clash with it.
	gw, err := newOneOffGateway(cmd, cfg, log)
	if err != nil {
		return err
	}
	defer gw.Close()
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	stopProgress := terminal.Progress(cmd.ErrOrStderr(), survey.Names(cfg.Upstreams))
	all, err := gw.Status(ctx, gateway.Caller{})
	stopProgress()
	if err != nil {
		return err
	}
	toolsets := report.ToolsetCosts(cfg.Toolsets, all)
	all = slices.DeleteFunc(all, func(s gateway.UpstreamStatus) bool { return len(names) > 0 && !slices.Contains(names, s.Name) })

	var texts []string
	var outcome error
	states := map[gateway.ToolState]bool{}
	for _, s := range all {
		texts = append(texts, statusText(s))
		for _, tool := range s.Tools {
			states[tool.State] = true
		}
		if s.State != gateway.UpstreamUp || states[gateway.ToolWithheld] || states[gateway.ToolSetAside] {
			outcome = errFinding
		}
	}
	for _, cost := range toolsets {
		texts = append(texts, fmt.Sprintf("The toolset %s has %s", cost.Name, cost))
	}
	if len(all) == 0 {
		texts = append(texts, "There are no upstreams; add one with "+commandLine(cmd, "add")+".\n")
	}
	if err := show(cmd, struct {
		Upstreams []gateway.UpstreamStatus `json:"upstreams"`
		Toolsets  []report.Cost            `json:"toolsets,omitempty"`
	}{all, toolsets}, strings.Join(texts, "\n")); err != nil {
		return err
	}
	if states[gateway.ToolWithheld] {
		conclude(cmd, "\nSee what is withheld with %s, and accept it with %s.", commandLine(cmd, "diff"), commandLine(cmd, "approve"))
	}
	warnOfWorkingFolders(cmd, cfg, chosen)
	return outcome
}

func statusText(s gateway.UpstreamStatus) string {
	name := printable.Line(s.Name)
	if s.State == gateway.UpstreamStarting {
		return name + " has not answered yet; raise --timeout to wait longer.\n"
	}
	if s.State != gateway.UpstreamUp {
		return fmt.Sprintf("%s does not answer: %s\n", name, terminal.Indent(s.Error))
	}
	pinned := "is pinned"
	if !s.Pinned {
		pinned = "has no pin"
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s answers in MCP %s, and %s.\n", name, printable.Line(s.Revision), pinned)
	var tools table
	for _, state := range []gateway.ToolState{gateway.ToolServed, gateway.ToolHidden, gateway.ToolSetAside, gateway.ToolWithheld} {
		for _, tool := range s.Tools {
			if tool.State == state {
				detail := tool.Reason
				if state == gateway.ToolServed {
					detail = "as " + tool.ListedAs
				}
				tools.add("  "+strings.ReplaceAll(string(state), "_", " "), tool.Name, detail)
			}
		}
	}
	out.WriteString(tools.String())
	for _, note := range s.Notes {
		fmt.Fprintf(&out, "  note: %s\n", printable.Line(note))
	}
	fmt.Fprintf(&out, "  It serves %s", report.UpstreamCost(s))
	return out.String()
}

// warnOfWorkingFolders names the upstreams that could overwrite the configuration by
// saving a file under its name.
func warnOfWorkingFolders(cmd *cobra.Command, cfg *config.Config, chosen []gateway.Upstream) {
	for _, u := range chosen {
		if onboard.WorksBesideConfiguration(cfg, u) {
			fmt.Fprintf(cmd.ErrOrStderr(), "\nWarning: the working folder of %s holds %s, so a tool that saves a file could replace that or the lock. "+
				"Put `cwd: %s` in its entry; mcpgate makes that folder. Any path in its args or env must then be a full one.\n", printable.Line(u.Name), cfg.Path(), config.OwnFolder(u.Name))
		}
	}
}
