package seal

import (
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// A leaf is a value that travels as it is: a scalar or, where the profile
// allows, free-form data.
type leaf struct {
	form    *form
	allowed valueSet // nil unless the form has an enum
}

func (l *leaf) schema(w *writer) draft {
	var d draft
	f := l.form
	if f.types != anyType {
		d.types = f.types
	}
	switch {
	case f.enum == nil:
	case !w.takesEnum(f.enum):
		w.report(inWords, f.at, "The profile cannot take this enum, so it is stated in the description.")
		d.say("Must be " + valuesInWords(f.enum, len(f.enum)) + ".")
	case len(f.enum) == 1 && w.keywords["const"]:
		d.keys.Add("const", f.enum[0])
	default:
		d.keys.Add("enum", jsontree.List(f.enum...))
	}
	if f.types == arrayType {
		d.keys.Add("items", w.finish(draft{})) // some clients refuse an array without
	}
	w.constrain(&d, f, true)
	return d
}

func (w *writer) takesEnum(values []jsontree.Value) bool {
	const longEnum, longEnumCharacters = 250, 15_000 // OpenAI's limit on one enum
	if len(values) > w.plan.enum || w.maxEnumValues > 0 && len(values) > longEnum && characters(values) > longEnumCharacters {
		return false
	}
	return !slices.ContainsFunc(values, func(v jsontree.Value) bool {
		return w.stringEnums && (v.Kind != jsontree.String || v.Text == "") || w.oneLineEnums && strings.Contains(v.Text, "\n")
	})
}

func (l *leaf) restore(w *walk, v jsontree.Value) jsontree.Value {
	if l.allowed != nil && !l.allowed.has(v) {
		w.notAmong(v, l.form.enum)
	}
	return v
}

func (l *leaf) encode(w *walk, v jsontree.Value) jsontree.Value { return l.restore(w, v) }

func (l *leaf) sent() typeSet { return l.form.types }

func (l *leaf) expected() string {
	if l.form.enum != nil {
		return valuesInWords(l.form.enum, maxListed)
	}
	return l.form.types.noun()
}

func (w *walk) notAmong(v jsontree.Value, values []jsontree.Value) {
	w.fault(v, wrongValue, func() string {
		var texts []string
		for _, allowed := range values {
			if allowed.Kind == jsontree.String && v.Kind == jsontree.String {
				texts = append(texts, allowed.Text)
			}
		}
		if meant, ok := suggest.Closest(v.Text, texts); ok {
			return "not an allowed value; did you mean " + jsontree.Str(meant).String() + "? Expected " + valuesInWords(values, maxListed)
		}
		return "expected " + valuesInWords(values, maxListed)
	})
}
