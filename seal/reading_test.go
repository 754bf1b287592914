package seal_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/seal"
)

// A reading is a source, the change that it must report under the strict
// profile, and calls in the source's shape that must and must not get through.
type reading struct {
	rule, schema string
	meant, wrong []string
}

func calls(lines ...string) []string { return lines }

var readings = []reading{
	{"closed", `{"type":"object","properties":{"a":{"type":"string"}}}`, calls(`{}`, `{"a":""}`), calls(`{"b":1}`)},
	{"closed", `{"type":"object"}`, calls(`{}`), calls(`{"a":1}`)},
	{"null-schema", `null`, calls(`{}`), calls(`{"a":1}`)},
	{"null-schema", tool(`null`), calls(`{"v":[1]}`, `{"v":null}`), calls(`{}`)},
	{"arguments-unknown", `{}`, calls(`{}`, `{"a":[1],"extra_fields":2}`), nil},
	{"extra-fields", `{"properties":{"dryRun":{"type":"boolean"},"old":false,"extra_fields":{}},"additionalProperties":{"type":"integer"}}`,
		calls(`{"dryRun":true,"n":1,"extra_fields":"x"}`), calls(`{"n":"1"}`, `{"DRY_RUN":1}`, `{"Old":1}`)},
	{"extra-fields", `{"type":"object","patternProperties":{"^x-":{"type":"string"}}}`, calls(`{"x-a":"b"}`), calls(`{"y":"b"}`, `{"x-a":1}`)},
	{"extra-fields", `{"allOf":[{"properties":{"a":{}}}],"unevaluatedProperties":{"type":"integer"}}`, calls(`{"a":"s","b":1}`), calls(`{"b":"s"}`)},
	{"json-text", tool(`{"type":"object"}`), calls(`{"v":{}}`, `{"v":{"a":{"b":null}}}`), calls(`{"v":[]}`)},
	{"json-text", `{"properties":{"next":{"$ref":"#"}}}`, calls(`{"next":{"next":{"next":{}}}}`), calls(`{"next":{"next":{"next":{"x":1}}}}`)},
	{"key-value-list", tool(`{"type":"object","propertyNames":{"maxLength":1},"additionalProperties":{"type":"integer"}}`),
		calls(`{"v":{}}`, `{"v":{"a":1,"":2}}`), calls(`{"v":{"ab":1}}`, `{"v":{"a":"1"}}`)},
	{"only-empty-object", tool(`{"type":"object","additionalProperties":false}`), calls(`{"v":{}}`), calls(`{"v":{"a":1}}`)},
	{"undeclared-required", `{"type":"object","required":["a"]}`, calls(`{"a":null}`, `{"a":[1]}`), calls(`{}`)},
	{"conditional-key", `{"properties":{"a":{"type":"integer"}},"if":{"required":["a"]},"then":{"properties":{"b":{"type":"string"}},"required":["b"]}}`,
		calls(`{}`, `{"b":""}`, `{"a":1,"b":""}`), calls(`{"a":1}`, `{"a":1,"b":1}`)},
	{"conditional-key", `{"properties":{"a":{}},"dependencies":{"a":["b"]}}`, calls(`{"a":1,"b":2}`), calls(`{"a":1}`)},
	{"conditional-key", `{"properties":{"o":{"properties":{"a":{}}}},"dependentSchemas":{"o":{"properties":{"o":{"properties":{"b":{"type":"integer"}}}}}}}`,
		calls(`{"o":{"a":1,"b":2}}`), calls(`{"o":{"b":"2"}}`, `{"o":{"c":2}}`)},
	{"type-inferred", tool(`{"items":{"properties":{"a":{}}}}`), calls(`{"v":[{"a":1}]}`), calls(`{"v":1}`, `{"v":[1]}`)},
	{"merged", tool(`{"allOf":[{"properties":{"a":{"minimum":1}}},{"properties":{"a":{"type":"integer","minimum":2},"b":{}}}]}`),
		calls(`{"v":{"a":2,"b":1}}`), calls(`{"v":{"a":1}}`, `{"v":{"c":1}}`)},
	{"union-rewritten", tool(`{"oneOf":[{"type":"integer"},{"type":"number","minimum":2}]}`), calls(`{"v":1}`, `{"v":2.5}`), calls(`{"v":2}`)},
	{"root-union", `{"anyOf":[{"properties":{"op":{"const":"add"},"text":{"type":"string"}},"required":["op","text"]},
		{"properties":{"op":{"const":"drop"},"id":{"type":"integer"}},"required":["op"]}]}`,
		calls(`{"op":"add","text":""}`, `{"op":"drop"}`), calls(`{"op":"add"}`, `{"op":"add","text":"","id":1}`)},
	{"three-state", `{"properties":{"a":{"type":["string","null"]}}}`, calls(`{}`, `{"a":null}`, `{"a":"x"}`), calls(`{"a":1}`)},
	{"null-default", `{"properties":{"a":{"type":["string","null"],"default":null}}}`, calls(`{}`, `{"a":"x"}`), nil},
	{"null-means-absent", `{"properties":{"a":{"type":"integer","default":5}}}`, calls(`{}`, `{"a":0}`), calls(`{"a":null}`)},
	{"branch-wrapped", tool(`{"type":["string","object"]}`), calls(`{"v":"{}"}`, `{"v":{}}`), calls(`{"v":1}`)},
	{"branch-wrapped", tool(`{"type":["array","object"],"items":{"type":"integer"},"additionalProperties":{"type":"integer"}}`), calls(`{"v":[]}`, `{"v":{}}`), nil},
	{"renamed", `{"properties":{"$top":{"type":"integer"},"top":{"type":"string"},"__proto__":{"type":"boolean"}}}`, calls(`{"$top":1,"top":"a","__proto__":true}`), nil},
	{"tuple-as-list", tool(`{"type":"array","items":[{"type":"integer"},{"type":"string"}],"additionalItems":false}`),
		calls(`{"v":[1,"a"]}`, `{"v":[]}`), calls(`{"v":["a",1]}`, `{"v":[1,"a",1]}`)},
	{"in-words", tool(`{"type":"string","pattern":"^(?!-)\\S+$","format":"uri"}`), calls(`{"v":"no-uri"}`), calls(`{"v":"-a"}`)},
	{"in-words", tool(`{"type":"string","pattern":"^\\S.$","minLength":1}`), calls(`{"v":"ab"}`), calls(`{"v":"\u00a0b"}`, `{"v":"a\r"}`)},
	{"keyword-dropped", tool(`{"type":"integer","maxLength":1}`), calls(`{"v":100}`), nil},
	{"field-removed", `{"properties":{"a":{"enum":[]},"b":{"not":{}}}}`, calls(`{}`), calls(`{"a":1}`, `{"b":1}`)},
	{"no-value-fits", tool(`{"type":"string","enum":[1]}`), nil, calls(`{}`, `{"v":1}`)},
	{"no-value-fits", tool(`{"type":"number","minimum":1,"exclusiveMaximum":1}`), nil, calls(`{"v":1}`)},
	{"definition", `{"properties":{"a":{"$ref":"#/definitions/a%20b"}},"definitions":{"a b":{"type":"integer"},"unused":{"type":7}}}`, calls(`{"a":1}`), calls(`{"a":""}`)},
	{"dialect", `{"$id":"https://a.example/root","properties":{"a":{"$ref":"n"},"b":{"$ref":"#s"}},
		"$defs":{"n":{"$id":"n","$ref":"#/$defs/i","$defs":{"i":{"type":"integer"}}},"s":{"$anchor":"s","type":"string"}}}`,
		calls(`{"a":1,"b":""}`), calls(`{"a":""}`, `{"b":1}`)},
	{"dialect", `{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"a":{"$ref":"#n"}},"definitions":{"n":{"id":"#n","type":"integer"}}}`, calls(`{"a":1}`), calls(`{"a":""}`)},
	{"dialect", `{"$dynamicAnchor":"n","properties":{"a":{"$dynamicRef":"#n"}}}`, calls(`{"a":{"a":{}}}`), calls(`{"a":{"a":1}}`)},
	{"dangling-ref", tool(`{"$ref":"file:///etc/hostname"}`), calls(`{"v":[1]}`), calls(`{}`)},
	{"misplaced-ref", tool(`{"$ref":"#/$defs/n","$defs":{"n":{"type":"integer"}}}`), calls(`{"v":1}`), calls(`{"v":""}`)},
	{"ref-siblings", `{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"a":{"$ref":"#/definitions/n","maximum":1}},"definitions":{"n":{"type":"integer"}}}`,
		calls(`{"a":1}`), calls(`{"a":2}`)},
	{"boolean-bound", tool(`{"type":"number","minimum":0,"exclusiveMinimum":true,"maximum":1,"exclusiveMaximum":false}`), calls(`{"v":1}`), calls(`{"v":0}`, `{"v":2}`)},
	{"required-moved", `{"properties":{"a":{"required":true},"b":{},"required":["b"]}}`, calls(`{"a":1,"b":1}`), calls(`{"a":1}`, `{"b":1}`)},
	{"nullable", tool(`{"type":"string","enum":["a"],"nullable":true}`), calls(`{"v":null}`, `{"v":"a"}`), calls(`{"v":"b"}`)},
	{"nullable", tool(`{"allOf":[{"type":"integer"}],"nullable":true}`), calls(`{"v":null}`, `{"v":1}`), calls(`{"v":""}`)},
	{"type-name", `{"properties":{"a":{"type":"Int"},"b":"string"}}`, calls(`{"a":1,"b":""}`), calls(`{"a":1.5}`, `{"b":1}`)},
	{"malformed-keyword", tool(`{"type":"integer","enum":null,"anyOf":[],"maximum":"5","description":7}`), calls(`{"v":5}`), calls(`{"v":6}`)},
	{"type-name", `{"properties":{"a":{"type":"Optional[uuid]"},"b":{"type":"List[int]"},"c":{"type":"uint8|bool"}}}`,
		calls(`{"a":null,"b":[1],"c":true}`), calls(`{"a":1}`, `{"b":1}`, `{"c":""}`)},
	{"malformed-keyword", `{"properties":{"a":{"type":"string","maxLength":-1,"minimum":"2020-01-01"},"b":"What b is for"}}`, calls(`{"a":"x","b":1}`), calls(`{"a":1}`)},
	{"closed", tool(`{"type":["string","number","boolean","object","array","null"],"properties":{"a":{}}}`),
		calls(`{"v":"s"}`, `{"v":null}`, `{"v":{"a":1}}`), calls(`{"v":{"b":1}}`)},
	{"format-decides", tool(`{"oneOf":[{"type":"string","format":"ipv4"},{"type":"string","format":"ipv6"}]}`), calls(`{"v":"192.0.2.1"}`), calls(`{"v":"x"}`)},
	{"format-decides", tool(`{"type":"string","not":{"format":"email"}}`), calls(`{"v":"x"}`), calls(`{"v":"a@b.example"}`)},
	{"dangling-ref", tool(`{"oneOf":[{"$ref":"#/a"},{"$ref":"#/b"}]}`), calls(`{"v":1}`), nil},
	{"dangling-ref", `{"type":"object","allOf":[{"$ref":"#/base"},{"properties":{"a":{"type":"string"}}}]}`, calls(`{"a":"","b":1}`), calls(`{"a":1}`)},
	{"branches-overlap", tool(`{"oneOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`), nil, calls(`{"v":{"a":1}}`)},
	{"root-union", `{"oneOf":[{"properties":{"op":{"const":"list"},"o":{"properties":{"limit":{"type":"integer"}}}}},
		{"properties":{"op":{"const":"drop"},"o":{"properties":{"dryRun":{"type":"boolean"}}}}}]}`,
		calls(`{"op":"drop","o":{"dryRun":true}}`), calls(`{"op":"list","o":{"dryRun":true}}`)},
	{"in-words", tool(`{"type":"string","pattern":"^[\\p{Alnum}_]+\\p{Punct}$"}`), calls(`{"v":"a_1!"}`), calls(`{"v":"é!"}`)},
	{"misspelt-keyword", tool(`{"type":"string","maxlength":1}`), calls(`{"v":"long"}`), nil},
	{"unknown-keyword", tool(`{"type":"string","widget":"area"}`), calls(`{"v":""}`), nil},
}

func TestReading(t *testing.T) {
	t.Parallel()
	for _, r := range readings {
		t.Run(r.rule, func(t *testing.T) {
			if contract := mustSeal(t, r.schema, seal.Strict); !hasChange(contract, r.rule) {
				t.Errorf("%s reports only %+v", r.schema, contract.Changes())
			}
			for _, profile := range seal.Profiles() {
				r.check(t, profile)
			}
		})
	}
}

func (r reading) check(t *testing.T, profile seal.Profile) {
	contract := mustSeal(t, r.schema, profile)
	fits := oracle(t, advertised(t, contract))
	for _, why := range refusals(decode(t, contract.Schema()).(object), profile) {
		t.Errorf("%s: %s is not accepted: %s", profile, contract.Schema(), why)
	}
	for _, meant := range r.meant {
		sent, err := contract.Encode([]byte(meant))
		if err != nil || !fits(sent) {
			t.Errorf("%s: %s encodes to %s, %v; the contract is %s", profile, meant, sent, err, contract.Schema())
			continue
		}
		if got, err := contract.Check(sent); err != nil || !reflect.DeepEqual(decode(t, got), decode(t, []byte(meant))) {
			t.Errorf("%s: %s came back as %s, %v", profile, meant, got, err)
		}
	}
	for _, wrong := range r.wrong {
		if sent, err := contract.Encode([]byte(wrong)); err == nil {
			t.Errorf("%s: %s was encoded as %s", profile, wrong, sent)
		}
		if got, err := contract.Check([]byte(wrong)); err == nil && reflect.DeepEqual(decode(t, got), decode(t, []byte(wrong))) {
			t.Errorf("%s: %s got through", profile, wrong)
		}
	}
}

func TestFormatIsAdviceUnlessAsserted(t *testing.T) {
	schema := []byte(`{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"at":{"type":"string","format":"date-time"}}}`)
	for _, assert := range []bool{false, true} {
		contract, err := seal.Seal(schema, seal.Options{AssertFormats: assert})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := contract.Check([]byte(`{"at":"2030-01-02T03:04:05Z"}`)); err != nil {
			t.Error(err)
		}
		if _, err := contract.Check([]byte(`{"at":"tomorrow"}`)); (err != nil) != assert || assert && violations(t, err)[0].Rule != "wrong-format" {
			t.Errorf("AssertFormats %v: %v", assert, err)
		}
	}
}

func TestSetAside(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"object",`:                 "not usable JSON",
		`{"type":"object","type":"string"}`: "/type: this key is given twice",
		`{"type":"array"}`:                  "no object fits",
		`{"$ref":"#"}`:                      "no object fits",
		`7`:                                 "the schema must be a schema",
		tool(`{"type":"strng"}`):            `/properties/v/type is "strng"`,
		tool(`{"pattern":"("}`):             "/properties/v/pattern is not a regular expression",
		tool(`{"minimum":"low"}`):           "/properties/v/minimum must be a number",
		tool(`{"multipleOf":0}`):            "/properties/v/multipleOf must be a number above zero",
		tool(`{"maximum":1e9999999}`):       "/properties/v/maximum: a number may have",
		tool(`{"required":[1]}`):            "/properties/v/required must be an array of property names",
		`{"$dynamicAnchor":"n","properties":{"a":{"$id":"a","$dynamicAnchor":"n","items":{"$dynamicRef":"#n"}}}}`: "several possible targets",
	} {
		if _, err := seal.Seal([]byte(schema), seal.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Seal(%s) = %v; want %q", schema, err, want)
		}
	}
	if _, err := seal.Seal(nil, seal.Options{Profile: "claude"}); err == nil || !strings.Contains(err.Error(), "anthropic") {
		t.Errorf("an unknown profile gave %v", err)
	}
}
