package seal

import (
	"cmp"
	"fmt"
	"slices"
)

// A Change is one difference between a source and its contract.
type Change struct {
	// Rule is a stable id, such as "closed". docs/reference/rules.md lists them.
	Rule  string `json:"rule"`
	Level Level  `json:"level"`
	// Path is a JSON pointer into the source schema.
	Path    string `json:"path"`
	Message string `json:"message"`
}

// A Level says how much a change deserves a person's eye.
type Level string

// The levels, in the order in which changes are listed.
const (
	// Warning means that the source is broken or says too little.
	Warning Level = "warning"
	// Notice means that a value is written differently, or that the source was mended.
	Notice Level = "notice"
	// Routine is what sealing does to nearly every schema.
	Routine Level = "routine"
)

// A changeRule is one kind of change. The ids are a promise to programs that
// read them: add rules, but never rename one.
type changeRule struct {
	id    string
	level Level
}

// What mending the source reports.
var (
	danglingRef     = changeRule{"dangling-ref", Warning}
	misspeltKeyword = changeRule{"misspelt-keyword", Warning}
	branchesOverlap = changeRule{"branches-overlap", Warning}
	formatDecides   = changeRule{"format-decides", Notice}
	nullSchema      = changeRule{"null-schema", Notice}
	misplacedRef    = changeRule{"misplaced-ref", Notice}
	refSiblings     = changeRule{"ref-siblings", Notice}
	booleanBound    = changeRule{"boolean-bound", Notice}
	requiredMoved   = changeRule{"required-moved", Notice}
	nullableFlag    = changeRule{"nullable", Notice}
	typeName        = changeRule{"type-name", Notice}
	malformed       = changeRule{"malformed-keyword", Notice}
	unknownKeyword  = changeRule{"unknown-keyword", Routine}
	dialect         = changeRule{"dialect", Routine}
)

// What reading it reports.
var (
	argumentsUnknown   = changeRule{"arguments-unknown", Warning}
	onlyEmptyObject    = changeRule{"only-empty-object", Warning}
	noValueFits        = changeRule{"no-value-fits", Warning}
	badDefault         = changeRule{"bad-default", Warning}
	fieldRemoved       = changeRule{"field-removed", Warning}
	undeclaredRequired = changeRule{"undeclared-required", Notice}
	requiredDefault    = changeRule{"required-default", Notice}
	conditionalKey     = changeRule{"conditional-key", Notice}
	rootUnion          = changeRule{"root-union", Notice}
	closed             = changeRule{"closed", Routine}
	typeInferred       = changeRule{"type-inferred", Routine}
	merged             = changeRule{"merged", Routine}
	unionRewritten     = changeRule{"union-rewritten", Routine}
)

// What writing it for a profile reports.
var (
	jsonText        = changeRule{"json-text", Notice}
	keyValueList    = changeRule{"key-value-list", Notice}
	extraFields     = changeRule{"extra-fields", Notice}
	threeState      = changeRule{"three-state", Notice}
	branchWrapped   = changeRule{"branch-wrapped", Notice}
	renamed         = changeRule{"renamed", Notice}
	tupleAsList     = changeRule{"tuple-as-list", Notice}
	nullReworded    = changeRule{"null-reworded", Notice}
	nullMeansAbsent = changeRule{"null-means-absent", Routine}
	nullDefault     = changeRule{"null-default", Routine}
	inWords         = changeRule{"in-words", Routine}
	keywordDropped  = changeRule{"keyword-dropped", Routine}
	respelled       = changeRule{"respelled", Routine}
	definition      = changeRule{"definition", Routine}
)

// What overrides report.
var (
	overrideUnmatched = changeRule{"override-unmatched", Warning}
	override          = changeRule{"override", Notice}
)

// A changeLog collects the changes of one stage.
type changeLog struct{ changes []Change }

func (l *changeLog) report(rule changeRule, at, format string, args ...any) {
	l.changes = append(l.changes, Change{Rule: rule.id, Level: rule.level, Path: at, Message: fmt.Sprintf(format, args...)})
}

// tidy sorts changes and drops repeats: a subschema that is used in several
// places is reported from each.
func tidy(changes []Change) []Change {
	levels := []Level{Warning, Notice, Routine}
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(
			cmp.Compare(slices.Index(levels, a.Level), slices.Index(levels, b.Level)),
			cmp.Compare(a.Path, b.Path), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Message, b.Message))
	})
	return slices.Clip(slices.Compact(changes))
}
