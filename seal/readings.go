package seal

import (
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// A readingSet collects the ways in which a value that does not fit its place can be made to.
type readingSet struct {
	*walk
	place *choice
	value jsontree.Value
	found []attempt
	// rivals fit too, but are too doubtful to be chosen. They only rule out the others.
	rivals []attempt
}

// only returns the reading, if there is exactly one.
func (r *readingSet) only() (attempt, bool) {
	if len(r.found) == 0 {
		return attempt{}, false
	}
	differs := func(a attempt) bool { return !a.value.Equal(r.found[0].value) }
	return r.found[0], !slices.ContainsFunc(r.found[1:], differs) && !slices.ContainsFunc(r.rivals, differs)
}

// readings returns every way in which v can be made to fit c.
// A number is never read as a string: it may have lost its leading zeros or been rounded.
func (w *walk) readings(c *choice, v jsontree.Value) *readingSet {
	r := &readingSet{walk: w, place: c, value: v}
	for _, a := range c.arms {
		r.found = append(r.found, r.read(a.term, v, "", "")...)
	}
	if !w.mends() {
		return r
	}
	parsed, rule := w.parse(v)
	if c.nullable && v.Kind == jsontree.String && v.Text == "None" {
		r.found = append(r.found, attempt{value: parsed, repairs: []repair{{v.Pos, rule, parsedMessage(parsed, rule)}}})
	}
	for _, a := range c.arms {
		r.readParsed(a.term, parsed, rule)
		switch n := a.node.(type) {
		case *leaf:
			r.readMember(a.term)
		case *box:
			r.readBare(n)
		}
	}
	others := len(r.found)
	for _, a := range c.arms {
		if l, ok := a.node.(*list); ok {
			r.readLone(a.term, l, others > 0)
			r.readItemKey(a.term, l)
		}
	}
	return r
}

// read returns the reading in which the value stands for as, if t takes that.
func (r *readingSet) read(t *term, as jsontree.Value, rule repairRule, message string) []attempt {
	if !t.sent().meets(typeOf(as)) {
		return nil
	}
	if r.repairMode == MismatchForgive && r.mixesBranches(r.place, t, as) {
		defer r.lower(MismatchRepair)()
	}
	return r.accept(r.try(t, as), rule, message)
}

// accept returns an attempt with the repair that led to it, or nothing if it failed.
func (r *readingSet) accept(a attempt, rule repairRule, message string) []attempt {
	if len(a.faults) > 0 {
		return nil
	}
	if rule != "" {
		a.repairs = append([]repair{{r.value.Pos, rule, message}}, a.repairs...)
	}
	return []attempt{a}
}

// parse returns the container, number or boolean that a string spells in JSON
// or in Python, or Python's None. The rule is empty if it spells none of these.
func (w *walk) parse(v jsontree.Value) (jsontree.Value, repairRule) {
	if v.Kind != jsontree.String {
		return jsontree.Value{}, ""
	}
	w.work.Spend(len(v.Text) / budget.BytesPerStep)
	parsed, err := v.ParseText()
	switch {
	case err != nil && looksLikePython(v.Text):
		w.work.Spend(len(v.Text) / pythonBytesPerStep)
		if parsed, ok := parsePython(v); ok {
			return parsed, pythonParsed
		}
	case err != nil:
	case typeOf(parsed).meets(containerType):
		return parsed, textParsed
	case parsed.Text == v.Text && typeOf(parsed).meets(numberType|booleanType):
		return parsed, unquoted
	}
	return jsontree.Value{}, ""
}

func parsedMessage(parsed jsontree.Value, rule repairRule) string {
	wanted := gotInWords(parsed, 0) + " was wanted; "
	switch rule {
	case unquoted:
		return wanted + "the quotes were removed"
	case pythonParsed:
		return wanted + "it was read from Python's notation"
	default:
		return wanted + "it was read from the JSON text"
	}
}

// readParsed reads text for the value that it spells, and a value for the JSON text of it.
func (r *readingSet) readParsed(t *term, parsed jsontree.Value, rule repairRule) {
	x, isText := t.node.(*text)
	switch {
	case isText && x.form.types.meets(typeOf(r.value)&containerType):
		r.found = append(r.found, r.read(&term{node: x.inside, form: x.form}, r.value, textSkipped, "JSON text was wanted; the value was taken as it stands")...)
	case isText && rule == pythonParsed && !x.form.types.meets(stringType): // or it might be a string that lacks its quotes
		r.found = append(r.found, r.read(&term{node: x.inside, form: x.form}, parsed, rule, parsedMessage(parsed, rule))...)
	case rule != "":
		r.found = append(r.found, r.read(t, parsed, rule, parsedMessage(parsed, rule))...)
	}
}

// readMember reads a string as each member of an enum that differs from it only in letter case.
func (r *readingSet) readMember(t *term) {
	if r.value.Kind != jsontree.String {
		return
	}
	r.work.Spend(len(t.form.enum) / budget.ChildrenPerStep)
	for _, member := range t.form.enum {
		if member.Kind == jsontree.String && strings.EqualFold(member.Text, r.value.Text) {
			r.found = append(r.found, r.read(t, placedAt(member, r.value.Pos), caseMatched, "the value was read as "+member.String())...)
		}
	}
}

// readBare reads a value for a three-state field as if it stood in its box.
func (r *readingSet) readBare(x *box) {
	v := r.value
	// These are more likely the box itself, left empty or misspelt.
	if !x.keepsNull || v.Kind == jsontree.Object && (len(v.Members) == 0 || len(v.Members) == 1 && suggest.Fold(v.Members[0].Key) == x.key) {
		return
	}
	if v.Has(x.key) {
		defer r.lower(MismatchRepair)() // What is in the box must not be dropped for the keys beside it.
	}
	// A word for null does not say what it means: absent, null, or that very text.
	if a := r.attempt(func() jsontree.Value { return r.visit(x.inside, v) }); a.value.Kind != jsontree.Null && !isWordForNull(v) {
		r.found = append(r.found, r.accept(a, valueWrapped, `{"value": …} was wanted; the value was taken as it stands`)...)
	}
}

// readLone reads a value as the only item of a list.
func (r *readingSet) readLone(t *term, l *list, hasOthers bool) {
	v := r.value
	if l.mayBeRow(v) {
		r.rivals = append(r.rivals, r.read(t, alone(v), "", "")...)
	}
	if !l.takesLone(v) {
		return
	}
	lone := r.read(t, alone(v), itemListed, "an array was wanted; the value was made its only item")
	switch inside, wrapped := underItemKey(v); {
	case mayBeOtherThanOne(v), wrapped && inside.Kind == jsontree.Array && !l.itemsDeclare(itemKey):
		r.rivals = append(r.rivals, lone...)
	case len(lone) > 0 && (!hasOthers || len(lone[0].repairs) == 1): // One that needs a second repair yields to one that does not.
		r.found = append(r.found, lone...)
	}
}

// itemKey is what a list comes under when it has been through XML.
const itemKey = "item"

// readItemKey reads {"item": …} as the list, or the one item, that it holds.
func (r *readingSet) readItemKey(t *term, l *list) {
	inside, wrapped := underItemKey(r.value)
	if !wrapped || inside.Kind != jsontree.Array && !l.takesLone(inside) {
		return
	}
	doubtful := mayBeOtherThanOne(inside) || l.itemsDeclare(itemKey) || slices.ContainsFunc(l.items.arms, func(a arm) bool {
		return a.form.types.meets(objectType) && (a.form.record == nil || a.form.record.others != nil)
	})
	if l.mayBeRow(inside) {
		r.rivals = append(r.rivals, r.read(t, alone(inside), "", "")...)
	} else if inside.Kind != jsontree.Array {
		inside = alone(inside)
	}
	reading := r.read(t, inside, unwrapped, "an array was wanted; it was taken out of "+quote(itemKey))
	if doubtful {
		r.rivals = append(r.rivals, reading...)
	} else {
		r.found = append(r.found, reading...)
	}
}

func underItemKey(v jsontree.Value) (jsontree.Value, bool) {
	if len(v.Members) != 1 {
		return jsontree.Value{}, false
	}
	return v.Get(itemKey)
}

func alone(v jsontree.Value) jsontree.Value {
	return jsontree.Value{Kind: jsontree.Array, Pos: v.Pos, Items: []jsontree.Value{v}}
}

func isWordForNull(v jsontree.Value) bool {
	return v.Kind == jsontree.String && slices.Contains([]string{"none", "null", "nil", "undefined"}, strings.ToLower(strings.TrimSpace(v.Text)))
}

// mayBeOtherThanOne reports whether v may stand for no items, for several, or for
// one without the quotes, brackets or markup around it.
func mayBeOtherThanOne(v jsontree.Value) bool {
	if v.Kind != jsontree.String {
		return v.Kind == jsontree.Object && len(v.Members) == 0 // Some encoders write an empty list so.
	}
	text := strings.TrimSpace(v.Text)
	startsWith := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	return isWordForNull(v) || slices.Contains([]string{"n/a", "()", "set()", "list()"}, strings.ToLower(text)) ||
		strings.ContainsAny(text, ",;|\t\r\n\u2028\u2029，、；") || slices.ContainsFunc([]string{"'", "('", `("`, "`", "<item>", "<item/>"}, startsWith)
}

// takesLone reports whether v could have been meant as one item of l.
func (l *list) takesLone(v jsontree.Value) bool {
	text := strings.TrimSpace(v.Text)
	if v.Kind == jsontree.Null || v.Kind == jsontree.Array || v.Kind == jsontree.String && (text == "" || strings.ContainsAny(text[:1], `[{"`)) {
		return false
	}
	return len(l.prefix)+len(l.order) == 0 && !sourceTypes(l.items).meets(arrayType)
}

// mayBeRow reports whether v, sent for a list of lists, might be one inner list as well as the outer one.
func (l *list) mayBeRow(v jsontree.Value) bool {
	return len(v.Items) > 1 && l.items.sent().meets(arrayType) && !slices.ContainsFunc(v.Items, func(item jsontree.Value) bool { return typeOf(item).meets(containerType) })
}

func (l *list) itemsDeclare(key string) bool {
	return slices.ContainsFunc(l.items.arms, func(a arm) bool {
		return a.form.record != nil && slices.ContainsFunc(a.form.record.keys, func(k *keyForm) bool { return suggest.Fold(k.name) == key })
	})
}
