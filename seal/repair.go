package seal

import (
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// A call that has failed its check is walked once more, mending as it goes:
// the whole by unwrap, each object's keys by repairKeys, and each value by repairValue.

type repairRule string

// Like the ids of changes, these are a promise.
const (
	keyAliased   repairRule = "key-aliased"
	keyRenamed   repairRule = "key-renamed"
	textParsed   repairRule = "text-parsed"
	textSkipped  repairRule = "text-skipped"
	unquoted     repairRule = "unquoted"
	emptyDropped repairRule = "empty-dropped"
	itemListed   repairRule = "item-listed"
	unwrapped    repairRule = "unwrapped"
	pathNested   repairRule = "path-nested"
	pythonParsed repairRule = "python-parsed"
	caseMatched  repairRule = "case-matched"
	valueWrapped repairRule = "value-wrapped"
	keyDropped   repairRule = "key-dropped"
)

type repair struct {
	pos     int
	rule    repairRule
	message string
}

func (w *walk) repaired(v jsontree.Value, rule repairRule, message string) {
	w.repairs = append(w.repairs, repair{v.Pos, rule, message})
}

// mends reports whether the walk may do more than its leniency allows.
func (w *walk) mends() bool { return w.repairMode == MismatchRepair || w.repairMode == MismatchForgive }

// repairValue returns the one reading of v that fits c. With none, or with two, v is at fault.
func (w *walk) repairValue(c *choice, v jsontree.Value) jsontree.Value {
	if c.isOnlyWayIn(v) {
		return w.enter(c, v) // whatever is wrong is further in
	}
	if asSent := w.unmended(c, v); len(asSent.faults) == 0 {
		return asSent.value
	}
	reading, ok := w.readings(c, v).only()
	if !ok {
		w.noSingleReading(v)
		return v
	}
	w.repairs = append(w.repairs, reading.repairs...)
	return reading.value
}

// isOnlyWayIn reports whether v is a container that can stand for nothing but itself at c.
func (c *choice) isOnlyWayIn(v jsontree.Value) bool {
	if len(c.arms) != 1 || !c.sent().meets(typeOf(v)&containerType) {
		return false
	}
	switch n := c.arms[0].node.(type) {
	case *box:
		return len(v.Members) == 1 && v.Has(n.key)
	case *list:
		return !n.mayBeRow(v)
	default:
		return true
	}
}

func (w *walk) noSingleReading(v jsontree.Value) {
	w.fault(v, constraint, func() string { return "there is no single way to read this" })
}

func (w *walk) unmended(c *choice, v jsontree.Value) attempt {
	defer w.lower("")()
	before := w.leniency
	w.leniency = leniency{}
	defer func() { w.leniency = before }()
	return w.attempt(func() jsontree.Value { return w.visit(c, v) })
}

// lower has the walk mend no more than mode allows, until undo is called.
func (w *walk) lower(mode Mismatch) (undo func()) {
	before := w.repairMode
	w.repairMode = mode
	return func() { w.repairMode = before }
}

// mixesBranches reports whether v has a key that is not of the branch t, but of another in c.
// To drop it would be to choose a branch for the caller.
func (w *walk) mixesBranches(c *choice, t *term, v jsontree.Value) bool {
	declares := func(f *form, m jsontree.Member) bool {
		if f.record == nil {
			return false
		}
		w.work.Spend(1 + len(f.record.keys)/budget.ChildrenPerStep)
		name := suggest.Fold(m.Key)
		return slices.ContainsFunc(f.record.keys, func(key *keyForm) bool { return suggest.Fold(key.name) == name })
	}
	return len(c.arms) > 1 && slices.ContainsFunc(v.Members, func(m jsontree.Member) bool {
		return !isEmpty(m.Value) && !declares(t.form, m) && slices.ContainsFunc(c.arms, func(a arm) bool { return declares(a.form, m) })
	})
}

// repairKeys returns v with its paths nested and its misspelt keys renamed, and without the keys that say nothing.
func (w *walk) repairKeys(o *object, v jsontree.Value) jsontree.Value {
	w.work.Spend(len(v.Members) * len(o.fields) / budget.ChildrenPerStep)
	v.Members = w.rename(o, w.unflatten(o, v))
	var kept, undeclared []jsontree.Member
	says := false
	for _, m := range v.Members {
		switch f := o.byName[m.Key]; {
		case f != nil && w.refusesEmpty(f, m.Value):
			w.repaired(m.Value, emptyDropped, quote(m.Key)+" cannot be "+m.Value.String()+", so it was left out")
		case f == nil && w.canDrop(o, m):
			undeclared = append(undeclared, m)
		default:
			kept, says = append(kept, m), says || f == nil || f != o.extras && !f.leftOutBy(m.Value)
		}
	}
	if !says { // an empty filter matches everything
		kept, undeclared = append(kept, undeclared...), nil
	}
	for _, m := range undeclared {
		if isEmpty(m.Value) {
			w.repaired(m.Value, emptyDropped, "the unknown key "+quote(m.Key)+" was empty, so it was left out")
		} else {
			w.repaired(m.Value, keyDropped, "the unknown key "+quote(m.Key)+" was left out, and had no effect")
		}
	}
	v.Members = kept
	return v
}

// rename gives a key the name of the field that it evidently means, if no other key means that field too.
func (w *walk) rename(o *object, members []jsontree.Member) []jsontree.Member {
	given := map[*field]bool{}
	for _, m := range members {
		if f := o.byName[m.Key]; f != nil && !f.leftOutBy(m.Value) {
			given[f] = true
		}
	}
	meant, claims := make([]*field, len(members)), map[*field]int{}
	for i, m := range members {
		if o.byName[m.Key] == nil {
			meant[i] = o.absentTwin(m.Key, given)
			claims[meant[i]]++
		}
	}
	out := slices.Clone(members)
	for i, m := range members {
		if f := meant[i]; f != nil && claims[f] == 1 {
			w.repaired(m.Value, keyRenamed, quote(m.Key)+" was read as "+quote(f.name))
			out[i].Key = f.name
		}
	}
	return out
}

// absentTwin returns the field that is not given and whose key this is or, failing that,
// the only such field whose name differs from key just by letter case and separators.
func (o *object) absentTwin(key string, given map[*field]bool) *field {
	if f := o.byKey[key]; f != nil && !given[f] {
		return f
	}
	key = suggest.Fold(key)
	twins := slices.DeleteFunc(slices.Clone(o.fields), func(f *field) bool {
		return given[f] || suggest.Fold(f.name) != key && (f == o.extras || suggest.Fold(f.key) != key)
	})
	if len(twins) != 1 {
		return nil
	}
	return twins[0]
}

func isEmpty(v jsontree.Value) bool {
	return v.Kind == jsontree.Null || v.Kind == jsontree.String && v.Text == ""
}

// refusesEmpty reports whether v is a null, or for a scalar an empty string,
// that the source refuses in this optional field, and so can only mean "none".
func (w *walk) refusesEmpty(f *field, v jsontree.Value) bool {
	if f.required && !f.hasDefault || !isEmpty(v) || f.leftOutBy(v) {
		return false
	}
	c := f.value
	if v.Kind == jsontree.Null {
		return !sourceTypes(c).meets(nullType)
	}
	if x := f.box(); x != nil {
		c = x.inside
	}
	return !slices.ContainsFunc(c.arms, func(a arm) bool {
		return a.form.types.meets(containerType) || a.form.types == stringType && len(w.try(a.term, v).faults) == 0
	})
}

func (w *walk) canDrop(o *object, m jsontree.Member) bool {
	if o.others != nil && (o.extras == nil || w.repairMode != MismatchForgive) {
		return false // the source invites it, so it may be meant
	}
	if isEmpty(m.Value) || w.repairMode != MismatchForgive {
		return isEmpty(m.Value)
	}
	return !o.resembles(m.Key) && !w.isMisplaced(m)
}

// isMisplaced reports whether m may be at the wrong level: the source declares
// its key somewhere, or a step of it, or a key of what it holds.
func (w *walk) isMisplaced(m jsontree.Member) bool {
	w.work.Spend(1)
	steps := strings.FieldsFunc(m.Key, func(r rune) bool { return strings.ContainsRune(".[]/", r) })
	return slices.ContainsFunc(append(steps, m.Key, w.aliases[m.Key]), func(key string) bool { return w.declaredKeys[suggest.Fold(key)] }) || w.holdsMisplaced(m.Value)
}

func (w *walk) holdsMisplaced(v jsontree.Value) bool {
	if parsed, rule := w.parse(v); rule != "" {
		v = parsed
	}
	return slices.ContainsFunc(v.Members, w.isMisplaced) || slices.ContainsFunc(v.Items, w.holdsMisplaced)
}

// declaredKeys returns the keys that a source declares at any depth, by suggest.Fold.
func declaredKeys(root *source) set {
	keys := set{}
	for s := range reachable([]*source{root}, (*source).children) {
		for _, p := range s.properties {
			keys[suggest.Fold(p.key)] = true
		}
		for _, name := range s.required {
			keys[suggest.Fold(name)] = true
		}
	}
	delete(keys, "")
	return keys
}

// resembles reports whether key could be a declared one, misspelt, cut short or added to.
func (o *object) resembles(key string) bool {
	var declared []string
	for _, f := range o.fields {
		declared = append(declared, f.name, f.key)
	}
	for _, key := range o.declared { // with those that are hidden
		declared = append(declared, key)
	}
	_, near := suggest.Closest(key, declared)
	key = suggest.Fold(key)
	return near || slices.ContainsFunc(declared, func(name string) bool {
		const shortestStem = 3 // "to" begins too many words
		name = suggest.Fold(name)
		stem := min(len(name), len(key))
		return stem >= shortestStem && name[:stem] == key[:stem]
	})
}
