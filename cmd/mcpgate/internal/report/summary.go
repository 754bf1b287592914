// Package report formats what sealing did to a server's tools, and how they
// have drifted from their pins, as text or JSON.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/seal"
)

const (
	width        = 100 // where lists of names wrap
	shortList    = 20  // up to this many tools, notices are spelt out as well as warnings
	maxShown     = 4   // changes spelt out for one tool
	widestColumn = 40  // one long name must not push every line out
)

// Summary describes sealed tools, those with errors or warnings first. The
// totals come last, where they stay on the screen.
func Summary(tools toollist.List, profile seal.Profile) string {
	if len(tools) == 0 {
		return "There are no tools to seal.\n"
	}
	var hidden, setAside, warned, noticed, routine toollist.List
	for _, tool := range tools {
		switch {
		case tool.Hidden != "":
			hidden = append(hidden, tool)
		case tool.Err != nil:
			setAside = append(setAside, tool)
		case len(changesAt(tool, seal.Warning)) > 0:
			warned = append(warned, tool)
		case len(changesAt(tool, seal.Notice)) > 0:
			noticed = append(noticed, tool)
		default:
			routine = append(routine, tool)
		}
	}

	var out strings.Builder
	var totals []string
	section := func(title string, tools toollist.List, write func(*strings.Builder, toollist.List)) {
		if len(tools) > 0 {
			fmt.Fprintf(&out, "%s\n", title)
			write(&out, tools)
			out.WriteString("\n")
			totals = append(totals, fmt.Sprintf("%d %s", len(tools), strings.ToLower(title)))
		}
	}
	writeNotices, writeRoutine := spellOut(seal.Notice), tally(seal.Routine)
	if len(tools) > shortList {
		writeNotices, writeRoutine = tally(seal.Notice), writeNames
	}
	section("Set aside", setAside, writeReasons)
	section("With warnings", warned, spellOut(seal.Warning))
	section("With notices", noticed, writeNotices)
	section("With routine changes at most", routine, writeRoutine)
	section("Hidden", hidden, writeReasons)

	fmt.Fprintf(&out, "%s under the %s profile: %s.\n", Count(len(tools), "tool"), profile, strings.Join(totals, ", "))
	out.WriteString("Add --tool NAME for one tool's diff, or --json for everything.\n")
	return out.String()
}

func writeReasons(out *strings.Builder, tools toollist.List) {
	for _, tool := range tools {
		fmt.Fprintf(out, "  %s\n    %s\n", printable.Line(tool.Name), printable.Line(cmp.Or(tool.Hidden, fmt.Sprint(tool.Err))))
	}
}

// spellOut gives each tool's changes at one level in full, and counts the rest.
func spellOut(level seal.Level) func(*strings.Builder, toollist.List) {
	return func(out *strings.Builder, tools toollist.List) {
		for _, tool := range tools {
			fmt.Fprintf(out, "  %s\n", printable.Line(tool.Name))
			// A tool's most severe changes come first, so the rest follow these.
			shown := min(len(changesAt(tool, level)), maxShown)
			changes := tool.Changes()
			for _, change := range changes[:shown] {
				fmt.Fprintf(out, "    %s\n", describe(change))
			}
			if rest := changes[shown:]; len(rest) > 0 {
				fmt.Fprintf(out, "    also: %s\n", countRules(rest))
			}
		}
	}
}

// tally gives each tool one line, with the rules of its changes at one level.
func tally(level seal.Level) func(*strings.Builder, toollist.List) {
	return func(out *strings.Builder, tools toollist.List) {
		column := 0
		for _, tool := range tools {
			column = max(column, min(len(tool.Name), widestColumn))
		}
		for _, tool := range tools {
			fmt.Fprintf(out, "  %-*s  %s\n", column, printable.Line(tool.Name), cmp.Or(countRules(changesAt(tool, level)), "unchanged"))
		}
	}
}

func writeNames(out *strings.Builder, tools toollist.List) {
	line := ""
	for _, tool := range tools {
		name := "  " + printable.Line(tool.Name)
		if line != "" && len(line)+len(name) > width {
			fmt.Fprintln(out, line)
			line = ""
		}
		line += name
	}
	fmt.Fprintln(out, line)
}

func changesAt(tool toollist.Tool, level seal.Level) []seal.Change {
	return slices.DeleteFunc(tool.Changes(), func(c seal.Change) bool { return c.Level != level })
}

func describe(change seal.Change) string {
	return printable.Line(fmt.Sprintf("%s: %s [%s]", cmp.Or(change.Path, "(root)"), change.Message, change.Rule))
}

// countRules names each rule once, in order, with how often it applied.
func countRules(changes []seal.Change) string {
	var rules []string
	counts := map[string]int{}
	for _, change := range changes {
		counts[change.Rule]++
		if counts[change.Rule] == 1 {
			rules = append(rules, change.Rule)
		}
	}
	for i, rule := range rules {
		if counts[rule] > 1 {
			rules[i] = fmt.Sprintf("%s (%d)", rule, counts[rule])
		}
	}
	return strings.Join(rules, ", ")
}

// Count writes a number with its noun, as in "1 tool" or "2 tools".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// FirstFew joins the first items with commas, and counts the rest.
func FirstFew(items []string, shown int) string {
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s, and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}
