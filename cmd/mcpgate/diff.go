package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/approval"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/internal/printable"
)

type diffFlags struct {
	surveyFlags
	failOn string
}

func newDiff() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff [UPSTREAM... | OLD_FILE NEW_FILE]",
		Short: "Show how the upstreams differ from what was approved",
		Long: `Show how the upstreams differ from mcpgate.lock. Each change is breaking,
compatible or wording. Given two files of tools, in any form that seal reads,
compare those instead; that needs no configuration, and - is standard input.

The exit code is 1 if an upstream has drifted in any way, has no pin, or does not answer.`,
		Example: `  mcpgate diff
  mcpgate diff files --json
  mcpgate diff released.json tools.json --fail-on breaking`,
		RunE: f.run,
	}
	cmd.Flags().StringVar(&f.failOn, "fail-on", "any", "the `class` of drift that makes the exit code 1: any or breaking")
	f.add(cmd)
	return cmd
}

func (f *diffFlags) run(cmd *cobra.Command, args []string) error {
	if f.failOn != "any" && f.failOn != "breaking" {
		return usage.Errorf("--fail-on takes any or breaking")
	}
	if len(args) == 2 && slices.ContainsFunc(args, looksLikeFile) {
		cfg, err := config.Load(cmd.Flags())
		if err != nil {
			return err
		}
		if slices.ContainsFunc(args, func(name string) bool { _, ok := cfg.Upstream(name); return !ok && looksLikeFile(name) }) {
			return f.diffFiles(cmd, args, cfg)
		}
	}
	_, all, err := f.compareAll(cmd, args)
	if err != nil {
		return err
	}
	texts := make([]string, len(all))
	for i, c := range all {
		texts[i] = c.Text(false)
		if c.IsNew() && !c.Pinned {
			texts[i] = printable.Line(c.Name) + " has no pin, so nothing of it is approved.\n"
		}
	}
	if err := show(cmd, approval.Report{Upstreams: all}, strings.Join(texts, "\n")); err != nil {
		return err
	}
	if slices.ContainsFunc(all, func(c approval.Comparison) bool { return c.IsNew() }) {
		conclude(cmd, "\nTo accept this, run %s.", commandLine(cmd, "approve"))
	}
	return f.outcome(all)
}

func (f *diffFlags) outcome(all []approval.Comparison) error {
	for _, c := range all {
		if c.Breaks() || f.failOn == "any" && c.IsNew() {
			return errFinding
		}
	}
	return nil
}

func looksLikeFile(arg string) bool {
	info, err := os.Stat(arg)
	return err == nil && !info.IsDir() || arg == "-" || strings.EqualFold(filepath.Ext(arg), ".json")
}

func (f *diffFlags) diffFiles(cmd *cobra.Command, paths []string, cfg *config.Config) error {
	var lists [2]approval.SavedList
	for i, path := range paths {
		file, err := readInput(cmd, path)
		if err != nil {
			return err
		}
		lists[i].Name = file.Name
		if lists[i].Tools, err = toollist.Parse(file); err != nil {
			return err
		}
	}
	c, text, err := approval.CompareFiles(lists[0], lists[1], cfg)
	if err != nil {
		return err
	}
	all := []approval.Comparison{c}
	if err := show(cmd, approval.Report{Upstreams: all}, text); err != nil {
		return err
	}
	return f.outcome(all)
}
