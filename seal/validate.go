package seal

import (
	"errors"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A validator is a source compiled by the JSON Schema library. It counts the
// work of the call that is using it, so it serves one call at a time.
type validator struct {
	schema *jsonschema.Schema
	work   work
	// sources finds, by its pointer in the compiled document, the source of an error.
	sources map[string]*source
}

// A validatorPool keeps a source's idle validators. A sync.Pool would lose them
// to the collector, and one costs as much to compile as fifty calls to check.
type validatorPool struct {
	mu   sync.Mutex
	idle []*validator
}

const maxIdleValidators = 8

// take compiles at the first call, since most tools never get one.
func (p *validatorPool) take(s *source) *validator {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		c := p.idle[last]
		p.idle = p.idle[:last]
		return c
	}
	p.mu.Unlock()
	return compile(s)
}

func (p *validatorPool) give(c *validator) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) < maxIdleValidators {
		p.idle = append(p.idle, c)
	}
}

// stepFormat is how work is counted. The library has no budget, but it asks a
// format about each value before it descends, so every subschema gets this one.
const stepFormat = "mcpgate-step"

// A long string or a wide container costs one more step for each so many bytes or children.
const (
	bytesPerStep    = 256
	childrenPerStep = 16
)

// validate adds the faults of a value under s, but for those that only echo the
// walk's. Of the value before and after the walk, it takes the one in the source's shape.
func (w *walk) validate(s *source, before, after jsontree.Value) {
	v := after
	if w.way == encoding {
		v = before
	}
	c := s.validators.take(s)
	defer s.validators.give(c)
	c.work = w.work
	err := c.schema.Validate(v.Any())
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
	defer catch(func(abort) { changes = log.changes }) // the rest is too costly to judge, and only advice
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
