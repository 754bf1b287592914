package seal_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/seal"
)

const query = `{"type":"object","required":["db"],"additionalProperties":true,"properties":{
	"db":{"type":"string","minLength":2}, "filter":{"type":"object"}, "limit":{"type":["integer","null"],"default":null}}}`

type fixes = map[string]json.RawMessage

func sealWith(t *testing.T, schema string, opts seal.Options) *seal.Contract {
	t.Helper()
	contract, err := seal.Seal([]byte(schema), opts)
	if err != nil {
		t.Fatal(err)
	}
	return contract
}

func TestOverrides(t *testing.T) {
	const union = `{"oneOf":[{"properties":{"op":{"const":"list"}},"required":["op"],"additionalProperties":false},
		{"properties":{"op":{"const":"drop"},"safe":{"type":"boolean"}},"required":["op","safe"]}]}`
	safe := seal.Overrides{Fix: fixes{"safe": []byte(`true`)}}
	for _, c := range []struct {
		schema    string
		overrides seal.Overrides
		sent      string
		want      string // empty if it is rejected
	}{
		{query, seal.Overrides{Patch: []byte(`{"properties":{"filter":{"properties":{"id":{"type":"integer"}}}}}`)}, `{"db":"aa","filter":{"id":1}}`, `{"db":"aa","filter":{"id":1}}`},
		{query, seal.Overrides{Patch: []byte(`{"properties":{"db":{"minLength":null}}}`)}, `{"db":""}`, `{"db":""}`},
		{query, seal.Overrides{Close: []string{""}}, `{"db":"aa","extra_fields":"{}"}`, ""},
		{query, seal.Overrides{KeepNull: true}, `{"db":"aa","limit":{"value":null}}`, `{"db":"aa","limit":null}`},
		{query, seal.Overrides{Fix: fixes{"db": []byte(`"main"`)}}, `{}`, `{"db":"main"}`},
		{query, seal.Overrides{Fix: fixes{"db": []byte(`"main"`)}}, `{"db":"other"}`, ""},
		{query, seal.Overrides{Fix: fixes{"db": []byte(`"main"`)}}, `{"extra_fields":"{\"DB\":\"other\"}"}`, ""},
		{query, safe, `{"db":"aa"}`, `{"db":"aa","safe":true}`},
		{query, safe, `{"db":"aa","extra_fields":"{\"safe\":false}"}`, ""},
		{union, safe, `{"op":"drop"}`, `{"op":"drop","safe":true}`},
		{union, safe, `{"op":"list"}`, `{"op":"list"}`},
	} {
		contract := sealWith(t, c.schema, seal.Options{Overrides: &c.overrides})
		got, _, err := contract.Repair([]byte(c.sent), seal.Tolerance{OnMismatch: seal.MismatchRepair})
		if string(got) != c.want || !hasChange(contract, "override") || hasChange(contract, "override-unmatched") {
			t.Errorf("%+v: %s gave %s, %v, with %+v", c.overrides, c.sent, got, err, contract.Changes())
		}
		if _, err := contract.Encode(got); c.want != "" && err != nil {
			t.Errorf("%s has no encoding: %v", got, err)
		}
		for name := range c.overrides.Fix {
			if strings.Contains(string(contract.Schema()), name) {
				t.Errorf("%s shows the fixed argument %s", contract.Schema(), name)
			}
		}
	}
}

func TestOverridesThatMatchNothingAreReported(t *testing.T) {
	for _, overrides := range []seal.Overrides{
		{Patch: []byte(`{"properties":{"gone":{"maxLength":1}}}`)},
		{Patch: []byte(`{"title":null}`)},
		{Patch: []byte(`{"type":"object"}`)},
		{Close: []string{"/properties/v"}},
		{Fix: fixes{"w": []byte(`1`)}},
		{KeepNull: true},
	} {
		if contract := sealWith(t, tool(`{"type":"string"}`), seal.Options{Overrides: &overrides}); !hasChange(contract, "override-unmatched") {
			t.Errorf("%+v gave %+v", overrides, contract.Changes())
		}
	}
}

func TestFixedValueMustFit(t *testing.T) {
	_, err := seal.Seal([]byte(query), seal.Options{Overrides: &seal.Overrides{Fix: fixes{"db": []byte(`7`)}}})
	if err == nil || !strings.Contains(err.Error(), `fixes "db" to a value that the server refuses: expected a string`) {
		t.Errorf("got %v", err)
	}
}

func TestBadDefault(t *testing.T) {
	for schema, want := range map[string]bool{
		`{"type":"integer","minimum":1,"default":0}`: true,
		`{"type":"boolean","default":"false"}`:       true,
		`{"type":"integer","minimum":1,"default":1}`: false,
		`{"type":"string","default":null}`:           false,
	} {
		if hasChange(mustSeal(t, tool(schema), seal.Strict), "bad-default") != want {
			t.Errorf("%s: want %v", schema, want)
		}
	}
}

func TestClientHabitsChangeOnlyWhatIsAdvertised(t *testing.T) {
	schema := tool(`{"type":"string","format":"date","maxLength":10,"default":"2030-01-02"}`)
	for want, opts := range map[string]seal.Options{
		`{"v":{"type":"string","description":"Format date.","default":"2030-01-02","maxLength":10}}}`:                  {HideClosedness: true, HideFormats: true},
		`"description":"Format date, at most 10 characters. Default: \"2030-01-02\".","default":"2030-01-02","format"`: {RestateBounds: true},
	} {
		opts.Profile = seal.Exact
		contract := sealWith(t, schema, opts)
		if !strings.Contains(string(contract.Schema()), want) {
			t.Errorf("%+v gave %s", opts, contract.Schema())
		}
		wantRule(t, contract, `{"v":"","w":1}`, "unknown-key")
	}
}

func TestOriginOfAViolation(t *testing.T) {
	contract := mustSeal(t, `{"properties":{"a":{"type":"integer","minimum":1},"b":{"type":"object"},"c":{"properties":{"x":{}},"additionalProperties":false}}}`, seal.Strict)
	_, err := contract.Check([]byte(`{"a":0,"b":{},"c":{"y":1},"d":1}`))
	var origins []string
	for _, v := range violations(t, err) {
		origins = append(origins, v.Origin)
	}
	if !slices.Equal(origins, []string{"upstream", "sealing", "upstream", "sealing"}) {
		t.Errorf("got %q for %v", origins, err)
	}
}
