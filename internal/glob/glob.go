// Package glob matches names against patterns with wildcards. Unlike
// [path.Match], a * crosses slashes, which tool names, model ids and URIs have.
package glob

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Match reports whether pattern matches all of text. A * stands for any text and
// a ? for one character. Every other character stands for itself, and case counts.
func Match(pattern, text string) bool {
	// Only the last star is ever tried again, so this takes at most
	// len(pattern) × len(text) steps.
	p, t := 0, 0
	afterStar, resume := -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			afterStar, resume = p, t
		case p < len(pattern) && pattern[p] == '?':
			_, size := utf8.DecodeRuneInString(text[t:])
			p, t = p+1, t+size
		case p < len(pattern) && pattern[p] == text[t]:
			p, t = p+1, t+1
		case afterStar >= 0:
			_, size := utf8.DecodeRuneInString(text[resume:])
			resume += size
			p, t = afterStar, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// MatchAny reports whether any of the patterns matches text.
func MatchAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, text) })
}

// CompileExtended compiles the richer syntax of the model table. Beside * and ?,
// [ab] stands for one of those characters, [!ab] for any other, and {a,b} for
// either pattern. Case is ignored.
func CompileExtended(pattern string) (*regexp.Regexp, error) {
	expr := strings.NewReplacer(
		`\*`, `.*`, `\?`, `.`, `\[!`, `[^`, `\[`, `[`, `\]`, `]`, `\{`, `(?:`, `\}`, `)`, `,`, `|`,
	).Replace(regexp.QuoteMeta(pattern))
	// It is compiled alone first, since a stray brace could close the group around it.
	if _, err := regexp.Compile(expr); err != nil {
		return nil, fmt.Errorf("%q is not a glob; check its [ ] and { }", pattern)
	}
	return regexp.Compile(`(?is)^(?:` + expr + `)$`)
}
