package seal

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Where null means absent, a source's "pass null to clear" would have a model
// send a call that succeeds and clears nothing. So one of the two gives way.

const (
	clearingVerb = `(?:clear|remov|unset|reset|unassign|delet|eras|revert|detach|unlink|disabl)`
	// nullClause is "null to clear it", "null removes it" or "to remove it, pass null".
	nullClause = `(?i)(?:[^.;,()\n]*\bnull\b[^.;,()\n]{0,40}\b` + clearingVerb + `(?:e|s|es)?\b` +
		`|[^.;,()\n]*\b` + clearingVerb + `(?:e|ed)?\b[^.;()\n]{0,60}\b(?:pass|set|send|use|give|provid|specify|with)[^.;,()\n]{0,24}\bnull\b)[^.;,()\n]*`
)

var (
	nullWord     = regexp.MustCompile("(?i)[`'\"]?\\bnull\\b[`'\"]?")
	clearsByNull = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(nullClause) })
	// clearingClause is the same, with the punctuation that goes when it does.
	clearingClause = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\s*\(` + nullClause + `\)|[,;]` + nullClause + `|` + nullClause + `[.;,]?`)
	})
)

func saysNullClears(text string) bool { return mentionsNull(text) && clearsByNull().MatchString(text) }

func mentionsNull(text string) bool { return strings.Contains(strings.ToLower(text), "null") }

// nullClears reports whether a description gives null a meaning that leaving the field out may not have.
func (s *shape) nullClears() bool {
	notes := s.notes
	for _, b := range s.branches {
		notes = append(slices.Clip(notes), b.notes...)
	}
	return slices.ContainsFunc(notes, func(note fact) bool { return note.name == "description" && saysNullClears(note.value.Text) })
}

// explainNull makes the description of a field that has no box agree with null meaning absent.
func (f *field) explainNull(w *writer, d *draft) {
	if !slices.ContainsFunc(d.source, mentionsNull) {
		return
	}
	types := sourceTypes(f.value)
	var reword func(text string) string
	switch {
	case !slices.ContainsFunc(d.source, saysNullClears):
	case types.meets(nullType) && !f.value.nullable: // It is JSON text, which can spell null.
		reword = func(text string) string {
			return clearsByNull().ReplaceAllStringFunc(text, func(clause string) string { return nullWord.ReplaceAllString(clause, `the text "null"`) })
		}
	case f.defaultsToNull:
		return // The server puts null in place of what is left out, so the description holds.
	case !types.meets(objectType): // An object's description may speak of the keys inside it.
		reword = func(text string) string { return strings.TrimSpace(clearingClause().ReplaceAllString(text, "")) }
	}
	if reword != nil {
		w.report(nullReworded, f.at, "The description says that null clears %q. Here null leaves it out, so those words are changed.", f.name)
		d.source = slices.Clone(d.source)
		for i, text := range d.source {
			d.source[i] = reword(text)
		}
	}
	d.say("Here, null leaves the field out.")
}
