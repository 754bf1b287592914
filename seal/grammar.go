package seal

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// This file says which keywords llama.cpp, xgrammar and llguidance all compile
// to a grammar. interop/decoders/edges.json has a case for each rule.

// longestRepeat keeps under llama.cpp's limit of 2,000 rules for one repetition,
// which also counts a few rules around it. Past that it drops the whole grammar.
const longestRepeat = 1990

// fitsGrammar refuses a name that needs an escape in JSON, which xgrammar gets
// wrong, and "$ref", which llama.cpp follows wherever it stands.
func fitsGrammar(name string) bool {
	return name != "$ref" && !strings.ContainsFunc(name, func(c rune) bool { return c < ' ' || c == '"' || c == '\\' })
}

// mentionsRef reports whether a note holds what llama.cpp would take for a reference.
func mentionsRef(note fact) bool { return strings.Contains(note.value.String(), `"$ref":`) }

// keywordValue returns the value under which one of a form's facts is advertised
// as a keyword, if it can be.
func (w *writer) keywordValue(f fact, of *form) (jsontree.Value, bool) {
	switch k := f.keyword(); {
	case !w.grammar:
		return f.value, w.takes(f, of.types)
	case f.name == "pattern":
		p, ok := grammarPatternOf(f.value.Text)
		if !ok {
			return f.value, false
		}
		if expr := p.within(of.count("minLength", 0), of.count("maxLength", endless)); expr != f.value.Text {
			w.report(respelled, f.at, "This pattern is written as /%s/, which takes the same values here.", expr)
			return jsontree.Str(expr), true
		}
	case !w.takes(f, of.types):
		return f.value, false
	case f.name == "format":
		// xgrammar follows a format instead of the pattern beside it, and only the pattern is binding.
		_, hasPattern := of.grammarPattern()
		return f.value, !hasPattern
	case k.tighter != 0 && of.contradicts(f):
		return f.value, false // llama.cpp would allocate until it is killed.
	case k.takes == aCount:
		// llguidance gives up on the intersection of a length and nested repetitions.
		p, _ := of.grammarPattern()
		n, err := strconv.Atoi(f.value.Text)
		return f.value, err == nil && n <= longestRepeat && (k.on != stringType || !p.nested)
	case k.takes == aNumber:
		bound, _ := f.value.Rat().Float64()
		return f.value, max(bound, -bound) <= 1<<53 && (f.value.IsInteger() || of.types&numberType == numberType)
	}
	return f.value, true
}

// contradicts reports whether a bound from the other side leaves no value between itself and bound.
func (f *form) contradicts(bound fact) bool {
	k := bound.keyword()
	return slices.ContainsFunc(f.facts, func(other fact) bool {
		if other.keyword().on != k.on || other.keyword().tighter != -k.tighter {
			return false
		}
		order := bound.value.Rat().Cmp(other.value.Rat())
		return order == k.tighter || order == 0 && strings.Contains(bound.name+other.name, "exclusive")
	})
}

// count returns the value of a keyword that counts, or else the fallback.
func (f *form) count(name string, fallback int) int {
	for _, fact := range f.facts {
		if n, err := strconv.Atoi(fact.value.Text); fact.name == name && err == nil {
			return n
		}
	}
	return fallback
}

// grammarPattern returns the pattern that is advertised for a form, if any is.
func (f *form) grammarPattern() (grammarPattern, bool) {
	for _, fact := range f.facts {
		if fact.name != "pattern" {
			continue
		}
		if p, ok := grammarPatternOf(fact.value.Text); ok {
			return p, true
		}
	}
	return grammarPattern{}, false
}
