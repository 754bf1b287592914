package seal

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A writer writes the schema that a contract advertises.
type writer struct {
	changeLog
	*profile
	plan plan
	work *budget.Work

	schema     jsontree.Value
	defs       jsontree.Value
	defNames   map[*term]string
	unions     map[string]string // the name of each shared union, by its JSON
	taken      set
	nesting    int  // terms written inside each other since the last $ref
	nullAbsent bool // some field uses null for "left out"
}

// A draft is a subschema that is still open to notes from where it is used.
type draft struct {
	types  typeSet
	keys   jsontree.Value // the keywords that constrain
	notes  jsontree.Value // those that do not, but for the description
	source []string       // the source's descriptions, outermost first
	says   []string       // the sentences that sealing adds
}

const defsPrefix = "#/$defs/"

const (
	// sharedWeight is the size above which a reference is shorter to read than a
	// copy, and sharedArms the same for a union.
	sharedWeight = 80
	sharedArms   = 3
	// deepestNesting keeps a long chain of definitions from being written as one deep schema.
	deepestNesting = 16
)

func write(top *term, notes []fact, b *builder) *writer {
	w := &writer{profile: b.profile, plan: b.plan, work: b.work, defNames: map[*term]string{}, unions: map[string]string{}, taken: set{}}
	d := w.body(top)
	w.annotate(&d, notes, top.node)
	if w.nullAbsent {
		d.say("Give null for a field that you would leave out.")
	}
	if w.schema = w.finish(d); len(w.defs.Members) > 0 {
		w.schema.Add("$defs", w.defs)
	}
	return w
}

func (d *draft) say(sentence string) {
	if !slices.Contains(d.says, sentence) {
		d.says = append(d.says, sentence)
	}
}

// split moves what describes d to a new draft, and leaves it what constrains.
func (d *draft) split() draft {
	described := draft{notes: d.notes, source: d.source, says: d.says}
	*d = draft{types: d.types, keys: d.keys}
	return described
}

func (d *draft) described() bool { return len(d.notes.Members)+len(d.source)+len(d.says) > 0 }

func (d *draft) empty() bool { return d.types == 0 && len(d.keys.Members) == 0 && !d.described() }

// use writes a term in one of its places: a copy, or a reference to its definition.
func (w *writer) use(t *term) draft {
	container := t.form.types.meets(containerType)
	shared := t.uses > 1 && (t.recursive || t.weight > sharedWeight && (t.form.name != "" || container))
	if w.keywords["$ref"] && (shared || container && w.nesting >= deepestNesting) {
		return refTo(w.define(t))
	}
	w.nesting++
	defer func() { w.nesting-- }()
	if t.form.name != "" {
		w.report(definition, t.form.at, "This definition is written out where it is used.")
	}
	return w.body(t)
}

func refTo(name string) draft {
	return draft{keys: jsontree.Obj("$ref", jsontree.Str(defsPrefix+name))}
}

// share puts a union that the source defines once into $defs, rather than into each place that uses it.
func (w *writer) share(name string, union jsontree.Value) draft {
	written := union.String()
	if w.unions[written] == "" {
		w.unions[written] = unique(legalName(name), w.taken)
		w.defs.Add(w.unions[written], union)
	}
	return refTo(w.unions[written])
}

func (w *writer) body(t *term) draft {
	w.work.Spend(1)
	d := t.schema(w)
	w.annotate(&d, t.notes, t.node)
	return d
}

func (w *writer) define(t *term) string {
	name, ok := w.defNames[t]
	if !ok {
		name = unique(legalName(cmp.Or(t.form.name, lastStep(t.form.at))), w.taken)
		w.defNames[t] = name
		if t.form.at != "/$defs/"+name {
			w.report(definition, t.form.at, "This is used in several places, and is shared as %s%s.", defsPrefix, name)
		}
		i := len(w.defs.Members)
		w.defs.Add(name, jsontree.Value{}) // in order of first use
		nesting := w.nesting
		w.nesting = 0
		body := w.finish(w.body(t))
		w.defs.Members[i].Value, w.nesting = body, nesting
	}
	return name
}

// annotate adds notes, which come from further out than those that d has, to the schema of n.
func (w *writer) annotate(d *draft, notes []fact, n node) {
	var descriptions, words []string
	var own jsontree.Value
	for _, note := range notes {
		switch {
		case note.name == "description":
			descriptions = append(descriptions, note.value.Text)
		case own.Has(note.name):
		case w.keywords[row(note.name)] && w.readsTheSame(note, n) && (!w.grammar || !mentionsRef(note)):
			own.Add(note.name, note.value)
			if w.restates && note.name == "default" && !note.idle() {
				words = w.inWords(words, note)
			}
		default:
			words = w.inWords(words, note)
		}
	}
	for _, m := range d.notes.Members {
		if !own.Has(m.Key) {
			own.Add(m.Key, m.Value)
		}
	}
	d.notes, d.source = own, append(descriptions, d.source...)
	for _, w := range words {
		d.say(sentence(w))
	}
}

// readsTheSame reports whether the values in a note could be sent as they stand.
func (w *writer) readsTheSame(note fact, n node) bool {
	var values []jsontree.Value
	switch note.name {
	case "default":
		values = []jsontree.Value{note.value}
	case "examples":
		values = note.value.Items
	}
	return !slices.ContainsFunc(values, func(v jsontree.Value) bool {
		trial := &walk{given: v, work: workFor(0)}
		return !trial.visit(n, v).Equal(v) || len(trial.faults) > 0
	})
}

// constrain adds the facts and rules of a form to d: as keywords where the
// profile has them and they would still mean the same, and else in words.
func (w *writer) constrain(d *draft, f *form, asKeywords bool) {
	var words []string
	for _, fact := range f.facts {
		if asKeywords && !d.keys.Has(fact.name) {
			if value, ok := w.keywordValue(fact, f); ok {
				d.keys.Add(fact.name, value)
				if !w.restates || fact.idle() {
					continue
				}
			}
		}
		words = w.inWords(words, fact)
	}
	for _, r := range f.rules {
		w.report(inWords, r.at, "This rule is stated in the description, and still enforced.")
		d.say(r.sentence)
	}
	if len(words) > 0 {
		d.say(sentence(strings.Join(words, ", ")))
	}
}

func (w *writer) takes(f fact, types typeSet) bool {
	switch {
	case !w.keywords[f.name]:
		return false
	case f.name == "pattern":
		return w.takesPattern(f.value.Text)
	case f.name == "format":
		numeric := strings.HasPrefix(f.value.Text, "int") || f.value.Text == "float" || f.value.Text == "double"
		return w.formats == nil || w.formats[f.value.Text] && numeric == types.meets(numberType)
	case f.name == "minItems":
		return !w.smallMinItems || f.value.Text == "0" || f.value.Text == "1"
	default:
		return true
	}
}

func (w *writer) inWords(words []string, f fact) []string {
	if f.idle() {
		w.report(keywordDropped, f.at, "%s cannot be advertised here, and would tell a model nothing in words.", f.name)
		return words
	}
	w.report(inWords, f.at, "%s is stated in the description.", f.name)
	return append(words, f.words())
}

func (w *writer) finish(d draft) jsontree.Value {
	if w.grammar && d.empty() {
		w.report(respelled, "", "A schema that says nothing is given a description, since llama.cpp reads {} as an object.")
		d.say("Any value.")
	}
	if w.bareRefs && d.keys.Has("$ref") && d.described() {
		d.keys = jsontree.Obj("anyOf", jsontree.List(d.keys))
	}
	out := jsontree.Value{Kind: jsontree.Object}
	if names := d.types.names(); len(names) == 1 {
		out.Add("type", jsontree.Str(names[0]))
	} else if len(names) > 1 {
		out.Add("type", jsontree.Strings(names...))
	}
	if description := d.description(); description != "" {
		out.Add("description", jsontree.Str(description))
	}
	out.Members = slices.Concat(out.Members, d.notes.Members, d.keys.Members)
	return out
}

func (d *draft) description() string {
	var lines []string
	for _, text := range d.source {
		if text != "" && !slices.Contains(lines, text) {
			lines = append(lines, text)
		}
	}
	if len(d.says) > 0 {
		lines = append(lines, strings.Join(d.says, " "))
	}
	return strings.Join(lines, "\n")
}

// closedObject drafts an object that takes the given properties and no others.
func (w *writer) closedObject(properties jsontree.Value, required []string) draft {
	d := draft{types: objectType}
	properties.Kind = jsontree.Object
	d.keys.Add("properties", properties)
	if len(required) > 0 || w.allRequired {
		d.keys.Add("required", jsontree.Strings(inJavaScriptOrder(required)...))
	}
	if w.keywords["additionalProperties"] {
		d.keys.Add("additionalProperties", jsontree.Flag(false))
	}
	return d
}
