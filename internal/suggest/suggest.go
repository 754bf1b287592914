// Package suggest finds the name that someone most likely meant.
package suggest

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// maxLength keeps the quadratic comparison away from text that is no name.
const maxLength = 128

// Fold drops letter case and separators, so that dry_run and dryRun are equal.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == '.' || unicode.IsSpace(r) {
			return -1
		}
		// Upper first, since some letters (ſ, the Kelvin sign) match an ASCII
		// one in a case-blind decoder without being its lower case.
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// Closest returns the candidate nearest to name, if one is near enough to be
// the same word spelt differently. The earlier candidate wins a tie.
func Closest(name string, candidates []string) (string, bool) {
	if len(name) > maxLength {
		return "", false
	}
	folded := Fold(name)
	best, found := "", false
	limit := min(3, (utf8.RuneCountInString(folded)+1)/3)
	for _, candidate := range candidates {
		if len(candidate) > maxLength {
			continue
		}
		if distance := editDistance(folded, Fold(candidate)); distance <= limit {
			best, found, limit = candidate, true, distance-1
		}
	}
	return best, found
}

// editDistance is the Levenshtein distance, but one pair of swapped letters counts once.
func editDistance(a, b string) int {
	for i := 0; i+1 < len(a) && len(a) == len(b); i++ {
		if a[i] != b[i] && a[i] == b[i+1] && a[i+1] == b[i] && a[:i] == b[:i] && a[i+2:] == b[i+2:] {
			return 1
		}
	}
	return levenshtein.ComputeDistance(a, b)
}
