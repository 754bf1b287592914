// Package outputschema checks a tool's structured results against the schema
// that it declares, as that is written: unlike an input schema, it is not sealed.
package outputschema

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

const (
	documentURL = "mcpgate:///output"
	// A check may visit each value many times, but not exponentially many.
	baseSteps, stepsPerByte = 10_000, 8
	maxFaults               = 5
)

// ErrUnchecked means that a value is past the limits of what can be checked.
var ErrUnchecked = errors.New("it is too large or too costly to check")

// A Schema is safe for concurrent use.
type Schema struct {
	text     []byte
	checkers budget.Pool[checker]
}

// A checker counts the steps of the check that is using it.
type checker struct {
	schema *jsonschema.Schema
	work   budget.Work
}

// Compile fails for a schema that clients could not compile either. It reads
// no file and no network. The caller must not modify text afterwards.
func Compile(text []byte) (*Schema, error) {
	s := &Schema{text: text}
	// A checker is many times the size of its text, and most tools never get a call. So this one is dropped.
	if _, err := s.compile(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Schema) compile() (c *checker, err error) {
	defer budget.Catch(func(caught error) { c, err = nil, caught })
	document, err := jsontree.Parse(s.text)
	if err != nil {
		return nil, err
	}
	c = &checker{}
	compiler := c.work.Compiler()
	compiler.UseRegexpEngine(func(expr string) (jsonschema.Regexp, error) {
		// Clients compile the schema too, so a pattern must be JavaScript's.
		if _, err := regexp2.Compile(expr, regexp2.ECMAScript|regexp2.Unicode); err != nil {
			return nil, err
		}
		return c.work.Regexp(expr)
	})
	if err := compiler.AddResource(documentURL, document.Any()); err != nil {
		return nil, err
	}
	if c.schema, err = compiler.Compile(documentURL); err != nil {
		return nil, errors.New(strings.Join(strings.Fields(fmt.Sprintf("%.400s", err)), " "))
	}
	step := c.work.Format() // In place of the real formats, which are only advice.
	for _, subschema := range budget.Subschemas(c.schema) {
		subschema.Format = step
	}
	c.work.NarrowUnions(c.schema)
	return c, nil
}

// Check returns nil if value fits. Its error names places and keywords, but no
// values, or it is [ErrUnchecked] or one for [budget.IsInternal]. A key can be
// a secret, so places pass through redact.
func (s *Schema) Check(value []byte, redact func(pointer string) string) error {
	// The wait has no end: the tool has run, and its result may be stored even if the caller has gone.
	return budget.LimitMemory(context.Background(), len(value), func() error { return s.check(value, redact) })
}

func (s *Schema) check(value []byte, redact func(string) string) (err error) {
	tree, err := jsontree.Parse(value)
	if refusal, ok := errors.AsType[*jsontree.Error](err); ok && refusal.Cause == jsontree.OverLimit {
		return ErrUnchecked
	} else if err != nil {
		return errors.New("it repeats a key, or is not valid Unicode")
	}
	c := s.checkers.Take()
	if c == nil {
		if c, err = s.compile(); err != nil {
			return unchecked(err)
		}
	}
	defer s.checkers.Give(c)
	defer budget.Catch(func(caught error) { err = unchecked(caught) })
	c.work = budget.Work{Limit: baseSteps + stepsPerByte*len(value)}
	failure, failed := errors.AsType[*jsonschema.ValidationError](c.work.Validate(c.schema, tree.Any()))
	if !failed {
		return nil
	}
	faults := slices.Compact(slices.Sorted(slices.Values(describe(failure, redact, nil))))
	return errors.New(strings.Join(faults[:min(len(faults), maxFaults)], ", "))
}

// unchecked returns the error for a check that err kept from finishing.
func unchecked(err error) error {
	if budget.IsInternal(err) {
		return err
	}
	return ErrUnchecked
}

func describe(failure *jsonschema.ValidationError, redact func(string) string, faults []string) []string {
	keyword := failure.ErrorKind.KeywordPath()
	if len(failure.Causes) == 0 || len(keyword) > 0 && strings.HasSuffix(keyword[0], "Of") && keyword[0] != "allOf" {
		pointer := ""
		for _, key := range failure.InstanceLocation {
			pointer = jsontree.Join(pointer, key)
		}
		return append(faults, fmt.Sprintf("%s at %.200q", append(keyword, "false")[0], redact(pointer)))
	}
	for _, cause := range failure.Causes {
		faults = describe(cause, redact, faults)
	}
	return faults
}
