package suggestion

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// OpeningCaution goes with each patch that opens a tool.
const OpeningCaution = "The types are those that were sent. Check that the server reads these keys: one that it ignores does nothing, and nobody is told."

// advice says what to know of the best changes, or what else might help if there are none.
func (s *search) advice(g *group, best trial) (advice []string) {
	for _, c := range best.changes {
		switch c.Kind {
		case Patch:
			advice = append(advice, OpeningCaution, "Report to the server's author that the tool lists no arguments.")
		case Ignore:
			advice = append(advice, "The client puts the same undeclared keys in every call to every tool, so no retry can leave them out.")
		case Profile:
			advice = append(advice, "A profile changes how every tool is listed to these callers, once they connect again.")
		default:
		}
	}
	if best.Saved > 0 {
		return advice
	}
	switch {
	case g.reason == ledger.UnknownTool:
		return []string{"No tool had this name for its caller. Name the right one in the prompt, or check the caller's toolset and the upstream's prefix, include and exclude."}
	case g.reason != ledger.InvalidArguments:
		return []string{"The contract was not at fault; `mcpgate why " + g.example + "` says what was."}
	case s.tools[g.tool] == nil && (g.tool == "call_tool" || g.tool == "search_tools"):
		return []string{"Calls to the gateway's own tools are not replayed. To see what repair would save, run `mcpgate calls --json --tool " + g.tool + " | mcpgate check --on-mismatch repair`."}
	case s.tools[g.tool] == nil:
		return []string{"The ledger has no upstream's tool of this name as last served, so there is nothing to replay the calls against."}
	case len(g.samples) == 0:
		return []string{"Their arguments were not kept whole, so they cannot be replayed; see record_arguments."}
	}
	t := s.tools[g.tool]
	describe := "upstreams." + word(t.upstream) + ".overrides." + word(t.name) + ".describe"
	advice = append(advice, "The model was told: "+g.violations[0].Message)
	if slices.ContainsFunc(g.violations, func(v ledger.Violation) bool { return v.Rule == unknownKey }) {
		return append(advice,
			"No later call shows which key was meant, and dropping it would lose what the model asked for.",
			"Say in "+describe+" what the tool cannot do, or ask the server's author for the argument.")
	}
	return append(advice, "Say what is wanted, with an example, in "+describe+". If the server does take such calls, its schema is wrong: report that to its author.")
}

// Heading counts the group's rejections, and names the models that made most of them.
func (g Group) Heading() string {
	heading := report.Count(g.Rejections, "rejection")
	if !slices.Equal(g.Models, []string{ledger.Unnamed}) {
		heading += " from " + strings.Join(g.Models[:min(3, len(g.Models))], ", ")
	}
	if len(g.Models) > 3 {
		heading += fmt.Sprintf(" and %d more", len(g.Models)-3)
	}
	return heading
}

// Verdict gives the evidence in words, or says that there is no safe change.
func (g Group) Verdict() string {
	e := g.Evidence
	if len(g.Changes) == 0 {
		return "No safe change exists."
	}
	verdict := fmt.Sprintf("This saves %d of %d", e.Saved, e.Replayed)
	if e.Replayed < g.Rejections {
		verdict += " that were replayed"
	}
	verdict += "; changes no call that passed"
	if e.PassedReplayed > 0 {
		verdict += fmt.Sprintf(" (%d replayed)", e.PassedReplayed)
	}
	if e.Confirmed > 0 {
		verdict += fmt.Sprintf(". For %d of them, it gives exactly the call that the caller then made with success", e.Confirmed)
	}
	return verdict + "."
}

// YAML returns the group's changes as lines of a configuration.
func (g Group) YAML() []string { return YAML(g.Changes...) }

// Totals accounts for all the rejections.
func (r *Report) Totals() string {
	saved := 0
	for _, g := range r.Groups {
		saved += g.Evidence.Saved
	}
	totals := fmt.Sprintf("Of %s, these changes save %d.", report.Count(r.Rejections, "rejection"), saved)
	switch {
	case r.Resolved == r.Rejections:
		return fmt.Sprintf("There is nothing to change: the %s would pass by now.", report.Count(r.Rejections, "rejected call"))
	case saved == 0:
		totals = fmt.Sprintf("There is no change to suggest for %s.", report.Count(r.Rejections-r.Resolved, "rejection"))
	}
	if r.Resolved > 0 {
		totals += fmt.Sprintf(" Another %d would pass by now.", r.Resolved)
	}
	if r.Omitted > 0 {
		totals += fmt.Sprintf(" Smaller groups, with %d in all, are left out; narrow it to one tool or model to see them.", r.Omitted)
	}
	return totals
}

// Text formats the report for a terminal.
func (r *Report) Text() string {
	var out strings.Builder
	line := func(indent, text string) { out.WriteString(indent + printable.Line(text) + "\n") }
	for _, g := range r.Groups {
		line("", g.Tool+": "+g.Cause)
		line("  ", g.Heading()+", such as "+g.Example)
		for _, text := range g.YAML() {
			line("    ", text)
		}
		for _, text := range slices.Insert(slices.Clone(g.Advice), 0, g.Verdict()) {
			line("  ", text)
		}
		line("", "")
	}
	if r.Rejections > 0 {
		line("", r.Totals())
	}
	return out.String()
}
