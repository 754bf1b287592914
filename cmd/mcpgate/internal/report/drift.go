package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// Drifts shows each change of each drift. Nothing new is cut short, since this
// is what a person approves.
func Drifts(drifts []lock.Drift) string {
	var out strings.Builder
	shownFor := map[string]string{} // Some servers repeat their definitions in every tool.
	for _, drift := range drifts {
		fmt.Fprintf(&out, "  %s\n", strings.TrimSpace(string(drift.Kind)+" "+printable.Line(drift.Name)))
		for _, change := range drift.Changes {
			head := fmt.Sprintf("    %-10s  %s", change.Class, strings.TrimSpace(change.Rule+" "+printable.Line(change.Path)))
			before, after := printable.Line(string(change.Before)), printable.Line(string(change.After))
			switch {
			case before == "" && after == "":
				fmt.Fprintln(&out, head)
			case change.Class != lock.Wording && len(before)+len(after) <= width/2:
				fmt.Fprintf(&out, "%s: %s -> %s\n", head, cmp.Or(before, "(none)"), cmp.Or(after, "(none)"))
			case shownFor[head+before+"\n"+after] != "":
				fmt.Fprintf(&out, "%s: as in %s\n", head, shownFor[head+before+"\n"+after])
			default:
				shownFor[head+before+"\n"+after] = printable.Line(drift.Name)
				fmt.Fprintf(&out, "%s\n%s", head, changedText(change))
			}
		}
	}
	return out.String()
}

// Tally counts drifts by their most severe class.
func Tally(drifts []lock.Drift) string {
	counts := map[lock.Class]int{}
	for _, drift := range drifts {
		counts[drift.Class]++
	}
	var parts []string
	for _, class := range lock.Classes() {
		if counts[class] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[class], class))
		}
	}
	return strings.Join(parts, ", ")
}

// changedText shows a rewording by the sentence, since a description is often
// one long line in which a few new words would be lost.
func changedText(change lock.Change) string {
	before, after := asText(change.Before), asText(change.After)
	if change.Class == lock.Wording && before != "" && after != "" {
		if a, b := bySentence(before), bySentence(after); a != b {
			before, after = a, b
		}
	}
	return changedLines(before, after)
}

func bySentence(text string) string { return strings.ReplaceAll(text, ". ", ".\n") }

// asText writes a string as it is, and any other value as YAML.
func asText(value json.RawMessage) string {
	text := string(value)
	if node, err := tree(value); len(value) == 0 || err != nil {
		return text
	} else if value[0] == '"' {
		text = node.Value
	} else if rendered, err := render(node); err == nil {
		return rendered
	}
	if text == "" {
		return ""
	}
	return text + "\n"
}

func changedLines(before, after string) string {
	unified, _ := udiff.ToUnified("", "", before, udiff.Lines(before, after), 0) // The edits are its own.
	var out strings.Builder
	inHunk := false
	for line := range strings.Lines(unified) {
		if inHunk && (line[0] == '-' || line[0] == '+') {
			out.WriteString(quoted("      "+line[:1]+" ", line[1:]))
		}
		inHunk = inHunk || line[0] == '@'
	}
	return out.String()
}
