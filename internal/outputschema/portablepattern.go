package outputschema

import "regexp"

// These are the parts of a pattern that JavaScript takes under its strict u flag.
const (
	escapedCharacter = `\\[nrtfv^$\\.*+?()[\]{}|/]|\\x[[:xdigit:]]{2}|\\u[0-9a-cA-CefEF][[:xdigit:]]{3}`
	escapedSet       = `\\[dDwWsS]|\\[pP]\{(?:L[ul]?|Nd?|[MPSZ])\}`
	classCharacter   = `(?:[^\\[\]-]|\\-|` + escapedCharacter + `)`
	class            = `\[\^?-?(?:` + classCharacter + `-` + classCharacter + `-?|` + classCharacter + `|` + escapedSet + `)+-?\]`
	atom             = `(?:[^^$\\*+?()[\]{}|]|` + escapedCharacter + `|` + escapedSet + `|` + class + `)`
	quantifier       = `(?:(?:[*+?]|\{\d{1,5}(?:,\d{0,5})?\})\??)?`

	maxPortablePattern = 4096
)

var patternToken = regexp.MustCompile(`^(?:` + atom + quantifier + `|\)` + quantifier + `|\((?:\?(?::|<?[=!]))?|[|^$]|\\[bB])`)

// portablePattern reports whether a pattern is made only of those parts. That its
// ranges and counts are in order is left to [Compile].
func portablePattern(pattern string) bool {
	if len(pattern) > maxPortablePattern {
		return false
	}
	var repeatable []bool // for each open group; a lookaround cannot be repeated
	for pattern != "" {
		token := patternToken.FindString(pattern)
		switch last := len(repeatable) - 1; {
		case token == "":
			return false
		case token[0] == '(':
			repeatable = append(repeatable, token == "(" || token == "(?:")
		case token[0] == ')':
			if last < 0 || token != ")" && !repeatable[last] {
				return false
			}
			repeatable = repeatable[:last]
		}
		pattern = pattern[len(token):]
	}
	return len(repeatable) == 0
}
