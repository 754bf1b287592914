package seal

import (
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// These mistakes are never repaired, so the rejection says how to mend them.

// quotesHint is for a number in the place of a string. It may have lost its
// leading zeros or been rounded already, so only the caller can quote it.
func quotesHint(v jsontree.Value, wanted typeSet) string {
	if v.Kind == jsontree.Number && wanted.meets(stringType) {
		return "; put it in quotes"
	}
	return ""
}

// markupHint is for a missing field that a model's call markup has left inside the text of another.
func markupHint(parent jsontree.Value, name string) string {
	tags := []string{`parameter name="` + name + `"`, `parameter name='` + name + `'`, `<parameter=` + name + `>`}
	for _, m := range parent.Members {
		if m.Value.Kind == jsontree.String && slices.ContainsFunc(tags, func(tag string) bool { return strings.Contains(m.Value.Text, tag) }) {
			return ". It is inside the text of " + quote(m.Key) + `, as <parameter name="` + name + `"> markup. End that text before the markup, and give ` + quote(name) + " as a key of its own"
		}
	}
	return ""
}
