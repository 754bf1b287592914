package seal

import (
	"regexp"
	"strings"

	"github.com/mcpgate/mcpgate/internal/budget"
)

var (
	// foreignSyntax is what JavaScript refuses or misreads, and so many clients do:
	// inline flags, Python's groups, \A and its kin, POSIX classes, possessive repeats.
	foreignSyntax = regexp.MustCompile(budget.JavaClass + `|\(\?[^:=!<]|\\[AZzQEGRhH]|\\x\{|\\[pP][^{]|\[:\^?[a-z]+:\]|(^|[^\\])[*+?}]\+`)
	// richSyntax is what providers' grammars lack: lookaround, named groups,
	// backreferences, word boundaries, Unicode classes and long repeats.
	richSyntax = regexp.MustCompile(`\(\?[=!<]|\\[1-9bBpPk]|\{(\d*,)?\d{4,},?\}`)
)

func (p *profile) takesPattern(expr string) bool {
	expr = strings.ReplaceAll(expr, `\\`, "")
	return !foreignSyntax.MatchString(expr) && (!p.simplePatterns || !richSyntax.MatchString(expr))
}
