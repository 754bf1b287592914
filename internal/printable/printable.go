// Package printable escapes untrusted text, so that it cannot control a terminal, or
// pose as a line of our own in what a model reads.
//
// Control, invisible and bidirectional characters become \uXXXX. That is also
// JSON's escape, so a JSON document keeps its value.
package printable

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text escapes s, keeping its line breaks and tabs.
func Text(s string) string { return escape(s, visible) }

// ForReview is [Text] for what a person approves. It also escapes variation selectors, which can hide text.
func ForReview(s string) string {
	return escape(s, func(r rune) bool { return visible(r) && !unicode.Is(unicode.Variation_Selector, r) })
}

func escape(s string, shown func(rune) bool) string {
	var out strings.Builder
	for _, r := range s {
		if r == '\n' || r == '\t' || shown(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// Line also escapes line breaks and tabs, so that s cannot pose as a line or
// a column of our own.
func Line(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !visible(r) }) {
		return s
	}
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(Text(s))
}

func visible(r rune) bool {
	return unicode.IsGraphic(r) && !unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r)
}
