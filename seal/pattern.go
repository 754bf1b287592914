package seal

import (
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// A pattern is a regular expression with ECMAScript's meaning. It runs in
// linear time on RE2 if it can, and otherwise backtracks against a clock.
type pattern struct {
	expr         string
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

// matchTime bounds one match that backtracks, and patternTime all those of one call.
const (
	matchTime   = 250 * time.Millisecond
	patternTime = time.Second
)

func compilePattern(expr string) (*pattern, error) {
	if linear, err := regexp.Compile(forRE2(expr)); err == nil {
		return &pattern{expr: expr, linear: linear}, nil
	}
	var err error
	// Patterns in the wild are written for either mode of JavaScript, or for Python.
	for _, mode := range []regexp2.RegexOptions{regexp2.ECMAScript | regexp2.Unicode, regexp2.ECMAScript, regexp2.RE2} {
		var backtracking *regexp2.Regexp
		if backtracking, err = regexp2.Compile(expr, mode); err == nil {
			backtracking.MatchTimeout = matchTime
			return &pattern{expr: expr, backtracking: backtracking}, nil
		}
	}
	return nil, err
}

// matches aborts rather than answer after a timeout: under "not", either answer could let a call through.
func (p *pattern) matches(text string, w *work) bool {
	if p.linear != nil {
		return p.linear.MatchString(text)
	}
	start := time.Now()
	ok, err := p.backtracking.MatchString(text)
	if w.matching += time.Since(start); err != nil || w.matching > patternTime {
		panic(abort("matching the pattern /" + clip(p.expr, 100) + "/ takes too long; try shorter or simpler text"))
	}
	return ok
}

// ECMAScript's white space and its complement, as the inside of a class.
const (
	spaces    = `\t-\r \x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`
	nonSpaces = `\x00-\x08\x0e-\x1f!-\x{9f}\x{a1}-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`
)

var (
	patternToken = regexp.MustCompile(`(?s)\\u[0-9a-cA-CeEfF][0-9a-fA-F]{3}|\\.|\[:\^?[a-z]+:\]|.`)
	dotAllFlag   = regexp.MustCompile(`\(\?[a-zA-Z]*s`)
)

// forRE2 respells what RE2 would accept but read differently from ECMAScript.
func forRE2(expr string) string {
	var out strings.Builder
	inClass, dotAll := false, dotAllFlag.MatchString(expr)
	for _, token := range patternToken.FindAllString(strings.ReplaceAll(expr, "[^]", `[\s\S]`), -1) {
		switch {
		case token == `\s` || token == `\S`:
			if token = map[string]string{`\s`: spaces, `\S`: nonSpaces}[token]; !inClass {
				token = "[" + token + "]"
			}
		case token == "." && !inClass && !dotAll:
			token = `[^\n\r\x{2028}\x{2029}]`
		case len(token) == len(`\u0000`) && token[0] == '\\':
			token = `\x{` + token[2:] + `}`
		case token == "[" || token == "]":
			inClass = token == "["
		}
		out.WriteString(token)
	}
	return out.String()
}

var (
	// foreignSyntax is what JavaScript refuses or misreads, and so many clients do:
	// inline flags, Python's groups, \A and its kin, POSIX classes, possessive repeats.
	foreignSyntax = regexp.MustCompile(`\(\?[^:=!<]|\\[AZzQEGRhH]|\\x\{|\\[pP][^{]|\[:\^?[a-z]+:\]|(^|[^\\])[*+?}]\+`)
	// richSyntax is what providers' grammars lack: lookaround, named groups,
	// backreferences, word boundaries, Unicode classes and long repeats.
	richSyntax = regexp.MustCompile(`\(\?[=!<]|\\[1-9bBpPk]|\{(\d*,)?\d{4,},?\}`)
)

func (p *profile) takesPattern(expr string) bool {
	expr = strings.ReplaceAll(expr, `\\`, "")
	return !foreignSyntax.MatchString(expr) && (!p.simplePatterns || !richSyntax.MatchString(expr))
}
