package seal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A Mismatch says what to do with a call that does not fit its contract.
type Mismatch string

// The ways to treat a mismatch. docs/repair.md lists the repairs.
const (
	// MismatchReject changes nothing but the keys in [Overrides.Aliases].
	MismatchReject Mismatch = "reject"
	// MismatchRepair mends what has only one reading, and loses nothing.
	MismatchRepair Mismatch = "repair"
	// MismatchForgive also drops undeclared keys, with whatever they asked for.
	MismatchForgive Mismatch = "forgive"
)

// ParseMismatch returns the mode of that name. The empty name is MismatchReject.
func ParseMismatch(name string) (Mismatch, error) {
	mode := cmp.Or(Mismatch(name), MismatchReject)
	if mode != MismatchReject && mode != MismatchRepair && mode != MismatchForgive {
		return "", fmt.Errorf("unknown mode %q: use reject, repair or forgive", name)
	}
	return mode, nil
}

// A Tolerance is how far a call may stray from its contract. The zero value allows nothing.
type Tolerance struct {
	OnMismatch Mismatch
	// IgnoreFields are top-level keys that a client adds of its own accord. They
	// are dropped in every mode, unless the tool declares them, and that is no repair.
	IgnoreFields []string
}

// A Repair is one change that was made to a call.
type Repair struct {
	// Path is a JSON pointer into the arguments as they were given.
	Path string `json:"path"`
	// Rule is a stable id, such as "key-renamed". docs/repair.md lists them.
	Rule    string `json:"rule"`
	Message string `json:"message"`
}

// Repair is [Contract.Check] with a tolerance. A valid call is never touched,
// and a repaired one is checked in full. If no repair makes a call valid, the
// [*Rejection] is for the call as it was given.
func (c *Contract) Repair(arguments []byte, t Tolerance) (json.RawMessage, []Repair, error) {
	s, given, err := c.open(arguments)
	if err != nil {
		return nil, nil, err
	}
	call := s.root.without(given, t.IgnoreFields)
	restored, rejection := s.convert(&walk{given: given, work: workFor(len(arguments))}, call)
	if rejection == nil {
		return restored.Append(make([]byte, 0, len(arguments))), nil, nil
	}
	if budget.IsInternal(rejection) {
		return nil, nil, rejection
	}
	for _, mode := range s.modesUpTo(t.OnMismatch) {
		w := &walk{given: given, work: workFor(len(arguments)), repairMode: mode, aliases: s.aliases}
		switch restored, err := s.convert(w, call); {
		case err == nil:
			return restored.Append(nil), w.repairsMade(), nil
		case budget.IsInternal(err):
			return nil, nil, err
		}
	}
	if len(s.aliases) > 0 { // An alias is not what is wrong with the call.
		_, err := s.convert(&walk{given: given, work: workFor(len(arguments)), aliases: s.aliases}, call)
		rejection = cmp.Or(err, rejection)
	}
	return nil, nil, rejection
}

// modesUpTo returns the modes in which to try a call that has failed its check.
// The mildest is first, so nothing is forgiven in a call that can be repaired without loss.
func (s *sealed) modesUpTo(last Mismatch) []Mismatch {
	modes := []Mismatch{MismatchReject, MismatchRepair, MismatchForgive}
	modes = modes[:1+max(0, slices.Index(modes, last))]
	if len(s.aliases) == 0 {
		return modes[1:]
	}
	return modes
}

// repairsMade returns the walk's repairs in the order of the call.
func (w *walk) repairsMade() []Repair {
	slices.SortStableFunc(w.repairs, func(a, b repair) int { return cmp.Compare(a.pos, b.pos) })
	repairs := make([]Repair, len(w.repairs))
	for i, r := range w.repairs {
		path, where, _ := place(w.given, r.pos)
		repairs[i] = Repair{Path: clipPath(path), Rule: string(r.rule), Message: where + r.message}
	}
	return repairs
}

// without returns v less those of the keys that o does not declare.
func (o *object) without(v jsontree.Value, keys []string) jsontree.Value {
	ignored := func(m jsontree.Member) bool {
		return slices.Contains(keys, m.Key) && o.byName[m.Key] == nil && o.byKey[m.Key] == nil
	}
	if slices.ContainsFunc(v.Members, ignored) {
		v.Members = slices.DeleteFunc(slices.Clone(v.Members), ignored)
	}
	return v
}
