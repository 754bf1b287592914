// Package seal turns a loose JSON Schema into an exact contract that model
// providers accept in strict mode, and keeps the way back.
//
// A [Contract] has a schema to advertise, the list of what differs from the
// source, and the code that checks a call and restores the source's own shape.
// It holds to six laws:
//
//  1. Accepted: the profile's consumers take the schema as it is.
//  2. Sound: whatever Check returns satisfies the source.
//  3. Closed: a key that the contract does not declare never gets through.
//  4. Complete: every call that the source allows can be written in the
//     contract, and comes back the same, numbers digit for digit.
//  5. Legible: names, order, descriptions, enums and bounds survive.
//  6. Visible: every difference is a [Change], and equal inputs give equal bytes.
//
// The package does no I/O: a $ref never reads a file or the network.
package seal

// A schema passes through three stages, each with its own tree:
//
//	source  one per subschema, mended, with references resolved   source.go
//	shape   what may stand at a position, with allOf merged       shape.go
//	node    how one profile writes that, and reads it back        build.go
//
// Nodes check only a call's shape. Whether the restored value is valid is left
// to a JSON Schema library, which is given the source (validate.go).

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// Options say how to seal. The zero value seals for an unknown caller.
type Options struct {
	// Profile names the consumer of the contract. Empty means Strict.
	Profile Profile
	// AssertFormats makes "format" a rule. Otherwise it is advice, since real
	// servers take values that their own formats exclude.
	AssertFormats bool

	// These suit a contract to a client's habits. They change what is
	// advertised, and never what is enforced.
	//
	// HideClosedness and HideFormats leave out those keywords, for a client that
	// would refuse a call itself, with a worse message. RestateBounds repeats
	// constraints and defaults in words, for one that drops the keywords.
	HideClosedness, HideFormats, RestateBounds bool

	// Overrides may be nil.
	Overrides *Overrides
}

// A Contract is a sealed schema. It is safe for concurrent use.
type Contract struct {
	schema json.RawMessage
	// The trees behind a contract are many times its size, and most tools are
	// only ever listed. So they are dropped, and rebuilt when first needed.
	reseal func() (*sealed, error)

	mu    sync.Mutex
	trees *sealed

	changesOnce sync.Once
	changes     []Change
}

// A sealed schema is the outcome of all three stages.
type sealed struct {
	source  *source
	root    *object
	schema  jsontree.Value
	changes []Change
	leniency
	declaredKeys func() set
}

// Seal makes the contract for a tool's input schema, of any dialect from
// draft-04 to 2020-12. An empty or null schema takes no arguments.
//
// An error says where the schema cannot be understood, or why it cannot meet
// the laws. Such a tool must not be called unchecked.
func Seal(schema []byte, opts Options) (*Contract, error) {
	schema, opts.Overrides = bytes.Clone(schema), opts.Overrides.clone()
	first, err := seal(schema, opts)
	if err != nil {
		return nil, err
	}
	return &Contract{schema: slices.Clone(first.schema.Append(nil)), reseal: func() (*sealed, error) { return seal(schema, opts) }}, nil
}

// sealed returns the contract's trees. A failure is not kept, since the schema
// has been sealed before, and only the machine's load can have caused it.
func (c *Contract) sealed() (_ *sealed, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.trees == nil {
		c.trees, err = c.reseal()
	}
	return c.trees, err
}

// seal gives the same result each time, unless a pattern runs out of time.
func seal(schema []byte, opts Options) (result *sealed, err error) {
	profile, err := opts.profile()
	if err != nil {
		return nil, err
	}
	defer budget.Catch(func(caught error) { result, err = nil, caught })
	overrides := opts.Overrides

	r := newReader(overrides)
	tree, err := parseSchema(schema, &r.changeLog)
	if err == nil {
		tree, err = overrides.patch(tree, &r.changeLog)
	}
	if err != nil {
		return nil, err
	}
	root, err := readSource(tree, opts.AssertFormats, &r.changeLog)
	if err != nil {
		return nil, err
	}
	overrides.mark(root, &r.changeLog)
	arguments, err := r.arguments(root)
	if err == nil {
		err = overrides.fix(r, arguments.form.record)
	}
	if err != nil {
		return nil, err
	}
	top, written, err := fit(r, arguments, profile, len(schema))
	if err != nil {
		return nil, err
	}
	overrides.reportClosed(r)
	overrides.reportAliases(r)
	defaults := slices.ContainsFunc(r.changes, func(c Change) bool { return c.Rule == requiredDefault.id })
	return &sealed{
		source: root, root: top, schema: written.schema, changes: append(r.changes, written.changes...),
		leniency: leniency{overrides.Aliases, defaults}, declaredKeys: sync.OnceValue(func() set { return declaredKeys(root) }),
	}, nil
}

// Schema returns the schema to advertise. The caller must not modify it.
func (c *Contract) Schema() json.RawMessage { return c.schema }

// Changes returns how the contract differs from its source, with what most
// needs a person's eye first.
func (c *Contract) Changes() []Change {
	c.changesOnce.Do(func() {
		if s, err := c.reseal(); err != nil {
			c.changes = []Change{{Rule: string(tooComplex), Level: Warning, Message: err.Error()}}
		} else {
			c.changes = tidy(append(s.changes, badDefaults(s.source)...))
		}
	})
	return slices.Clone(c.changes)
}

// Check takes the arguments of a call written in the contract, and returns
// them in the source's shape, ready to forward. Empty or null arguments count
// as {}, and a required field that has a default gets it if left out.
//
// The error is a [*Rejection], unless this package has met a bug of its
// own, or ran out of time on a pattern that needs backtracking. That is no verdict
// on the call, which must not be forwarded then either.
func (c *Contract) Check(arguments []byte) (json.RawMessage, error) {
	restored, _, err := c.Repair(arguments, Tolerance{})
	return restored, err
}

// Encode is the inverse of Check: it takes arguments in the source's shape and
// writes them in the contract. Its errors are as those of Check.
func (c *Contract) Encode(arguments []byte) (json.RawMessage, error) {
	s, given, err := c.open(arguments)
	if err != nil {
		return nil, err
	}
	encoded, err := s.convert(&walk{encoding: true, given: given, work: workFor(len(arguments))}, s.root.withFixed(given))
	if err != nil {
		return nil, err
	}
	return encoded.Append(nil), nil
}

// open readies the contract and the arguments for a walk.
func (c *Contract) open(arguments []byte) (*sealed, jsontree.Value, error) {
	given := jsontree.Value{Kind: jsontree.Object}
	s, err := c.sealed()
	if err != nil {
		return nil, given, rejectAborted(given, err)
	}
	if !isAbsent(arguments) {
		if given, err = jsontree.Parse(arguments); err != nil {
			return nil, given, rejectUnparsed(err)
		}
	}
	return s, given, nil
}

// rejectAborted rejects a call whose work could not be finished. An internal
// error is no fault of the call, so it is returned as it is.
func rejectAborted(given jsontree.Value, err error) error {
	if budget.IsInternal(err) {
		return err
	}
	return reject(given, []fault{{rule: tooComplex, say: err.Error}})
}

func isAbsent(data []byte) bool {
	data = bytes.TrimSpace(data)
	return len(data) == 0 || string(data) == "null"
}

// convert walks a call through the contract, and validates it in the source's shape.
func (s *sealed) convert(w *walk, call jsontree.Value) (converted jsontree.Value, err error) {
	defer budget.Catch(func(caught error) { err = rejectAborted(w.given, caught) })
	converted = w.visit(s.root, call)
	// Validate even after a fault of shape, so that one answer names every violation.
	w.validate(s.source, call, converted)
	if len(w.faults) > 0 {
		return converted, reject(w.given, w.faults)
	}
	return converted, nil
}
