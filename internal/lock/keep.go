package lock

import (
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/redact"
)

// Keepable reports whether callers can go on using the approved definition, as
// they do under on_drift: keep. That is so if nothing breaks but a default.
func (d Drift) Keepable() bool {
	return !slices.ContainsFunc(d.Changes, func(c Change) bool {
		return c.Rule == ruleAdded || c.Class == Breaking && c.Rule != ruleDefault
	})
}

// CheckKeeping is [Check], except that a tool or a prompt whose drift is
// [Drift.Keepable] is among the approved, with its pinned definition. kept names those.
func CheckKeeping[T Listed](kind Kind, pinned []Item, listed []T, redactor redact.Redactor) (result Result[T], kept []string) {
	result = Check(pinned, listed, redactor)
	if len(result.Changed) == 0 {
		return result, nil
	}
	live := redactAll(listed, redactor)
	changed := result.Changed
	result.Changed = nil
	for _, c := range changed {
		approved := Item(c)
		found, _ := find(live, redactor(approved.Name))
		if (Drift{Changes: compareDefinitions(kind, approved.Definition, found.Definition)}).Keepable() {
			result.Approved, kept = append(result.Approved, c), append(kept, approved.Name)
		} else {
			result.Changed = append(result.Changed, c)
		}
	}
	// Drift must not move a tool in the list, or clients would lose their prompt caches.
	slices.SortStableFunc(result.Approved, func(a, b T) int { return strings.Compare(redactor(Item(a).Name), redactor(Item(b).Name)) })
	return result, kept
}
