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

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// Options say how to seal. The zero value seals for an unknown caller.
type Options struct {
	// Profile names the consumer of the contract. Empty means Strict.
	Profile Profile
	// AssertFormats makes "format" a rule. Otherwise it is advice, since real
	// servers take values that their own formats exclude.
	AssertFormats bool
}

// A Contract is a sealed schema. It is safe for concurrent use.
type Contract struct {
	schema  json.RawMessage
	changes []Change
	root    node
	source  *source
}

// Seal makes the contract for a tool's input schema, of any dialect from
// draft-04 to 2020-12. An empty or null schema takes no arguments.
//
// An error says where the schema cannot be understood, or why it cannot meet
// the laws. Such a tool must not be called unchecked.
func Seal(schema []byte, opts Options) (contract *Contract, err error) {
	profile, err := opts.Profile.rules()
	if err != nil {
		return nil, err
	}
	defer catch(func(a abort) { contract, err = nil, a })

	root, mends, err := readSource(schema, opts.AssertFormats)
	if err != nil {
		return nil, err
	}
	r := newReader()
	arguments, err := r.arguments(root)
	if err != nil {
		return nil, err
	}
	top, written, err := fit(r, arguments, profile, len(schema))
	if err != nil {
		return nil, err
	}
	return &Contract{
		schema:  written.schema.Append(nil),
		changes: tidy(slices.Concat(mends, r.changes, written.changes)),
		root:    top,
		source:  root,
	}, nil
}

// Schema returns the schema to advertise. The caller must not modify it.
func (c *Contract) Schema() json.RawMessage { return c.schema }

// Changes returns how the contract differs from its source, with what most
// needs a person's eye first.
func (c *Contract) Changes() []Change { return slices.Clone(c.changes) }

// Check takes the arguments of a call written in the contract, and returns
// them in the source's shape, ready to forward. Empty or null arguments count
// as {}. The error is always a [*Rejection].
func (c *Contract) Check(arguments []byte) (json.RawMessage, error) {
	return c.convert(arguments, restoring)
}

// Encode is the inverse of Check: it takes arguments in the source's shape and
// writes them in the contract. The error is always a [*Rejection].
func (c *Contract) Encode(arguments []byte) (json.RawMessage, error) {
	return c.convert(arguments, encoding)
}

func (c *Contract) convert(arguments []byte, way direction) (result json.RawMessage, err error) {
	if trimmed := bytes.TrimSpace(arguments); len(trimmed) == 0 || string(trimmed) == "null" {
		arguments = []byte("{}")
	}
	given, err := jsontree.Parse(arguments)
	if err != nil {
		return nil, rejectUnparsed(err)
	}
	w := &walk{way: way, given: given, work: workFor(len(arguments))}
	defer catch(func(a abort) {
		result, err = nil, reject(given, []fault{{rule: tooComplex, say: a.Error}})
	})

	converted := w.visit(c.root, given)
	// Validate even after a fault of shape, so that one answer names every violation.
	if w.validate(c.source, given, converted); len(w.faults) > 0 {
		return nil, reject(given, w.faults)
	}
	return converted.Append(make([]byte, 0, len(arguments))), nil
}
