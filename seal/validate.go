package seal

import (
	"errors"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A validator is a source compiled by the JSON Schema library. It counts the
// work of the call that is using it, so it serves one call at a time.
type validator struct {
	schema *jsonschema.Schema
	work   budget.Work
	// sources finds, by its pointer in the compiled document, the source of an error.
	sources map[string]*source
}

// validate adds the faults of a value under s, but for those that only echo the
// walk's. Of the value before and after the walk, it takes the one in the source's shape.
func (w *walk) validate(s *source, before, after jsontree.Value) {
	v := after
	if w.encoding {
		v = before
	}
	c := s.validators.Take()
	if c == nil { // Not sooner, since most tools never get a call.
		c = compile(s)
	}
	defer s.validators.Give(c)
	c.work = w.work
	err := c.work.Validate(c.schema, v.Any())
	if w.work = c.work; err == nil {
		return
	}
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		w.faults = append(w.faults, newExplainer(c, v, w).explain(failure)...)
	}
	if len(w.faults) == 0 { // invalid is invalid, even with nothing better to say
		w.fault(v, constraint, func() string { return "this does not fit the server's schema" })
	}
}

// refusal returns why a value that is part of no call does not satisfy the sources, or nil.
func refusal(v jsontree.Value, sources ...*source) *Rejection {
	w := &walk{given: v, work: workFor(0), unwalked: true}
	for _, s := range sources {
		w.validate(s, v, v)
	}
	if len(w.faults) == 0 {
		return nil
	}
	return reject(v, w.faults)
}

// badDefaults reports each default that breaks its own schema.
func badDefaults(root *source) (changes []Change) {
	var log changeLog
	defer budget.Catch(func(error) { changes = log.changes }) // the rest is too costly to judge, and only advice
	for s := range reachable([]*source{root}, (*source).children) {
		for _, note := range s.notes {
			// Generators write "default: null" for "no default".
			if note.name != "default" || note.value.Kind == jsontree.Null {
				continue
			}
			if rejection := refusal(note.value, s); rejection != nil {
				log.report(badDefault, note.at, "The default breaks its own schema: %s.", rejection.Violations[0].Message)
			}
		}
	}
	return log.changes
}
