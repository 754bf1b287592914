package seal_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/mcpgate/mcpgate/seal"
)

func mustSeal(t testing.TB, schema string, profile seal.Profile) *seal.Contract {
	t.Helper()
	contract, err := seal.Seal([]byte(schema), seal.Options{Profile: profile})
	if err != nil {
		t.Fatalf("Seal(%.2000s) under %s: %v", schema, profile, err)
	}
	return contract
}

// tool wraps a schema as the required property v.
func tool(schema string) string {
	return `{"type":"object","properties":{"v":` + schema + `},"required":["v"]}`
}

func marshal(t testing.TB, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// decode keeps the digits of numbers.
func decode(t testing.TB, data []byte) any {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return value
}

func violations(t testing.TB, err error) []seal.Violation {
	t.Helper()
	rejection, ok := errors.AsType[*seal.Rejection](err)
	if !ok || len(rejection.Violations) == 0 {
		t.Fatalf("want a rejection, got %v", err)
	}
	return rejection.Violations
}

func hasChange(contract *seal.Contract, rule string) bool {
	return slices.ContainsFunc(contract.Changes(), func(c seal.Change) bool { return c.Rule == rule })
}

type ecmaPattern struct{ *regexp2.Regexp }

func (p ecmaPattern) MatchString(text string) bool {
	ok, _ := p.Regexp.MatchString(text)
	return ok
}

// oracle compiles a 2020-12 schema as it stands, with none of this package's reading.
func oracle(t testing.TB, schema any) func(data []byte) bool {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.UseRegexpEngine(func(expr string) (jsonschema.Regexp, error) {
		re, err := regexp2.Compile(expr, regexp2.ECMAScript)
		return ecmaPattern{re}, err
	})
	if err := compiler.AddResource("test:///", schema); err != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile("test:///")
	if err != nil {
		t.Fatalf("%s: %v", marshal(t, schema), err)
	}
	return func(data []byte) bool { return compiled.Validate(decode(t, data)) == nil }
}

// advertised returns a contract's schema in standard terms, without Gemini's nullable.
func advertised(t testing.TB, contract *seal.Contract) any {
	t.Helper()
	var standard func(value any) any
	standard = func(value any) any {
		switch value := value.(type) {
		case []any:
			for i := range value {
				value[i] = standard(value[i])
			}
		case object:
			for key := range value {
				value[key] = standard(value[key])
			}
			if value["nullable"] == true {
				return object{"anyOf": []any{value, object{"type": "null"}}}
			}
		}
		return value
	}
	return standard(decode(t, contract.Schema()))
}
