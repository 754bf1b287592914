package budget

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

type object = map[string]any

type generator struct{ *rand.Rand }

func (g generator) oneOf(values ...any) any { return values[g.IntN(len(values))] }

func (g generator) key() string { return string(rune('a' + g.IntN(3))) }

func (g generator) value(depth int) any {
	switch n := g.IntN(6); {
	case depth == 0 || n == 0:
		return g.oneOf("x", "y", 1, nil)
	case n == 1:
		return []any{g.value(depth - 1)}
	}
	return object{g.key(): g.value(0), g.key(): g.value(depth - 1)}
}

func (g generator) schema(depth int) any {
	if depth == 0 {
		return g.oneOf(object{"const": "x"}, object{"enum": []any{"y", 1}}, object{"type": "object"}, object{"type": "string"}, true)
	}
	s, sub := object{}, func() any { return g.schema(depth - 1) }
	for range 3 {
		switch g.IntN(9) {
		case 0, 1:
			s["properties"] = object{g.key(): g.schema(0), g.key(): g.oneOf(sub(), object{"$ref": "#"})}
		case 2, 3, 4:
			s[g.oneOf("anyOf", "oneOf", "allOf").(string)] = []any{sub(), sub(), sub()}
		case 5:
			s["required"] = []any{g.key()}
		case 6:
			s[g.oneOf("not", "items", "unevaluatedProperties").(string)] = sub()
		case 7:
			s["type"] = g.oneOf("object", "array")
		case 8:
			s["$ref"] = "#/$defs/tagged"
		}
	}
	return s
}

func TestNarrowingChangesNoVerdict(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	verdicts := map[bool]int{}
	for range 200 {
		document := g.schema(3).(object)
		document["$schema"] = g.oneOf(jsonschema.Draft7.String(), jsonschema.Draft2020.String())
		document["$defs"] = object{"tagged": object{"properties": object{g.key(): g.schema(0)}}}
		work := &Work{Limit: math.MaxInt}
		compile := func() *jsonschema.Schema {
			compiler := work.Compiler()
			if err := compiler.AddResource("test:///", document); err != nil {
				t.Fatal(err)
			}
			return compiler.MustCompile("test:///")
		}
		plain, narrowed := compile(), compile()
		work.NarrowUnions(narrowed)
		for range 30 {
			v := g.value(3)
			want := plain.Validate(v) == nil
			verdicts[want]++
			if err := work.Validate(narrowed, v); (err == nil) != want {
				t.Fatalf("%v under %v: got %v, want valid to be %t", v, document, err, want)
			}
		}
	}
	if min(verdicts[true], verdicts[false]) < 600 {
		t.Errorf("the sample is one-sided: %v", verdicts)
	}
}
