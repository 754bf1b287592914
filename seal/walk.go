package seal

import (
	"slices"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// A walk takes one value through a contract's nodes. It keeps no path: each
// value carries its position in the input, wherever it is moved.
type walk struct {
	encoding   bool // it goes from the source's shape to the contract's, and does not restore
	given      jsontree.Value
	work       budget.Work
	faults     []fault
	repairMode Mismatch // empty unless this walk may repair; MismatchReject allows only the leniency
	leniency
	declaredKeys set // the source's at any depth, if this walk may forgive
	repairs      []repair
	aliased      map[int]*object     // the objects met that rename a key, by position
	fits         map[visited]attempt // what has fitted a union that had to try its branches
	unwalked     bool                // the value is only validated
	matched      int                 // values that had the right type
}

// visit converts v by n, if it has a type that n takes.
func (w *walk) visit(n node, v jsontree.Value) jsontree.Value { return w.visitOr(n, v, v) }

func (w *walk) visitOr(n node, v, otherwise jsontree.Value) jsontree.Value {
	if c, ok := n.(*choice); ok && w.repairMode != "" {
		return w.repairValue(c, v)
	}
	if accepted := w.accepts(n); !accepted.meets(typeOf(v)) {
		w.faultOf(accepted != sourceTypes(n), v, wrongType, func() string {
			return "expected " + w.expected(n) + ", got " + gotInWords(v, accepted) + quotesHint(v, accepted&sourceTypes(n))
		})
		return otherwise
	}
	w.matched++
	return w.enter(n, v)
}

func (w *walk) enter(n node, v jsontree.Value) jsontree.Value {
	w.work.Spend(1)
	if w.encoding {
		return n.encode(w, v)
	}
	if restored := n.restore(w, v); !restored.Copies(v) {
		return restored
	}
	return v // Most of a call is unchanged, and is then held in memory only once.
}

// accepts returns the types that n takes in this direction.
func (w *walk) accepts(n node) typeSet {
	if w.encoding {
		return sourceTypes(n)
	}
	return n.sent()
}

// sourceTypes returns the types that n restores to.
func sourceTypes(n node) typeSet {
	switch n := n.(type) {
	case *term:
		return n.form.types
	case *choice:
		return n.union(func(a arm) typeSet { return a.form.types })
	default:
		return n.sent()
	}
}

func (w *walk) expected(n node) string {
	if w.encoding {
		return w.accepts(n).noun()
	}
	return n.expected()
}

func (w *walk) nameOf(f *field) string {
	if w.encoding {
		return f.key
	}
	return f.name
}

func gotInWords(v jsontree.Value, accepted typeSet) string {
	switch {
	case v.Kind != jsontree.Number:
		return typeOf(v).noun()
	case accepted.meets(integerType):
		return "a fraction"
	default:
		return "a number"
	}
}

func (w *walk) fault(v jsontree.Value, rule violationRule, say func() string) {
	w.faultOf(false, v, rule, say)
}

// faultOf also says whether it is sealing that asks for what v lacks, rather than the source.
func (w *walk) faultOf(sealing bool, v jsontree.Value, rule violationRule, say func() string) {
	w.faults = append(w.faults, fault{pos: v.Pos, rule: rule, sealing: sealing, say: say})
}

// missing reports that an object lacks the field called name, whose key in the source is key.
func (w *walk) missing(parent jsontree.Value, name, key string, n node) {
	w.faults = append(w.faults, fault{pos: parent.Pos, missing: name, key: key, rule: missingKey, say: func() string {
		return quote(name) + " is required; expected " + w.expected(n) + markupHint(parent, name)
	}})
}

// hasExactly checks one of the objects that sealing adds. It reports whether
// v has all the keys, and so can be read, even if it has others too.
func (w *walk) hasExactly(v jsontree.Value, keys ...string) bool {
	if v.Kind != jsontree.Object {
		w.faultOf(true, v, wrongType, func() string {
			return "expected an object with " + listOf(keys, maxListed, quote) + ", got " + gotInWords(v, 0)
		})
		return false
	}
	found := 0
	for _, m := range v.Members {
		if slices.Contains(keys, m.Key) {
			found++
		} else {
			w.faultOf(true, m.Value, unknownKey, func() string { return unknownKeyMessage(m.Key, keys, v) })
		}
	}
	for _, key := range keys {
		if found < len(keys) && !v.Has(key) {
			w.faults = append(w.faults, fault{pos: v.Pos, missing: key, rule: missingKey, sealing: true, say: func() string { return quote(key) + " is required" }})
		}
	}
	return found == len(keys)
}

func unknownKeyMessage(key string, allowed []string, parent jsontree.Value) string {
	message := "unknown key " + quote(key)
	if len(allowed) == 0 {
		return message + ". No keys are allowed here"
	}
	// A key that is given already, with a value, is not what this one meant.
	unused := slices.DeleteFunc(slices.Clone(allowed), func(name string) bool {
		return parent.Member(name).Kind != jsontree.Null && suggest.Fold(name) != suggest.Fold(key)
	})
	if meant, ok := suggest.Closest(key, unused); ok {
		message += "; did you mean " + quote(meant) + "?"
	} else {
		message += "."
	}
	return message + " Allowed keys: " + listOf(allowed, maxListed, quote)
}
