package seal

import (
	"iter"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A typeSet is a set of JSON Schema's types. "number" is the integers and the
// fractions together, so that sets intersect as their types do.
type typeSet uint8

const (
	stringType typeSet = 1 << iota
	integerType
	fractionType
	booleanType
	objectType
	arrayType
	nullType

	numberType    = integerType | fractionType
	containerType = objectType | arrayType
	anyType       = stringType | numberType | booleanType | containerType | nullType
)

var typeTable = []struct {
	types      typeSet
	name, noun string
}{
	{stringType, "string", "a string"},
	{numberType, "number", "a number"},
	{integerType, "integer", "an integer"},
	{booleanType, "boolean", "a boolean"},
	{objectType, "object", "an object"},
	{arrayType, "array", "an array"},
	{nullType, "null", "null"},
}

func typeOf(v jsontree.Value) typeSet {
	switch v.Kind {
	case jsontree.String:
		return stringType
	case jsontree.Number:
		if v.IsInteger() {
			return integerType
		}
		return fractionType
	case jsontree.Bool:
		return booleanType
	case jsontree.Object:
		return objectType
	case jsontree.Array:
		return arrayType
	default:
		return nullType
	}
}

func typeNamed(name string) typeSet {
	for _, row := range typeTable {
		if row.name == name {
			return row.types
		}
	}
	return 0
}

func (t typeSet) meets(other typeSet) bool { return t&other != 0 }

// each yields the types in t, with their rows in typeTable.
func (t typeSet) each() iter.Seq2[int, typeSet] {
	return func(yield func(int, typeSet) bool) {
		if t.meets(fractionType) {
			t |= numberType
		}
		for i, row := range typeTable {
			if t&row.types == row.types {
				t &^= row.types
				if !yield(i, row.types) {
					return
				}
			}
		}
	}
}

func (t typeSet) names() []string {
	var names []string
	for i := range t.each() {
		names = append(names, typeTable[i].name)
	}
	return names
}

// noun returns the set in words: "a string or null".
func (t typeSet) noun() string {
	if t == anyType {
		return "any value"
	}
	var nouns []string
	for i := range t.each() {
		nouns = append(nouns, typeTable[i].noun)
	}
	return joinWords(nouns, "or")
}
