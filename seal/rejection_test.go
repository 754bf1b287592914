package seal_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/seal"
)

const shapes = `{"oneOf":[
	{"properties":{"kind":{"const":"circle"},"radius":{"type":"number","minimum":0}},"required":["kind","radius"]},
	{"properties":{"kind":{"const":"box"},"width":{"type":"number"},"height":{"type":"number"}},"required":["kind","width"]}]}`

// Each is a schema for the property v, a value sent for it under the strict
// profile, and every violation that must come back, as "path rule: message".
var rejections = []struct {
	schema, sent string
	want         []string
}{
	{`{"properties":{"dryRun":{"type":"boolean"},"n":{"type":"integer","maximum":9007199254740993},"path":{"type":"string"}},"required":["path"]}`,
		`{"n":9007199254740994,"dry_run":true}`, []string{
			"/v/dry_run unknown-key: unknown key `dry_run`; did you mean `dryRun`? Allowed keys: `dryRun`, `n`, `path`",
			"/v/n out-of-range: expected at most 9007199254740993",
			"/v/path missing-key: `path` is required; expected a string",
		}},
	{`{"type":"integer"}`, `1.5`, []string{"/v wrong-type: expected an integer, got a fraction"}},
	{`{"enum":["red","blue"]}`, `"Red"`, []string{`/v wrong-value: not an allowed value; did you mean "red"? Expected one of "red", "blue"`}},
	{`{"oneOf":[{"const":"a","title":"A"},{"const":"b","title":"B"}]}`, `"secret"`, []string{`/v wrong-value: expected one of "a", "b"`}},
	{`{"type":"string","minLength":2,"pattern":"^a"}`, `"b"`, []string{
		"/v wrong-length: expected at least 2 characters", "/v wrong-pattern: expected text that matches /^a/",
	}},
	{`{"items":{"type":"integer"},"uniqueItems":true}`, `[1,2,1.0]`, []string{"/v duplicate-item: items 0 and 2 are the same; give each once"}},
	{`{"properties":{"a":{"type":"integer"},"b":{"type":"integer"}},"oneOf":[{"required":["a"]},{"required":["b"]}]}`, `{"a":null,"b":null}`,
		[]string{"/v constraint: expected exactly one of (1) `a`; (2) `b`"}},

	// In a union, only the branch that was meant.
	{shapes, `{"kind":"box","widht":1}`, []string{
		"/v/widht unknown-key: unknown key `widht`; did you mean `width`? Allowed keys: `kind`, `width`, `height`",
		"/v/width missing-key: `width` is required; expected a number",
	}},
	{shapes, `{"kind":"circle","radius":-1}`, []string{"/v/radius out-of-range: expected at least 0"}},
	{shapes, `{"kind":"oval"}`, []string{`/v/kind wrong-value: expected one of "circle", "box"`}},
	{shapes, `{"width":1,"height":2}`, []string{"/v/kind missing-key: `kind` is required; expected \"box\""}},

	// Paths lead into what was sent, through each encoding.
	{`{"type":"object","additionalProperties":{"type":"integer","minimum":1}}`, `[{"key":"a","value":1},{"key":"b","value":0},{"key":"a","value":1}]`, []string{
		"/v/1/value out-of-range: expected at least 1", "/v/2/key duplicate-key: the key `a` is given twice",
	}},
	{`{"properties":{"a/b":{"type":["integer","null"],"minimum":1}}}`, `{"a_b":{"value":0}}`, []string{"/v/a_b/value out-of-range: expected at least 1"}},
	{`{"properties":{"a":{"type":["string","null"]}}}`, `{"a":"x"}`, []string{`/v/a wrong-type: expected {"value": …} holding a string or null, got a string`}},
	{`{"properties":{"$top":{"type":"integer"}}}`, `{"$top":1}`, []string{"/v/$top unknown-key: unknown key `$top`; did you mean `top`?"}},
	{`{"properties":{"n":{"type":"integer","maximum":1},"next":{"$ref":"#/properties/v"}}}`, `{"next":"{\"next\":{\"n\":2}}"}`,
		[]string{"/v/next out-of-range: in the JSON text, at /next/n: expected at most 1"}},
	{`{"properties":{"dryRun":{"type":"boolean"}},"additionalProperties":true}`, `{"extra_fields":"{\"dry-run\":true}"}`,
		[]string{"/v/extra_fields declared-key: in the JSON text, at /dry-run: `dry-run` cannot be an extra key, since it could be taken for the field `dryRun`"}},

	{`{"properties":{"$top":{"type":"integer"},"k":{"type":"boolean"}},"dependentRequired":{"k":["$top"]}}`, `{"k":true}`,
		[]string{"/v/top missing-key: `top` is required, given the other fields"}},

	// JSON text meets the same parser as the call.
	{`{}`, `"word"`, []string{"/v invalid-json: expected any value as JSON text, in which strings keep their quotes; invalid character 'w' at start of value, at byte 0"}},
	{`{}`, `"{\"a\":1,\"a\":2}"`, []string{"/v duplicate-key: expected any value as JSON text, in which strings keep their quotes; /a: this key is given twice"}},
	{`{"type":"number"}`, `1e9999999`, []string{"/v too-large: a number may have 400 digits and an exponent of ±400 at most"}},
	{`{"properties":{"n":{"type":"integer"}}}`, `{"n":99,"n":1}`, []string{"/v/n duplicate-key: this key is given twice"}},
}

func TestRejections(t *testing.T) {
	t.Parallel()
	for _, r := range rejections {
		_, err := mustSeal(t, tool(r.schema), seal.Strict).Check([]byte(`{"v":` + r.sent + `}`))
		var got []string
		for _, v := range violations(t, err) {
			got = append(got, fmt.Sprintf("%s %s: %s", v.Path, v.Rule, v.Message))
		}
		if !slices.Equal(got, r.want) {
			t.Errorf("%s\n got: %s\nwant: %s", r.sent, strings.Join(got, "\n      "), strings.Join(r.want, "\n      "))
		}
	}
}

func TestRejectionsAreCappedAndStable(t *testing.T) {
	contract := mustSeal(t, tool(`{"type":"object","additionalProperties":{"type":"integer","minimum":1}}`), seal.Exact)
	values := object{}
	for i := range 5000 {
		values[fmt.Sprint(strings.Repeat("k", i%700), i)] = 0
	}
	sent := marshal(t, object{"v": values})
	_, first := contract.Check(sent)
	_, second := contract.Check(sent)
	rejection, _ := errors.AsType[*seal.Rejection](first)
	if len(rejection.Violations) != 20 || rejection.Omitted != 4980 || first.Error() != second.Error() {
		t.Errorf("%d violations and %d omitted:\n%v\nand then:\n%v", len(rejection.Violations), rejection.Omitted, first, second)
	}
}

// TestEveryRuleIsTestedAndDocumented reads the ids from the source, so a new one cannot be forgotten.
func TestEveryRuleIsTestedAndDocumented(t *testing.T) {
	read := func(pattern string) string {
		paths, _ := filepath.Glob(pattern)
		var all []byte
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, data...)
		}
		return string(all)
	}
	docs, tests := read("../docs/reference/rules.md")+read("../docs/reference/repair.md"), read("*_test.go")
	rules := regexp.MustCompile(`(?:changeRule\{|(?:violation|repair)Rule = )"([a-z-]+)"(?:, (\w+))?`).FindAllStringSubmatch(read("*.go"), -1)
	if len(rules) < 40 {
		t.Fatalf("found only %d rules", len(rules))
	}
	for _, rule := range rules {
		id, level := rule[1], rule[2]
		section := docs
		if level != "" {
			_, section, _ = strings.Cut(docs, "\n## "+level)
			section, _, _ = strings.Cut(section, "\n## ")
		}
		if !strings.Contains(section, "`"+id+"`") {
			t.Errorf("the docs do not list %s, or not under its level %q", id, level)
		}
		if !regexp.MustCompile(`[" ]` + id + `[":]`).MatchString(tests) {
			t.Errorf("no test names %s", id)
		}
	}
}
