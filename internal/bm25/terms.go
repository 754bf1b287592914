package bm25

import (
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"
)

// maxWordLength keeps hashes and encoded data, which nobody searches for, from the stemmer.
const maxWordLength = 40

// An analyzer turns text into terms. It remembers stems, since words repeat.
type analyzer struct{ stems map[string]string }

func newAnalyzer() analyzer { return analyzer{map[string]string{}} }

func (a analyzer) terms(text string) []string {
	var terms []string
	for _, word := range Words(text) {
		stem, ok := a.stems[word]
		if !ok {
			stem = english.Stem(word, true)
			a.stems[word] = stem
		}
		terms = append(terms, stem)
	}
	return terms
}

// Words returns the words of a text in lower case, without those of English that
// say nothing. A word in mixed case also gives its parts, so that "GitHub" is found
// as "github" and "listPullRequests" as "pull". Chinese and Japanese have no spaces,
// so they give each pair of neighbouring characters, and each ideograph alone.
func Words(text string) []string {
	var words []string
	add := func(word []rune) {
		if lower := strings.ToLower(string(word)); len(word) <= maxWordLength && !english.IsStopWord(lower) {
			words = append(words, lower)
		}
	}
	runes := []rune(norm.NFKC.String(text))
	for i := 0; i < len(runes); i++ {
		if isUnspaced(runes[i]) {
			if unicode.Is(unicode.Han, runes[i]) {
				add(runes[i : i+1])
			}
			if i+1 < len(runes) && isUnspaced(runes[i+1]) {
				add(runes[i : i+2])
			}
			continue
		}
		start, part := i, i
		for ; i < len(runes) && isInWord(runes[i]); i++ {
			if i > start && startsPart(runes, i) {
				add(runes[part:i])
				part = i
			}
		}
		if i == start {
			continue
		}
		if part > start {
			add(runes[part:i])
		}
		add(runes[start:i])
		i--
	}
	return words
}

func isInWord(r rune) bool {
	return (unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)) && !isUnspaced(r)
}

func isUnspaced(r rune) bool {
	return r >= 0x0E00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai))
}

// startsPart reports whether a capital begins a part, as the U and the P of getURLPath
// do. The last capital of a plural such as URLs begins none.
func startsPart(runes []rune, i int) bool {
	lower := func(at int) bool { return at < len(runes) && unicode.IsLower(runes[at]) }
	return unicode.IsUpper(runes[i]) && (lower(i-1) || lower(i+1) && (runes[i+1] != 's' || lower(i+2)))
}
