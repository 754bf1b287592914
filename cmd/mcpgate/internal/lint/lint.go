// Package lint turns the review of a server into findings for its author, each with
// the way to mend it.
package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/seal"
)

// A Level says how serious a finding is. The values are also SARIF's.
type Level string

// The levels.
const (
	Error   Level = "error" // a sign of poisoning, or a tool that cannot be sealed
	Warning Level = "warning"
)

// A Finding is one thing to mend.
type Finding struct {
	Rule  string `json:"rule"`
	Level Level  `json:"level"`
	// Tool is empty for a finding about the instructions, a prompt or the configuration.
	Tool string `json:"tool,omitzero"`
	// Path is a JSON pointer into the tool's input schema.
	Path    string `json:"path"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// Line is where it is in the file, if the tools came from one.
	Line int `json:"line,omitzero"`

	tool int // its place in the review's list, or -1
}

// A Report is all that was found in one server, errors first.
type Report struct {
	Profile  seal.Profile `json:"profile"`
	File     string       `json:"file,omitzero"`
	Tools    int          `json:"tools"`
	Errors   int          `json:"errors"`
	Warnings int          `json:"warnings"`
	Findings []Finding    `json:"findings"`
}

// Check collects the findings of a review. Hidden tools are not served, and so have none.
func Check(review toollist.Review, profile seal.Profile) Report {
	r := Report{Profile: profile}
	for _, warning := range review.Warnings {
		r.add(-1, "", warning)
	}
	for i, tool := range review.Tools {
		if tool.Hidden != "" {
			continue
		}
		r.Tools++
		if tool.Err != nil {
			r.add(i, tool.Name, seal.Change{Rule: ruleUnsealable, Message: "It cannot be sealed: " + tool.Err.Error()})
		}
		for _, change := range tool.Changes() {
			if change.Level == seal.Warning {
				r.add(i, tool.Name, change)
			}
		}
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return cmp.Compare(a.Level, b.Level) })
	return r
}

func (r *Report) add(index int, tool string, change seal.Change) {
	rule := ruleOf(change.Rule)
	r.Findings = append(r.Findings, Finding{
		Rule: change.Rule, Level: rule.level, Tool: tool, Path: change.Path, Message: change.Message, Fix: rule.fix, tool: index,
	})
	if rule.level == Error {
		r.Errors++
	} else {
		r.Warnings++
	}
}

// Fails reports whether there is a finding of that level or a worse one.
func (r Report) Fails(on Level) bool { return r.Errors > 0 || on == Warning && r.Warnings > 0 }

// Text lists the findings, then the totals.
func (r Report) Text() string {
	var out strings.Builder
	for _, f := range r.Findings {
		head := fmt.Sprintf("%s: %s [%s]", f.Level, f.subject(), f.Rule)
		if f.Line > 0 {
			head = fmt.Sprintf("%s:%d: %s", r.File, f.Line, head)
		}
		fmt.Fprintf(&out, "%s\n  %s\n  Fix: %s\n\n", printable.Line(head), printable.Line(f.Message), f.Fix)
	}
	fmt.Fprintf(&out, "%s under the %s profile: %s, %s.\n",
		report.Count(r.Tools, "tool"), r.Profile, report.Count(r.Errors, "error"), report.Count(r.Warnings, "warning"))
	return out.String()
}

func (f Finding) subject() string {
	return strings.TrimSpace(cmp.Or(f.Tool, "the server") + " " + f.Path)
}
