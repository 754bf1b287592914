package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/suggest"
	"github.com/mcpgate/mcpgate/seal"
)

// A finding is how one upstream stands to its pin.
type finding struct {
	Name     string       `json:"name"`
	Error    string       `json:"error,omitzero"`
	Revision string       `json:"revision,omitzero"`
	Pinned   bool         `json:"pinned"`
	Drift    []lock.Drift `json:"drift"`
	// Tools are those that have drifted, as they are now.
	Tools    []report.ReviewedTool `json:"tools"`
	Warnings []seal.Change         `json:"warnings"`

	sighting sighting
	review   toollist.Review
	partial  bool // all but one tool is left out
}

type findings struct {
	Upstreams []finding `json:"upstreams"`
}

func compare(s sighting, pins lock.File, cfg *config.Config) finding {
	pin, pinned := pins[s.upstream.Name]
	f := finding{Name: s.upstream.Name, Revision: s.revision, Pinned: pinned, sighting: s}
	if s.err != nil {
		f.Error = s.err.Error()
		return f
	}
	if f.Drift = lock.Compare(pin.Redacted(s.upstream.Redactor()), s.found); len(f.Drift) == 0 {
		return f
	}
	server := toollist.Server{Tools: toollist.Of(s.found.Tools), Upstream: s.upstream, Lock: pins}
	for _, drift := range f.Drift {
		switch drift.Kind {
		case lock.KindInstructions:
			server.Instructions = s.found.Instructions
		case lock.KindPrompt:
			server.Prompts = append(server.Prompts, lock.Item{Name: drift.Name, Definition: drift.Found})
		}
	}
	f.review = server.Review(cfg.SealOptions())
	f.trimReview()
	return f
}

// trimReview leaves out the tools that have not drifted.
func (f *finding) trimReview() {
	f.review.Tools = slices.DeleteFunc(f.review.Tools, func(t toollist.Tool) bool {
		return !slices.ContainsFunc(f.Drift, func(d lock.Drift) bool { return d.Kind == lock.KindTool && d.Name == t.Name })
	})
	f.Tools, f.Warnings = report.Reviewed(f.review.Tools), f.review.Warnings
}

// narrow leaves only the drift of one tool, or of one prompt.
func (f *finding) narrow(name string) error {
	var names []string
	for _, item := range slices.Concat(f.sighting.found.Tools, f.sighting.found.Prompts) {
		names = append(names, item.Name)
	}
	f.Drift = slices.DeleteFunc(f.Drift, func(d lock.Drift) bool { return d.Name != name || d.Kind == lock.KindInstructions })
	f.partial = true
	f.trimReview()
	if f.Error != "" || len(f.Drift) > 0 || slices.Contains(names, name) {
		return nil
	}
	if meant, ok := suggest.Closest(strings.TrimPrefix(name, f.Name+"__"), names); ok {
		return usagef("%s has no tool named %q; did you mean %q?", f.Name, name, meant)
	}
	return usagef("%s has no tool named %q; `mcpgate status` lists the names", f.Name, name)
}

// isNew reports whether there is something to approve.
func (f *finding) isNew() bool { return f.Error == "" && (len(f.Drift) > 0 || !f.Pinned) }

func (f *finding) text(full bool) string {
	name := printable.Line(f.Name)
	switch {
	case f.Error != "":
		return fmt.Sprintf("%s does not answer: %s\n", name, indented(f.Error))
	case !f.isNew() && f.partial:
		return name + ": that tool is as approved.\n"
	case !f.isNew():
		return name + " is as approved.\n"
	case f.Pinned:
		return fmt.Sprintf("%s has drifted: %s.\n%s%s", name, report.Tally(f.Drift), report.Drifts(f.Drift), report.Warnings(f.review))
	case f.partial:
		return fmt.Sprintf("%s has no pin yet, so its other tools will be withheld.\n%s%s", name, report.Drifts(f.Drift), report.Warnings(f.review))
	}
	text := fmt.Sprintf("%s speaks MCP %s, and offers:\n", name, printable.Line(f.Revision))
	if full {
		text += report.Drifts(f.Drift) + "\n"
	}
	return text + report.Overview(f.sighting.found, f.review)
}

// compareAll asks the named upstreams, or all, and compares each with its pin.
func (f *surveyFlags) compareAll(cmd *cobra.Command, names []string) (*config.Config, []finding, error) {
	cfg, log, err := configureQuietly(cmd)
	if err != nil {
		return nil, nil, err
	}
	pins, err := lock.Read(cfg.LockFile())
	if err != nil {
		return nil, nil, err
	}
	upstreams, err := chosen(cfg, names)
	if err != nil {
		return nil, nil, err
	}
	sightings, err := f.survey(cmd, upstreams, log)
	if err != nil {
		return nil, nil, err
	}
	all := make([]finding, len(sightings))
	for i, s := range sightings {
		all[i] = compare(s, pins, cfg)
	}
	if draft, err := cfg.Draft(); err == nil && len(names) == 0 {
		for _, name := range slices.Sorted(maps.Keys(pins)) {
			if !draft.Has(name) {
				fmt.Fprintf(cmd.ErrOrStderr(), "The lock pins %q, which %s does not have; `mcpgate remove` drops the pin.\n", name, cfg.File)
			}
		}
	}
	return cfg, all, nil
}

func newApprove() *cobra.Command {
	var f surveyFlags
	cmd := &cobra.Command{
		Use:   "approve [UPSTREAM [TOOL]]",
		Short: "Show what is new in the upstreams, and pin it",
		Long: `Show what is new in the upstreams, and pin exactly that in mcpgate.lock.

TOOL is the server's own name for a tool or a prompt. A running gateway notices
the new lock, and serves what it had withheld.`,
		Example: `  mcpgate approve
  mcpgate approve files write_file
  mcpgate approve --yes`,
		Args: cobra.MaximumNArgs(2),
		RunE: f.approve,
	}
	cmd.Flags().Bool("full", false, "show every definition of an upstream that has no pin in full")
	cmd.Flags().BoolP("yes", "y", false, "do not ask")
	f.register(cmd, "profile", "formats")
	return cmd
}

func (f *surveyFlags) approve(cmd *cobra.Command, args []string) error {
	cfg, all, err := f.compareAll(cmd, args[:min(len(args), 1)])
	if err != nil {
		return err
	}
	if len(args) == 2 {
		if err := all[0].narrow(args[1]); err != nil {
			return err
		}
	}
	full, _ := cmd.Flags().GetBool("full")
	var texts, approved []string
	var outcome error
	for _, finding := range all {
		texts = append(texts, finding.text(full))
		if finding.isNew() {
			approved = append(approved, finding.Name)
		} else if finding.Error != "" {
			outcome = errFinding
		}
	}
	if err := show(cmd, findings{all}, strings.Join(texts, "\n")); err != nil {
		return err
	}
	if len(approved) == 0 {
		conclude(cmd, "There is nothing to approve.")
		return outcome
	}
	if err := confirm(cmd, "Pin this in "+cfg.LockFile()+"?"); err != nil {
		return err
	}
	// The servers are not asked again: what they would say now was not shown.
	if err := lock.Update(cfg.LockFile(), func(pins lock.File) error {
		for _, finding := range all {
			pin, pinned := pins[finding.Name]
			if finding.Pinned && !pinned {
				return errors.New("the pin of " + finding.Name + " was removed meanwhile, so nothing was written; run approve again")
			}
			if finding.isNew() {
				pins[finding.Name] = pin.Redacted(finding.sighting.upstream.Redactor()).Approve(finding.Drift)
			}
		}
		return nil
	}); err != nil {
		return err
	}
	conclude(cmd, "\nPinned %s in %s.", strings.Join(approved, ", "), cfg.LockFile())
	return outcome
}

func newDiff() *cobra.Command {
	var f surveyFlags
	cmd := &cobra.Command{
		Use:   "diff [UPSTREAM...]",
		Short: "Show how the upstreams differ from what was approved",
		Long: `Show how the upstreams differ from mcpgate.lock. Each change is breaking,
compatible or wording.

The exit code is 1 if an upstream has drifted in any way, has no pin, or does not answer.`,
		Example: `  mcpgate diff
  mcpgate diff files --json`,
		RunE: f.diff,
	}
	f.register(cmd, "profile", "formats")
	return cmd
}

func (f *surveyFlags) diff(cmd *cobra.Command, args []string) error {
	_, all, err := f.compareAll(cmd, args)
	if err != nil {
		return err
	}
	texts := make([]string, len(all))
	var outcome error
	for i, finding := range all {
		if texts[i] = finding.text(false); finding.isNew() && !finding.Pinned {
			texts[i] = printable.Line(finding.Name) + " has no pin, so nothing of it is approved.\n"
		}
		if finding.isNew() || finding.Error != "" {
			outcome = errFinding
		}
	}
	if err := show(cmd, findings{all}, strings.Join(texts, "\n")); err != nil {
		return err
	}
	if slices.ContainsFunc(all, func(f finding) bool { return f.isNew() }) {
		conclude(cmd, "\nTo accept this, run %s.", commandLine(cmd, "approve"))
	}
	return outcome
}
