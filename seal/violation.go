package seal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// A Rejection is why arguments were refused, written for a model to get right
// on its next try. It names keys and types, but never repeats a value.
type Rejection struct { //nolint:errname // It is the product's word, and an answer more than a failure.
	// Violations are sorted by path, and capped in number and length.
	Violations []Violation
	// Omitted counts those past the cap.
	Omitted int
}

// A Violation is one thing wrong with a call.
type Violation struct {
	// Path is a JSON pointer into the arguments as they were given. For a
	// missing key, it is where the key belongs.
	Path string `json:"path"`
	// Rule is a stable id, such as "unknown-key". docs/reference/rules.md lists them.
	Rule    string `json:"rule"`
	Message string `json:"message"`
	// Origin is "upstream" if the source has the rule, and "sealing" if only the contract does.
	Origin string `json:"-"`
}

// Error has a line for each violation, with control characters escaped.
func (r *Rejection) Error() string {
	lines := make([]string, len(r.Violations))
	for i, v := range r.Violations {
		lines[i] = printable.Line(cmp.Or(v.Path, "arguments") + ": " + v.Message)
	}
	if r.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", r.Omitted))
	}
	return strings.Join(lines, "\n")
}

type violationRule string

// Like the ids of changes, these are a promise.
const (
	invalidJSON   violationRule = "invalid-json"
	duplicateKey  violationRule = "duplicate-key"
	tooLarge      violationRule = "too-large"
	tooComplex    violationRule = "too-complex"
	unknownKey    violationRule = "unknown-key"
	declaredKey   violationRule = "declared-key"
	missingKey    violationRule = "missing-key"
	wrongType     violationRule = "wrong-type"
	wrongValue    violationRule = "wrong-value"
	outOfRange    violationRule = "out-of-range"
	wrongLength   violationRule = "wrong-length"
	wrongPattern  violationRule = "wrong-pattern"
	wrongFormat   violationRule = "wrong-format"
	duplicateItem violationRule = "duplicate-item"
	constraint    violationRule = "constraint"
)

// The caps on a rejection: violations, bytes of a message and of a path, and keys or values in a list.
const (
	maxViolations = 20
	maxMessage    = 1000
	maxPath       = 500
	maxListed     = 40
)

// A fault is a violation that has not been put in words yet. Most never are:
// they belong to the branches of a union that did not fit.
type fault struct {
	pos int // of the value at fault, or of the object that lacks a key
	// missing is the name of that key for the caller, and key its name in the source.
	missing, key string
	rule         violationRule
	sealing      bool // the source would not have minded
	say          func() string
}

func reject(given jsontree.Value, faults []fault) *Rejection {
	// The library's order varies, so sort before cutting. Messages are costly, and settle only ties.
	slices.SortStableFunc(faults, func(a, b fault) int {
		if order := cmp.Or(cmp.Compare(a.pos, b.pos), cmp.Compare(a.missing, b.missing), cmp.Compare(a.rule, b.rule)); order != 0 {
			return order
		}
		return cmp.Compare(a.say(), b.say())
	})
	r := &Rejection{}
	for i, f := range faults {
		if len(r.Violations) == maxViolations {
			r.Omitted = len(faults) - i
			break
		}
		if v := f.violation(given); !slices.Contains(r.Violations, v) {
			r.Violations = append(r.Violations, v)
		}
	}
	slices.SortStableFunc(r.Violations, func(a, b Violation) int { return cmp.Compare(a.Path, b.Path) })
	return r
}

func (f fault) violation(given jsontree.Value) Violation {
	path, where, inText := (&locator{given: given}).place(f.pos)
	if f.missing != "" && !inText {
		path = jsontree.Join(path, f.missing)
	}
	origin := "upstream"
	if f.sealing || slices.Contains([]violationRule{invalidJSON, duplicateKey, tooLarge, tooComplex, declaredKey}, f.rule) {
		origin = "sealing"
	}
	return Violation{Path: clipPath(path), Rule: string(f.rule), Message: clip(where+f.say(), maxMessage), Origin: origin}
}

// A locator finds positions in a call. It keeps the last JSON text that it
// parsed, in which there may be thousands of repairs.
type locator struct {
	given, inside jsontree.Value
	insidePath    *string
}

// place returns the pointer to a position in a call. A pointer cannot lead
// into a string, so for JSON text it also returns the rest of the way in words.
func (l *locator) place(pos int) (path, where string, inText bool) {
	v, path := l.given.Locate(pos)
	if v.Kind != jsontree.String || pos == v.Pos {
		return path, "", false
	}
	if l.insidePath == nil || *l.insidePath != path {
		l.inside, _ = v.ParseText()
		l.insidePath = new(path)
	}
	if _, rest := l.inside.Locate(pos); rest != "" {
		return path, "in the JSON text, at " + clip(rest, maxPath) + ": ", true
	}
	return path, "in the JSON text: ", true
}

// clipPath shortens a pointer to that of an ancestor, so that it stays a pointer.
func clipPath(path string) string {
	if len(path) <= maxPath {
		return path
	}
	return path[:strings.LastIndexByte(path[:maxPath], '/')]
}

func rejectUnparsed(err error) *Rejection {
	bad, ok := errors.AsType[*jsontree.Error](err)
	if !ok {
		bad = &jsontree.Error{Reason: err.Error()}
	}
	return &Rejection{Violations: []Violation{{Path: clipPath(bad.Pointer), Rule: string(ruleFor(bad)), Message: clip(bad.Reason, maxMessage), Origin: "sealing"}}}
}

func ruleFor(err *jsontree.Error) violationRule {
	switch err.Cause {
	case jsontree.DuplicateKey:
		return duplicateKey
	case jsontree.OverLimit:
		return tooLarge
	default:
		return invalidJSON
	}
}
