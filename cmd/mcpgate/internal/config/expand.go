package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A template is text whose variables the decoder leaves for later, so that an
// unset one disables a single upstream and not the whole file.
type template string

// A bare $NAME is not a reference: passwords and shell snippets are full of them.
var reference = regexp.MustCompile(`\$\$\{|\$\{[^{}]*\}?`)

// expand replaces ${NAME} and ${NAME:-default}, and $${ with ${.
func (t template) expand(lookup func(string) (string, bool)) (string, error) {
	var errs []string
	text := reference.ReplaceAllStringFunc(string(t), func(match string) string {
		if match == "$${" {
			return "${"
		}
		inside, closed := strings.CutSuffix(match[len("${"):], "}")
		name, fallback, hasFallback := strings.Cut(inside, ":-")
		name = strings.TrimPrefix(name, "env:") // as editors write it
		value, set := lookup(name)
		switch {
		case isCallerReference(match):
			errs = append(errs, match+" can stand only in an upstream's headers")
		case !closed || name == "":
			errs = append(errs, "a ${ must hold one name and end with } (write $${ for the characters themselves)")
		case !set && !hasFallback:
			errs = append(errs, fmt.Sprintf("the variable %s is not set", name))
		}
		return cmp.Or(value, fallback)
	})
	if len(errs) > 0 {
		return "", errors.New(strings.Join(errs, ", and "))
	}
	return text, nil
}
