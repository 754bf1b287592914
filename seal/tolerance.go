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

// The ways to treat a mismatch. docs/reference/repair.md lists the repairs.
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
	// ToolNames are those that the tool goes by. Under repair, they tell a call
	// that is wrapped in its own name, or repeated inside itself.
	ToolNames []string
}

// A leniency is what a contract allows in every mode. It is tried only on a call
// that has failed without it, so that it never takes a valid one into another branch of a union.
type leniency struct {
	aliases  map[string]string
	defaults bool // some required key has one
}

func (l leniency) allowsAny() bool { return len(l.aliases) > 0 || l.defaults }

// A Repair is one change that was made to a call.
type Repair struct {
	// Path is a JSON pointer into the arguments as they were given.
	Path string `json:"path"`
	// Rule is a stable id, such as "key-renamed". docs/reference/repair.md lists them.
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
		w := &walk{given: given, work: workFor(len(arguments)), repairMode: mode, leniency: s.leniency}
		switch restored, err := s.repair(w, call, t); {
		case err == nil:
			return restored.Append(nil), w.repairsMade(), nil
		case budget.IsInternal(err):
			return nil, nil, err
		}
	}
	if s.allowsAny() { // An alias, or a key left to its default, is not what is wrong with the call.
		_, err := s.convert(&walk{given: given, work: workFor(len(arguments)), leniency: s.leniency}, call)
		rejection = cmp.Or(err, rejection)
	}
	return nil, nil, rejection
}

// repair is convert for a walk that has a repair mode.
func (s *sealed) repair(w *walk, call jsontree.Value, t Tolerance) (restored jsontree.Value, err error) {
	defer budget.Catch(func(caught error) { err = rejectAborted(w.given, caught) })
	if w.repairMode == MismatchForgive {
		w.declaredKeys = s.declaredKeys()
	}
	if w.mends() {
		call = w.unwrap(s.root, call, t)
	}
	return s.convert(w, call)
}

// modesUpTo returns the modes in which to try a call that has failed its check.
// The mildest is first, so nothing is forgiven in a call that can be repaired without loss.
func (s *sealed) modesUpTo(last Mismatch) []Mismatch {
	modes := []Mismatch{MismatchReject, MismatchRepair, MismatchForgive}
	modes = modes[:1+max(0, slices.Index(modes, last))]
	if !s.allowsAny() {
		return modes[1:]
	}
	return modes
}

// repairsMade returns the walk's repairs in the order of the call.
func (w *walk) repairsMade() []Repair {
	slices.SortStableFunc(w.repairs, func(a, b repair) int { return cmp.Compare(a.pos, b.pos) })
	var repairs []Repair
	places := &locator{given: w.given}
	for _, r := range w.repairs {
		path, where, _ := places.place(r.pos)
		repairs = append(repairs, Repair{Path: clipPath(path), Rule: string(r.rule), Message: where + r.message})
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
