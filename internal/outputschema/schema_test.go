package outputschema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/internal/budget"
)

func TestCheck(t *testing.T) {
	const tree = `{"$defs":{"n":{"anyOf":[{"properties":{"a":{"$ref":"#/$defs/n"}},"required":["x"]},{"properties":{"a":{"$ref":"#/$defs/n"}},"minProperties":9}]}},"$ref":"#/$defs/n"}`
	const filter = `{"oneOf":[{"properties":{"op":{"const":"and"},"of":{"items":{"$ref":"#"}}}},{"properties":{"op":{"const":"or"},"of":{"items":{"$ref":"#"}}}}]}`
	for _, tt := range [][3]string{
		{`{"properties":{"n":{"maximum":9007199254740992}}}`, `{"n":9007199254740992,"other":1}`, "<nil>"},
		{`{"properties":{"n":{"maximum":9007199254740992}}}`, `{"n":9007199254740993}`, `maximum at "/n"`},
		{`{"required":["a"],"properties":{"b/c":{"items":{"type":"string"}}}}`, `{"b/c":["secret",1]}`, `required at "", type at "/b~1c/1"`},
		{`{"$schema":"http://json-schema.org/draft-07/schema#","format":"email"}`, `"only advice"`, "<nil>"},
		{`{"pattern":"^(?!a)"}`, `"a"`, `pattern at ""`},
		{`{"pattern":"^\\s$"}`, `"\u00a0"`, "<nil>"}, // white space to JavaScript, though not to Go
		{`{"oneOf":[{"type":"string"},{"type":"null"}]}`, `1`, `oneOf at ""`},
		{`{"maximum":1}`, `1e9999999`, ErrUnchecked.Error()},
		{tree, strings.Repeat(`{"a":`, 60) + `{}` + strings.Repeat(`}`, 60), `anyOf at ""`},
		{tree, strings.Repeat(`{"x":1,"a":`, 60) + `{}` + strings.Repeat(`}`, 60), ErrUnchecked.Error()},
		{filter, strings.Repeat(`{"op":"or","of":[`, 40) + `{"op":"or"}` + strings.Repeat(`]}`, 40), "<nil>"},
		{filter, strings.Repeat(`{"op":"or","of":[`, 40) + `{"op":"xor"}` + strings.Repeat(`]}`, 40), `oneOf at ""`},
	} {
		schema, err := Compile([]byte(tt[0]))
		if err != nil {
			t.Fatalf("%s: %v", tt[0], err)
		}
		if got := fmt.Sprint(schema.Check([]byte(tt[1]), strings.Clone)); got != tt[2] {
			t.Errorf("%s under %s: got %s, want %s", tt[1], tt[0], got, tt[2])
		}
	}
}

func TestSchemasThatClientsCannotCompile(t *testing.T) {
	for _, schema := range []string{
		`{"$ref":"#/$defs/gone"}`, `{"$ref":"other.json"}`, `{"type":"int"}`, `{"required":true}`, `{"pattern":"(?P<n>a)"}`, `{"a":1,"a":2}`,
	} {
		if _, err := Compile([]byte(schema)); err == nil {
			t.Errorf("compiled %s", schema)
		}
	}
}

func TestAPanicIsAnInternalError(t *testing.T) {
	s, err := Compile([]byte(`{"type":"object"}`))
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Check([]byte(`1`), func(string) string { panic("a bug") }); !budget.IsInternal(err) {
		t.Errorf("got %#v", err)
	}
}
