// Package shell writes the commands that messages suggest so that they are safe to paste.
package shell

import (
	"regexp"
	"strings"
)

var plain = regexp.MustCompile(`^[\w./:@-]+$`)

// Quote returns word as one word of a POSIX shell, in quotes only if it needs them.
func Quote(word string) string {
	if plain.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
