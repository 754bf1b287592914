package seal

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A document is a schema being read into sources.
//
// Keywords are recognised by their form, not by the declared dialect. No
// keyword means two things in two dialects that its form does not tell apart,
// and generators often declare one dialect and write another.
type document struct {
	root         jsontree.Value
	old          bool // declares a dialect before 2019-09
	assertFormat bool
	count        int
	entries      map[string]*entry // by pointer
	targets      map[string]string // the pointer of each $id and anchor, by URI
	dynamic      map[string]int    // how often each dynamic anchor is declared
	definitions  map[string][]*entry
	patterns     map[string]*budget.Pattern
}

// An entry is a source being read. Its mends and its error count only if the
// root turns out to use it.
type entry struct {
	*source
	changeLog
	doc      *document
	raw      jsontree.Value
	base     *url.URL
	links    []fact // $ref and its kin, until they are resolved
	demanded bool   // it says "required: true"
	err      error
}

func parseSchema(schema []byte, log *changeLog) (jsontree.Value, error) {
	if isAbsent(schema) {
		log.report(nullSchema, "", "There is no schema, so the tool is taken to have no arguments.")
		return jsontree.Obj("type", jsontree.Str("object")), nil
	}
	tree, err := jsontree.Parse(schema)
	if err != nil {
		return tree, fmt.Errorf("the schema is not usable JSON: %w", err)
	}
	return tree, nil
}

func readSource(tree jsontree.Value, assertFormat bool, log *changeLog) (*source, error) {
	d := &document{
		root: tree, old: strings.Contains(tree.Member("$schema").Text, "draft-0"), assertFormat: assertFormat,
		entries: map[string]*entry{}, targets: map[string]string{documentURL: ""}, dynamic: map[string]int{},
		definitions: map[string][]*entry{}, patterns: map[string]*budget.Pattern{},
	}
	base, _ := url.Parse(documentURL)
	root := d.read(tree, "", base)

	var entries []*entry
	used := map[*source]bool{}
	for s := range reachable([]*source{root.source}, (*source).children) {
		used[s] = true
		e := d.entries[s.at]
		if e == nil || e.source != s {
			continue // one that mending made
		}
		e.finish()
		if e.err != nil {
			return nil, e.err
		}
		entries = append(entries, e)
	}
	for _, e := range entries {
		e.mendExclusion()
		log.changes = append(log.changes, e.changes...)
	}
	for _, namesakes := range d.definitions {
		for _, e := range namesakes {
			if !used[e.source] {
				log.report(definition, e.at, "Nothing uses this definition, so it is left out.")
			}
		}
	}
	return root.source, nil
}

func (d *document) newSource(at string, types typeSet) *source {
	d.count++
	return &source{id: d.count, at: at, types: types, assertFormat: d.assertFormat}
}

func (d *document) read(raw jsontree.Value, at string, base *url.URL) *entry {
	if e := d.entries[at]; e != nil {
		return e
	}
	e := &entry{source: d.newSource(at, anyType), doc: d, base: base}
	d.entries[at] = e
	e.raw = e.mendSchema(raw)
	e.identify()
	if v := e.raw.Member("type"); v.Kind != jsontree.Null && !isEmptyPlaceholder(jsontree.Member{Key: "type", Value: v}) {
		e.types, e.typeList = e.readType(v), v.Kind == jsontree.Array
	}
	for _, m := range e.raw.Members {
		if m, ok := e.mendKeyword(m); ok {
			e.keyword(m.Key, m.Value)
		}
	}
	return e
}

// finish does what must wait until the whole document has been read.
func (e *entry) finish() {
	for _, link := range e.links {
		e.resolve(link)
	}
	if e.not != nil && !e.not.constrains() && !e.not.combines() && len(e.doc.entries[e.not.at].links) == 0 {
		e.types = 0
	}
	e.mendNullable()
}

func (e *entry) keyword(name string, v jsontree.Value) {
	at := jsontree.Join(e.at, name)
	for _, slot := range e.slots() {
		if slot.keyword == name && name != "items" { // That may also be a tuple.
			*slot.schema = e.child(v, at)
			return
		}
	}
	switch name {
	case "type": // read first
	case "const":
		e.enum = commonValues(e.enum, []jsontree.Value{v})
	case "enum":
		if e.expect(at, v, jsontree.Array, "an array of values") {
			e.enum = commonValues(e.enum, distinct(v.Items))
		}
	case "allOf":
		e.allOf = e.list(v, at)
	case "anyOf":
		e.anyOf = e.list(v, at)
	case "oneOf":
		e.oneOf = e.list(v, at)
	case "properties":
		e.readProperties(v, at)
	case "required":
		e.required = append(e.required, e.names(v, at)...)
	case "patternProperties":
		for _, m := range e.members(v, at) {
			at := jsontree.Join(at, m.Key)
			e.patterns = append(e.patterns, patternProperty{e.compile(m.Key, at), e.child(m.Value, at)})
		}
	case "dependencies", "dependentRequired", "dependentSchemas":
		e.readDependents(v, at)
	case "items", "prefixItems", "additionalItems":
		e.readItems(name, v, at)
	case "$defs", "definitions":
		for _, m := range v.Members {
			e.doc.definitions[m.Key] = append(e.doc.definitions[m.Key], e.doc.read(m.Value, jsontree.Join(at, m.Key), e.base))
		}
	case "$ref", "$dynamicRef", "$recursiveRef":
		if e.expect(at, v, jsontree.String, "a string") {
			e.links = append(e.links, fact{name, v, at})
		}
	case "$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary":
		e.report(dialect, at, "%s is left out: a contract is self-contained, in the terms of draft 2020-12.", name)
	default:
		e.readFact(fact{name, v, at})
	}
}

func (e *entry) readFact(f fact) {
	k, known := keywords[row(f.name)]
	switch {
	case !known:
		e.reportUnknown(f)
	case !k.takes.fits(f.value) && (!k.on.meets(e.types) || f.name == "format"):
		e.report(malformed, f.at, "%s should be %s. It would constrain nothing here, so it is left out.", f.name, k.takes)
	case !k.takes.fits(f.value):
		e.fail(f.at, "must be %s", k.takes)
	case k.on == 0:
		e.notes = append(e.notes, f)
	default:
		if f.name == "pattern" {
			e.compile(f.value.Text, f.at)
		}
		e.facts = append(e.facts, f)
	}
}

func (e *entry) readProperties(v jsontree.Value, at string) {
	e.implied |= objectType
	e.declared = make(map[string]*source, len(v.Members))
	for _, m := range e.members(v, at) {
		at := jsontree.Join(at, m.Key)
		if m.Key == "required" && m.Value.Kind == jsontree.Array {
			e.report(requiredMoved, at, "This list stands inside properties; it is read as the object's required list.")
			e.required = append(e.required, e.names(m.Value, at)...)
			continue
		}
		child := e.doc.read(m.Value, at, e.base)
		e.properties = append(e.properties, property{m.Key, child.source})
		e.declared[m.Key] = child.source
		if child.demanded {
			e.required = append(e.required, m.Key)
		}
	}
}

func (e *entry) readDependents(v jsontree.Value, at string) {
	for _, m := range e.members(v, at) {
		at := jsontree.Join(at, m.Key)
		if m.Value.Kind != jsontree.Array {
			e.dependents = append(e.dependents, property{m.Key, e.child(m.Value, at)})
		} else if names := e.names(m.Value, at); len(names) > 0 {
			needs := e.doc.newSource(at, anyType)
			needs.required = names
			e.dependents = append(e.dependents, property{m.Key, needs})
		}
	}
}

// readItems reads both spellings of a tuple: prefixItems then items, and the
// older items then additionalItems.
func (e *entry) readItems(name string, v jsontree.Value, at string) {
	switch {
	case name == "additionalItems" && e.raw.Member("items").Kind != jsontree.Array:
		e.report(keywordDropped, at, "additionalItems means nothing without a tuple, so it is left out.")
	case name == "prefixItems":
		e.prefix = e.list(v, at)
	case name == "items" && v.Kind == jsontree.Array && e.raw.Has("prefixItems"):
		if !e.raw.Member("prefixItems").Equal(v) {
			e.fail(at, "is a second tuple beside prefixItems; keep one of them")
		}
	case name == "items" && v.Kind == jsontree.Array:
		e.report(dialect, at, "A list under items is read as prefixItems.")
		e.prefix = e.list(v, at)
	default:
		e.items = e.child(v, at)
	}
	if name == "items" && !e.items.never() {
		e.implied |= arrayType
	}
}

func (e *entry) child(v jsontree.Value, at string) *source { return e.doc.read(v, at, e.base).source }

func (e *entry) list(v jsontree.Value, at string) []*source {
	e.expect(at, v, jsontree.Array, "an array of schemas")
	var list []*source
	for i, item := range v.Items {
		list = append(list, e.child(item, jsontree.Join(at, strconv.Itoa(i))))
	}
	return list
}

func (e *entry) members(v jsontree.Value, at string) []jsontree.Member {
	e.expect(at, v, jsontree.Object, "an object")
	return v.Members
}

func (e *entry) names(v jsontree.Value, at string) []string {
	e.expect(at, v, jsontree.Array, "an array of property names")
	var names []string
	for _, item := range v.Items {
		e.expect(at, item, jsontree.String, "an array of property names")
		names = append(names, item.Text)
	}
	return names
}

func (e *entry) compile(expr, at string) *budget.Pattern {
	p, ok := e.doc.patterns[expr]
	if ok {
		return p
	}
	p, err := budget.CompilePattern(expr)
	if err != nil {
		e.fail(at, "is not a regular expression: %v", err)
		return nil
	}
	e.doc.patterns[expr] = p
	return p
}

func (e *entry) expect(at string, v jsontree.Value, kind jsontree.Kind, wanted string) bool {
	if v.Kind != kind {
		e.fail(at, "must be %s", wanted)
	}
	return v.Kind == kind
}

func (e *entry) fail(at, format string, args ...any) {
	if e.err == nil {
		e.err = fmt.Errorf("%s %s", cmp.Or(at, "the schema"), fmt.Sprintf(format, args...))
	}
}
