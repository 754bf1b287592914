package seal

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// This file puts into plain words what a schema cannot say under a profile.

// A phrase goes phraseDepth subschemas deep, and is cut at phraseLength bytes.
const (
	phraseDepth  = 3
	phraseLength = 600
)

const ifGiven = " (if given)"

// rulesOf returns what s demands of a value of the given types beyond its shape and facts.
func rulesOf(s *source, types typeSet) []rule {
	var rules []rule
	add := func(at, words string) { rules = append(rules, rule{at, sentence(words)}) }
	if s.not != nil {
		add(s.not.at, "not allowed: "+phrase(s.not, phraseDepth))
	}
	condition := func() string { return strings.ReplaceAll(phrase(s.when, phraseDepth), ifGiven, "") }
	if s.when != nil && s.then != nil {
		add(s.then.at, "given "+condition()+", it needs "+phrase(s.then, phraseDepth))
	}
	if s.when != nil && s.then != nil && s.orElse != nil {
		add(s.orElse.at, "otherwise it needs "+phrase(s.orElse, phraseDepth))
	} else if s.when != nil && s.orElse != nil {
		add(s.orElse.at, "without "+condition()+", it needs "+phrase(s.orElse, phraseDepth))
	}
	if s.contains != nil && types.meets(arrayType) {
		add(s.contains.at, "contains "+phrase(s.contains, phraseDepth))
	}
	if types.meets(objectType) {
		for _, d := range s.dependents {
			add(d.schema.at, "given "+quote(d.key)+", it needs "+phrase(d.schema, phraseDepth))
		}
		if s.keys != nil && phrase(s.keys, 0) != "a string" {
			add(s.keys.at, "each key is "+phrase(s.keys, phraseDepth))
		}
		for _, p := range s.patterns {
			add(p.schema.at, "a key that matches /"+p.pattern.String()+"/ takes "+phrase(p.schema, 1))
		}
	}
	if types == anyType { // there is no object or list to show these on
		if needs := append(keysInWords(s, phraseDepth), contentsInWords(s, phraseDepth)...); len(needs) > 0 {
			add(s.at, "if it is an object or array, it needs "+joinWords(needs, "and"))
		}
	}
	return rules
}

// phrase describes the values that fit s, for the middle of a sentence.
func phrase(s *source, depth int) string {
	if s.never() {
		return "no value at all"
	}
	if depth < 0 {
		return "…"
	}
	var parts []string
	if s.enum != nil {
		parts = append(parts, valuesInWords(s.enum, len(s.enum)))
	} else if s.types != anyType && (s.types != objectType || len(s.required)+len(s.properties) == 0) {
		parts = append(parts, s.types.noun())
	}
	for _, f := range s.facts {
		if !f.idle() {
			parts = append(parts, f.words())
		}
	}
	parts = slices.Concat(parts, keysInWords(s, depth), contentsInWords(s, depth))
	parts = append(parts, phrases(append([]*source{s.ref}, s.allOf...), depth-1)...)
	for _, u := range s.unions() {
		parts = append(parts, u.words(depth-1))
	}
	if s.not != nil {
		parts = append(parts, "not "+phrase(s.not, depth-1))
	}
	if len(parts) == 0 {
		return "any value"
	}
	return clip(joinWords(parts, "and"), phraseLength)
}

// maxPhrases keeps a wide schema from making its phrase costly, only to be cut.
const maxPhrases = 12

func phrases(sources []*source, depth int) []string {
	var all []string
	for _, s := range sources {
		if len(all) == maxPhrases {
			return append(all, "…")
		}
		if s != nil {
			all = append(all, phrase(s, depth))
		}
	}
	return all
}

func keysInWords(s *source, depth int) []string {
	var parts []string
	for _, name := range s.required {
		if s.declared[name] == nil {
			parts = append(parts, quote(name))
		}
	}
	for _, p := range s.properties[:min(len(s.properties), maxPhrases)] {
		switch words := phrase(p.schema, depth-1); {
		case p.schema.never():
			parts = append(parts, "no "+quote(p.key))
		case slices.Contains(s.required, p.key):
			parts = append(parts, quote(p.key)+" as "+words)
		default:
			parts = append(parts, quote(p.key)+ifGiven+" as "+words)
		}
	}
	return parts
}

func contentsInWords(s *source, depth int) []string {
	var parts []string
	if len(s.prefix) > 0 {
		parts = append(parts, "first items "+numbered(phrases(s.prefix, depth-1)))
	}
	for _, c := range []property{
		{"items", s.items}, {"other items", s.unevaluatedItems}, {"some item", s.contains},
		{"keys", s.keys}, {"other values", s.additional}, {"other values", s.unevaluated},
	} {
		if c.schema != nil && (c.schema.constrains() || c.schema.combines()) {
			parts = append(parts, c.key+" as "+phrase(c.schema, depth-1))
		}
	}
	for _, p := range s.patterns[:min(len(s.patterns), maxPhrases)] {
		parts = append(parts, "values under /"+p.pattern.String()+"/ as "+phrase(p.schema, depth-1))
	}
	return parts
}

func (u union) words(depth int) string {
	if u.keyword == "oneOf" {
		return "exactly one of " + numbered(phrases(u.branches, depth))
	}
	return "at least one of " + numbered(phrases(u.branches, depth))
}

// valuesInWords lists the first of some values, up to limit.
func valuesInWords(values []jsontree.Value, limit int) string {
	if len(values) == 1 {
		return values[0].String()
	}
	return "one of " + listOf(values, limit, jsontree.Value.String)
}

// listOf joins the first items with commas, and counts the rest.
func listOf[T any](items []T, limit int, show func(T) string) string {
	shown := make([]string, min(len(items), limit))
	for i := range shown {
		shown[i] = show(items[i])
	}
	if len(items) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(items)-limit)
	}
	return strings.Join(shown, ", ")
}

// joinWords returns "a, b or c".
func joinWords(words []string, conjunction string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " " + conjunction + " " + words[len(words)-1]
}

// numbered returns "(1) a; (2) b".
func numbered(items []string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = fmt.Sprintf("(%d) %s", i+1, item)
	}
	return strings.Join(parts, "; ")
}

// sentence takes words that start with a lower-case ASCII letter.
func sentence(words string) string { return strings.ToUpper(words[:1]) + words[1:] + "." }

func quote(name string) string { return "`" + clip(name, 100) + "`" }

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}
