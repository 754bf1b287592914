package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/lock"
)

// longDiff is the number of lines past which a diff opens with a summary.
const longDiff = 40

// SummarizedDrifts is [Drifts], with the breaking ones first. If that is long, it
// comes after a summary.
func SummarizedDrifts(drifts []lock.Drift) string {
	drifts = slices.Clone(drifts)
	slices.SortStableFunc(drifts, func(a, b lock.Drift) int {
		return slices.Index(lock.Classes(), a.Class) - slices.Index(lock.Classes(), b.Class)
	})
	details := Drifts(drifts)
	lines := strings.Count(details, "\n")
	if lines <= longDiff {
		return details
	}
	var out strings.Builder
	var removed, added, compatible, reworded []string
	for _, d := range drifts {
		switch name := driftName(d); {
		case d.Found == nil:
			removed = append(removed, name)
		case d.Class == lock.Breaking:
			out.WriteString(wrap("  breaking    ", strings.Repeat(" ", 16), strings.Fields(name+": "+breakingChanges(d))))
		case d.Added():
			added = append(added, name)
		case d.Class == lock.Compatible:
			compatible = append(compatible, name)
		default:
			reworded = append(reworded, name)
		}
	}
	return "\nSummary\n" + wrapList("  removed     ", removed) + out.String() +
		wrapList("  added       ", added) + wrapList("  compatible  ", compatible) + wrapList("  reworded    ", reworded) +
		fmt.Sprintf("\nIn full (%d lines)\n", lines) + details
}

func driftName(d lock.Drift) string {
	if d.Kind == lock.KindTool {
		return d.Name
	}
	return strings.TrimSpace(string(d.Kind) + " " + d.Name)
}

// breakingChanges names the first few, by their rule and a short form of their path.
func breakingChanges(d lock.Drift) string {
	var parts []string
	for _, c := range d.Changes {
		if c.Class == lock.Breaking {
			place := strings.ReplaceAll(strings.TrimPrefix(c.Path, "/inputSchema"), "/properties/", "/")
			parts = append(parts, strings.TrimSpace(c.Rule+" "+strings.TrimPrefix(place, "/")))
		}
	}
	return FirstFew(parts, 3)
}
