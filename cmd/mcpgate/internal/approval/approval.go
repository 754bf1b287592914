// Package approval compares what upstreams list with the lock file, and pins
// what the user has approved.
package approval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/seal"
)

// A Comparison says how one upstream differs from its pin.
type Comparison struct {
	Name     string       `json:"name"`
	Error    string       `json:"error,omitzero"`
	Revision string       `json:"revision,omitzero"`
	Pinned   bool         `json:"pinned"`
	Drift    []lock.Drift `json:"drift"`
	// Server is what answers now, and ApprovedServer what the pin records.
	Server         lock.Server `json:"server,omitzero"`
	ApprovedServer lock.Server `json:"approved_server,omitzero"`
	// Tools are those that have drifted, as they are now.
	Tools    []report.ReviewedTool `json:"tools"`
	Warnings []seal.Change         `json:"warnings"`

	listed  survey.Result
	review  toollist.Review
	partial bool // all but one tool is left out

	// What listed was merged from, if [CompareWithRuntime] made the comparison.
	atStart     survey.Result
	runtime     lock.Pin
	runtimeFile string
}

// A Report is the JSON that approve and diff write.
type Report struct {
	Upstreams []Comparison `json:"upstreams"`
}

// Compare compares what an upstream listed with its pin, and reviews what differs.
func Compare(s survey.Result, pins lock.File, cfg *config.Config) Comparison {
	pin, pinned := pins[s.Upstream.Name]
	c := Comparison{Name: s.Upstream.Name, Revision: s.Revision, Pinned: pinned, listed: s}
	if s.Err != nil {
		c.Error = s.Err.Error()
		return c
	}
	pin = pin.Redacted(s.Upstream.Redactor())
	c.Server, c.ApprovedServer = s.Found.Server, pin.Server
	if c.Drift = lock.Compare(pin, s.Found); len(c.Drift) == 0 {
		return c
	}
	server := toollist.Server{Tools: toollist.Of(s.Found.Tools), Upstream: s.Upstream, Lock: pins}
	for _, drift := range c.Drift {
		switch drift.Kind {
		case lock.KindInstructions:
			server.Instructions = s.Found.Instructions
		case lock.KindPrompt:
			server.Prompts = append(server.Prompts, lock.Item{Name: drift.Name, Definition: drift.Found})
		}
	}
	c.review = server.Review(cfg.SealOptions())
	c.trimReview()
	return c
}

// trimReview leaves out the tools that have not drifted.
func (c *Comparison) trimReview() {
	c.review.Tools = slices.DeleteFunc(c.review.Tools, func(t toollist.Tool) bool {
		return !slices.ContainsFunc(c.Drift, func(d lock.Drift) bool { return d.Kind == lock.KindTool && d.Name == t.Name })
	})
	c.Tools, c.Warnings = report.Reviewed(c.review.Tools), c.review.Warnings
}

// Narrow leaves only the drift of one tool, or of one prompt.
func (c *Comparison) Narrow(name string) error {
	var names []string
	for _, item := range slices.Concat(c.listed.Found.Tools, c.listed.Found.Prompts) {
		names = append(names, item.Name)
	}
	c.Drift = slices.DeleteFunc(c.Drift, func(d lock.Drift) bool { return d.Name != name || d.Kind == lock.KindInstructions })
	c.partial = true
	c.trimReview()
	if c.Error != "" || len(c.Drift) > 0 || slices.Contains(names, name) {
		return nil
	}
	hint := usage.Hint(strings.TrimPrefix(name, c.Name+"__"), names, "`mcpgate status` lists the names")
	return usage.Errorf("%s has no tool named %q; %s", c.Name, name, hint)
}

// IsNew reports whether there is something to approve.
func (c *Comparison) IsNew() bool { return c.Error == "" && (len(c.Drift) > 0 || !c.Pinned) }

// Text describes the comparison. With full, an upstream that has no pin is shown
// with every definition.
func (c *Comparison) Text(full bool) string { return c.describe(full) + c.notes() }

func (c *Comparison) describe(full bool) string {
	name := c.title()
	switch {
	case c.Error != "":
		return fmt.Sprintf("%s does not answer: %s\n", name, terminal.Indent(c.Error))
	case !c.IsNew() && c.partial:
		return name + ": that tool is as approved.\n"
	case !c.IsNew():
		return name + " is as approved.\n"
	case c.Pinned:
		return fmt.Sprintf("%s has drifted: %s.\n%s", name, report.Tally(c.Drift), c.changes())
	case c.partial:
		return fmt.Sprintf("%s has no pin yet, so its other tools will be withheld.\n%s%s", name, report.Drifts(c.Drift), report.Warnings(c.review))
	}
	text := fmt.Sprintf("%s speaks MCP %s.\n", name, printable.Line(c.Revision))
	if full {
		text += report.Drifts(c.Drift)
	}
	return text + report.Overview(c.listed.Found, c.review)
}

// changes shows the drift from a pin, what the tools that drifted can do, and their warnings.
func (c *Comparison) changes() string {
	text := report.SummarizedDrifts(c.Drift)
	if slices.ContainsFunc(c.review.Tools.Shown(), func(t toollist.Tool) bool { return len(t.Can) > 0 }) {
		text += report.Capabilities("What the new and changed tools can do", c.review.Tools)
	}
	return text + report.Warnings(c.review)
}

// Reviewed returns the tools that have drifted, in the order of [Comparison.Text].
func (c *Comparison) Reviewed() toollist.List { return c.review.Tools }

// Breaks reports whether a call that worked may now fail, or that cannot be told.
func (c *Comparison) Breaks() bool {
	return c.Error != "" || !c.Pinned || slices.ContainsFunc(c.Drift, func(d lock.Drift) bool { return d.Class == lock.Breaking })
}
