package budget

import (
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// A Pattern is a regular expression with ECMAScript's meaning. It runs in
// linear time on RE2 if it can, and otherwise backtracks with a timeout.
type Pattern struct {
	expr         string
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

const (
	// matchTime bounds one match that backtracks, and backtrackingTime all those of one task.
	matchTime         = time.Second
	backtrackingTime  = 2 * time.Second
	backtrackingSlots = 1 << 22
)

// CompilePattern takes what JavaScript, Python or RE2 does.
func CompilePattern(expr string) (*Pattern, error) {
	if linear, err := regexp.Compile(forRE2(expr)); err == nil {
		return &Pattern{expr: expr, linear: linear}, nil
	}
	var err error
	// Patterns in the wild are written for either mode of JavaScript, or for Python.
	for _, mode := range []regexp2.RegexOptions{regexp2.ECMAScript | regexp2.Unicode, regexp2.ECMAScript, regexp2.RE2} {
		if mode == regexp2.ECMAScript && strings.Contains(strings.ToLower(expr), `\p{`) {
			continue // it would read the class as the letter p
		}
		var backtracking *regexp2.Regexp
		if backtracking, err = regexp2.Compile(expr, mode, regexp2.OptionMaxBacktrackingStackSize(backtrackingSlots)); err == nil {
			backtracking.MatchTimeout = matchTime
			return &Pattern{expr: expr, backtracking: backtracking}, nil
		}
	}
	return nil, err
}

func (p *Pattern) String() string { return p.expr }

// Matches reports whether text has a match. One that backtracks may panic with
// an [*Unfinished] instead: under "not", either answer could let a call through.
func (p *Pattern) Matches(text string, w *Work) bool {
	if p.linear != nil {
		return p.linear.MatchString(text)
	}
	if w.backtracking < backtrackingTime {
		start := time.Now()
		ok, err := p.backtracking.MatchString(text)
		w.backtracking += time.Since(start)
		if err == nil {
			return ok
		}
	}
	panic(&Unfinished{p.expr})
}

// ECMAScript's white space and its complement, as the inside of a class.
const (
	spaces    = `\t-\r \x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`
	nonSpaces = `\x00-\x08\x0e-\x1f!-\x{9f}\x{a1}-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`
)

// JavaClass is Java's spelling of the POSIX classes that JavaScript lacks.
const JavaClass = `\\p\{(?:Alnum|Blank|Cntrl|Digit|Graph|Print|Punct|Space|XDigit)\}`

var (
	patternToken = regexp.MustCompile(`(?s)` + JavaClass + `|\\u[0-9a-cA-CeEfF][0-9a-fA-F]{3}|\\.|\[:\^?[a-z]+:\]|.`)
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
		case strings.HasPrefix(token, `\p{`):
			if token = "[:" + strings.ToLower(token[3:len(token)-1]) + ":]"; !inClass {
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
