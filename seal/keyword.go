package seal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A fact is a keyword that holds no subschema, with its value: a constraint
// such as "maximum: 5", or a note such as a description.
type fact struct {
	name  string
	value jsontree.Value
	at    string // its pointer in the source
}

// A keyword says how a fact is read and, where a profile lacks it, how it is put in words.
type keyword struct {
	on      typeSet // the values that it constrains; none, for a note
	takes   operand
	tighter int    // +1 if the larger of two bounds is the tighter, -1 if the smaller is
	words   string // empty if it tells a model nothing
}

// An operand is the kind of value that a keyword takes.
type operand string

const (
	aNumber   operand = "a number"
	aPositive operand = "a number above zero"
	aCount    operand = "a whole number, zero or more"
	aString   operand = "a string"
	aFlag     operand = "true or false"
	aList     operand = "an array"
	anything  operand = "any value"
)

// extension stands for every keyword that starts with "x-".
const extension = "x-*"

var keywords = map[string]keyword{
	"minimum":          {numberType, aNumber, +1, "at least %s"},
	"maximum":          {numberType, aNumber, -1, "at most %s"},
	"exclusiveMinimum": {numberType, aNumber, +1, "more than %s"},
	"exclusiveMaximum": {numberType, aNumber, -1, "less than %s"},
	"multipleOf":       {numberType, aPositive, 0, "a multiple of %s"},
	"minLength":        {stringType, aCount, +1, "at least %s characters"},
	"maxLength":        {stringType, aCount, -1, "at most %s characters"},
	"pattern":          {stringType, aString, 0, "text that matches /%s/"},
	"format":           {stringType | numberType, aString, 0, "format %s"},
	"minItems":         {arrayType, aCount, +1, "at least %s items"},
	"maxItems":         {arrayType, aCount, -1, "at most %s items"},
	"uniqueItems":      {arrayType, aFlag, 0, "no item twice"},
	"minContains":      {arrayType, aCount, +1, "at least %s such items"},
	"maxContains":      {arrayType, aCount, -1, "at most %s such items"},
	"minProperties":    {objectType, aCount, +1, "at least %s keys"},
	"maxProperties":    {objectType, aCount, -1, "at most %s keys"},

	"title":            {takes: aString},
	"description":      {takes: aString},
	"default":          {takes: anything, words: "default: %s"},
	"examples":         {takes: aList, words: "examples: %s"},
	"example":          {takes: anything, words: "example: %s"},
	"deprecated":       {takes: aFlag, words: "deprecated"},
	"readOnly":         {takes: aFlag, words: "read-only"},
	"writeOnly":        {takes: aFlag},
	"contentEncoding":  {takes: aString, words: "encoded as %s"},
	"contentMediaType": {takes: aString, words: "media type %s"},
	"$comment":         {takes: aString},
	extension:          {takes: anything},
}

// row returns the name under which a keyword stands in the tables.
func row(name string) string {
	if strings.HasPrefix(name, "x-") {
		return extension
	}
	return name
}

func (o operand) fits(v jsontree.Value) bool {
	switch o {
	case aNumber:
		return v.Kind == jsontree.Number
	case aPositive:
		return v.Kind == jsontree.Number && v.Rat().Sign() > 0
	case aCount:
		return v.IsInteger() && v.Rat().Sign() >= 0
	case aString:
		return v.Kind == jsontree.String
	case aFlag:
		return v.Kind == jsontree.Bool
	case aList:
		return v.Kind == jsontree.Array
	default:
		return true
	}
}

func (f fact) keyword() keyword { return keywords[row(f.name)] }

func (f fact) same(other fact) bool { return f.name == other.name && f.value.Equal(other.value) }

// words returns the fact as part of a sentence.
func (f fact) words() string {
	k := f.keyword()
	if !strings.Contains(k.words, "%s") {
		return k.words
	}
	if k.takes == aString {
		return fmt.Sprintf(k.words, f.value.Text)
	}
	if k.takes == aCount && f.value.Text == "1" {
		return fmt.Sprintf(strings.TrimSuffix(k.words, "s"), "1")
	}
	return fmt.Sprintf(k.words, f.value)
}

// idle reports whether saying the fact would tell a model nothing.
func (f fact) idle() bool {
	const safeInteger = 1<<53 - 1
	switch k := f.keyword(); {
	case k.words == "" || f.value.Kind == jsontree.Null:
		return true
	case k.takes == aFlag:
		return !f.value.IsTrue()
	case k.takes == aCount && k.tighter > 0 && f.name != "minContains":
		return f.value.Rat().Sign() == 0
	case k.tighter != 0: // generators restate the range of a machine integer
		bound, _ := f.value.Rat().Float64()
		return -bound*float64(k.tighter) >= safeInteger
	default:
		return false
	}
}

// addFact adds f to facts, keeping only the tighter of two bounds.
func addFact(facts []fact, f fact) []fact {
	if slices.ContainsFunc(facts, f.same) {
		return facts
	}
	tighter := f.keyword().tighter
	i := slices.IndexFunc(facts, func(other fact) bool { return other.name == f.name })
	if i < 0 || tighter == 0 {
		return append(facts, f)
	}
	if f.value.Rat().Cmp(facts[i].value.Rat()) == tighter {
		facts[i] = f
	}
	return facts
}
