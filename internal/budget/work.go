// Package budget bounds the work that a schema and a value can cause, in our own
// walks and in the JSON Schema library, which has no limits of its own.
package budget

import (
	"fmt"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A long string or a wide container costs one more step for each so many bytes or children.
const (
	BytesPerStep    = 256
	ChildrenPerStep = 16
)

// Work is what one task has spent and may spend, in steps.
type Work struct {
	Spent, Limit int
	// Advice says what to do about a task that takes too many.
	Advice string

	backtracking time.Duration // spent in patterns that need it
	fits         map[fit]bool  // of the value that is being validated
}

// Spend panics with an [Abort] past the limit.
func (w *Work) Spend(steps int) {
	if w.Spent += steps; w.Spent > w.Limit {
		panic(Abort(fmt.Sprintf("it takes more than %d steps to work through; %s", w.Limit, w.Advice)))
	}
}

// StepFormat names the format by which the library's work is counted. It asks a
// format about each value before it descends, so every subschema must have this one.
const StepFormat = "mcpgate-step"

// Format returns the format that charges w.
func (w *Work) Format() *jsonschema.Format {
	return &jsonschema.Format{Name: StepFormat, Validate: func(v any) error {
		switch v := v.(type) {
		case string:
			w.Spend(1 + len(v)/BytesPerStep)
		case []any:
			w.Spend(1 + len(v)/ChildrenPerStep)
		case map[string]any:
			w.Spend(1 + len(v)/ChildrenPerStep)
		default:
			w.Spend(1)
		}
		return nil
	}}
}

// Compiler returns one that reads no file and no network, and whose schemas
// charge their patterns and their [StepFormat] to w. They serve one task at a time.
func (w *Work) Compiler() *jsonschema.Compiler {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(w.Regexp)
	compiler.RegisterFormat(w.Format())
	return compiler
}

// Regexp is the library's engine for patterns that charge w.
func (w *Work) Regexp(expr string) (jsonschema.Regexp, error) {
	p, err := CompilePattern(expr)
	return metered{p, w}, err
}

type metered struct {
	*Pattern
	work *Work
}

func (m metered) MatchString(text string) bool { return m.Matches(text, m.work) }
