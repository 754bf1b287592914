package seal

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// A grammarPattern is a pattern in the syntax that llama.cpp, xgrammar and
// llguidance read alike: anchors at both ends and, between them, groups, greedy
// repetitions, and literals and classes of printable ASCII.
//
// The first two match a pattern against JSON text rather than the string in it.
// So nothing may match a character that JSON escapes, as ".", \s and [^a] do:
// the model could then write a bare quote or line break.
//
// That also rules out padding a pattern that lacks an anchor. Padding that takes
// a quote lets the model leave the string, and padding that does not refuses
// valid values. ^P|P|P$ needs none, but xgrammar then loses the string's quotes.
type grammarPattern struct {
	expr   string
	nested bool // a repetition is repeated
	// class is set if the pattern is only that class, from least to most times.
	class       string
	least, most int
}

const endless = math.MaxInt

var (
	groupStart = regexp.MustCompile(`^\((?:\?:|\?P?<\w+>)?`)
	quantifier = regexp.MustCompile(`^([*+?]|\{(\d{1,4})(,(\d{0,4}))?\})\??`)
	hexEscape  = regexp.MustCompile(`^\\(?:x|u00)([[:xdigit:]]{2})`)
	shorthands = map[string]string{`\d`: "0-9", `\w`: "A-Za-z0-9_"}
)

// grammarPatternOf rewrites a pattern without changing what it matches, if that can be done.
func grammarPatternOf(expr string) (grammarPattern, bool) {
	r := &patternReader{rest: expr}
	var branches []string
	for more := true; more; more = r.skip("|") {
		r.need(r.skip("^"))
		branches = append(branches, r.sequence())
		r.need(r.skip("$"))
	}
	if r.failed || r.rest != "" {
		return grammarPattern{}, false
	}
	p := r.last
	if p.expr != branches[0] || len(branches) > 1 {
		p.class = ""
	}
	if p.expr, p.nested = strings.Join(branches, "|"), r.nested; len(branches) > 1 {
		p.expr = "(" + p.expr + ")"
	}
	p.expr = "^" + p.expr + "$"
	return p, true
}

// within returns the pattern with a string's lengths written into it where it is
// one repeated class, since llama.cpp and xgrammar ignore lengths beside a pattern.
func (p grammarPattern) within(shortest, longest int) string {
	if longest > longestRepeat {
		longest = endless
	}
	least, most := max(p.least, shortest), min(p.most, longest)
	switch {
	case p.class == "" || least > min(most, longestRepeat) || most == 0 || least == p.least && most == p.most:
		return p.expr
	case least == most:
		return fmt.Sprintf("^%s{%d}$", p.class, least)
	case most == endless:
		return fmt.Sprintf("^%s{%d,}$", p.class, least)
	}
	return fmt.Sprintf("^%s{%d,%d}$", p.class, least, most)
}

// A patternReader consumes a pattern, and each method returns the part that it read, rewritten.
type patternReader struct {
	rest    string
	failed  bool
	size    int // of what was read, with repetitions written out
	repeats int
	nested  bool
	last    grammarPattern // the last term that was read
}

func (r *patternReader) skip(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

// need fails the reading unless ok holds. Nothing is then left, so every loop ends.
func (r *patternReader) need(ok bool) {
	if !ok {
		r.failed, r.rest = true, ""
	}
}

func (r *patternReader) sequence() string {
	var out strings.Builder
	for r.rest != "" && !strings.ContainsAny(r.rest[:1], "|)$") {
		out.WriteString(r.term())
	}
	return out.String()
}

// term reads an atom and its quantifier. Laziness is dropped, since it cannot
// change whether a whole string matches.
func (r *patternReader) term() string {
	size, repeats := r.size, r.repeats
	r.size++
	r.need(r.size <= longestRepeat)
	atom := r.atom()
	t := grammarPattern{expr: atom, least: 1, most: 1}
	if q := quantifier.FindStringSubmatch(r.rest); q != nil {
		r.skip(q[0])
		t.least, t.most = timesOf(q)
		copies := max(t.least, 1)
		if t.most != endless {
			copies = t.most
		}
		r.need(t.least <= t.most && t.most > 0)
		if q[2] == "" || t.most == endless {
			copies++ // for the rule that loops or skips
		}
		r.size = size + (r.size-size)*copies
		r.need(r.size <= longestRepeat)
		r.nested = r.nested || t.most > 1 && r.repeats > repeats
		r.repeats++
		if strings.HasPrefix(atom, `\`) {
			atom = "(" + atom + ")" // llama.cpp would repeat the letter before it too.
		}
		t.expr = atom + q[1]
	}
	if strings.HasPrefix(atom, "[") {
		t.class = atom
	}
	r.last = t
	return t.expr
}

// timesOf takes the submatches of quantifier.
func timesOf(q []string) (least, most int) {
	switch q[1] {
	case "*":
		return 0, endless
	case "+":
		return 1, endless
	case "?":
		return 0, 1
	}
	least, _ = strconv.Atoi(q[2]) // It is a few digits.
	if q[3] == "," {
		return least, endless
	}
	most, _ = strconv.Atoi(cmp.Or(q[4], q[2]))
	return least, most
}

func (r *patternReader) atom() string {
	if members, ok := r.shorthand(); ok {
		return "[" + members + "]"
	}
	if r.skip("[") {
		return r.class()
	}
	if start := groupStart.FindString(r.rest); start != "" {
		r.skip(start)
		if start != "(?:" {
			start = "("
		}
		branches := []string{r.sequence()}
		for r.skip("|") {
			branches = append(branches, r.sequence())
		}
		r.need(r.skip(")"))
		return start + strings.Join(branches, "|") + ")"
	}
	const special = `^$.[]()|{}*+?`
	r.need(strings.IndexAny(r.rest, special) != 0)
	c := string(r.character())
	if strings.Contains(special, c) {
		return `\` + c
	}
	return c
}

func (r *patternReader) shorthand() (string, bool) {
	for escape, members := range shorthands {
		if r.skip(escape) {
			return members, true
		}
	}
	return "", false
}

// class reads what follows an opening bracket. A hyphen is written first or
// last, where it needs no escape, since llama.cpp knows none for it.
func (r *patternReader) class() string {
	var members strings.Builder
	var first, last string
	for !r.failed && !r.skip("]") {
		if more, ok := r.shorthand(); ok {
			members.WriteString(more)
			r.need(!r.atRange()) // Engines disagree on [\w-z].
			continue
		}
		r.need(!strings.HasPrefix(r.rest, "[:"))
		low := r.character()
		switch {
		case r.atRange():
			r.skip("-")
			high := r.character()
			r.need(low <= high && low != '-' && high != '-' && (high < '"' || low > '"') && (high < '\\' || low > '\\'))
			members.WriteString(inClass(low) + "-" + inClass(high))
		case low != '-':
			members.WriteString(inClass(low))
		case members.Len() == 0:
			first = "-"
		case first == "":
			last = "-"
		}
	}
	// To llguidance, && and ~~ are operators.
	all := first + members.String() + last
	r.need(all != "" && all[0] != '^' && !strings.Contains(all, "&&") && !strings.Contains(all, "~~"))
	return "[" + all + "]"
}

func (r *patternReader) atRange() bool {
	return strings.HasPrefix(r.rest, "-") && !strings.HasPrefix(r.rest, "-]")
}

func inClass(c byte) string {
	if c == '[' || c == ']' {
		return `\` + string(c)
	}
	return string(c)
}

// character reads one character, escaped or not, that stands for itself in JSON.
func (r *patternReader) character() byte {
	var c byte
	if hex := hexEscape.FindStringSubmatch(r.rest); hex != nil {
		r.skip(hex[0])
		n, _ := strconv.ParseUint(hex[1], 16, 8) // It is two hexadecimal digits.
		c = byte(n)
	} else if escaped := r.skip(`\`); r.rest != "" {
		c, r.rest = r.rest[0], r.rest[1:]
		r.need(!escaped || !unicode.In(rune(c), unicode.Letter, unicode.Digit))
	}
	r.need(c >= ' ' && c <= '~' && c != '"' && c != '\\')
	return c
}
