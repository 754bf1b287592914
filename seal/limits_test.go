package seal_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/seal"
)

func wantRule(t *testing.T, contract *seal.Contract, sent, rule string) {
	t.Helper()
	_, err := contract.Check([]byte(sent))
	if got := violations(t, err)[0]; got.Rule != rule {
		t.Errorf("%.80s gave %+v; want %s", sent, got, rule)
	}
}

func roundTrip(t *testing.T, contract *seal.Contract, meant string) {
	t.Helper()
	sent, err := contract.Encode([]byte(meant))
	if err != nil {
		t.Fatalf("%.200s: %v", meant, err)
	}
	if got, err := contract.Check(sent); err != nil || !reflect.DeepEqual(decode(t, got), decode(t, []byte(meant))) {
		t.Errorf("%.200s came back as %.200s, %v", meant, got, err)
	}
}

func many(n int, format string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, ",")
}

func nest(depth int, open, core, end string) string {
	return strings.Repeat(open, depth) + core + strings.Repeat(end, depth)
}

func TestExponentialUnionIsCutOff(t *testing.T) {
	t.Parallel()
	// Under "not", running out must not count as "does not match".
	negated := mustSeal(t, `{"properties":{"v":{"not":{"$ref":"#/$defs/d0"}}},`+unionChain()+`}`, seal.Exact)
	wantRule(t, negated, `{"v":1}`, "too-complex")
}

// unionChain returns definitions in which there are 2^40 ways from d0 to a string.
func unionChain() string {
	var defs []string
	for i := range 40 {
		defs = append(defs, fmt.Sprintf(`"d%d":{"anyOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1))
	}
	return `"$defs":{` + strings.Join(defs, ",") + `,"d40":{"type":"string"}}`
}

func TestHugeCountDoesNotOverflow(t *testing.T) {
	roundTrip(t, mustSeal(t, tool(`{"type":"string","maxLength":18446744073709551615}`), seal.Strict), `{"v":"a"}`)
}

func TestBacktrackingPatternIsCutOff(t *testing.T) {
	t.Parallel()
	for _, schema := range []string{`{"type":"string","pattern":"^(?=a)(a|aa)+$"}`, `{"type":"string","not":{"pattern":"^(?=a)(a|aa)+$"}}`} {
		sent := []byte(`{"v":"` + strings.Repeat("a", 100) + `!"}`)
		_, _, err := mustSeal(t, tool(schema), seal.Strict).Repair(sent, seal.Tolerance{OnMismatch: seal.MismatchForgive})
		if _, unfinished := errors.AsType[*budget.Unfinished](err); !unfinished {
			t.Errorf("%s gave %#v; want a failure that is no rejection", schema, err)
		}
	}
}

func TestSchemaThatMultipliesIsBounded(t *testing.T) {
	t.Parallel()
	schema := `{"properties":{"v":{"$ref":"#/$defs/d0"}},` + unionChain() + `}`
	if _, err := seal.Seal([]byte(schema), seal.Options{}); err == nil || !strings.Contains(err.Error(), "too many unions") {
		t.Errorf("a chain of unions gave %v", err)
	}

	var parts, keys []string
	for i := range 12 {
		parts = append(parts, fmt.Sprintf(`{"anyOf":[{"properties":{"a%d":{"type":"integer"}}},{"properties":{"b%[1]d":{"type":"integer"}}}]}`, i))
		keys = append(keys, fmt.Sprintf(`"b%d":1`, i))
	}
	roundTrip(t, mustSeal(t, `{"allOf":[`+strings.Join(parts, ",")+`]}`, seal.Strict), `{`+strings.Join(keys, ",")+`}`)
}

func TestSharedDefinitionsStaySmall(t *testing.T) {
	t.Parallel()
	var defs []string
	for i := range 9 {
		defs = append(defs, fmt.Sprintf(`"d%d":{"properties":{"a":%s,"b":%[2]s,"c":%[2]s,"d":%[2]s}}`, i, fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1)))
	}
	schema := `{"$ref":"#/$defs/d0","$defs":{` + strings.Join(defs, ",") + `,"d9":{"properties":{"leaf":{"type":"integer"}}}}}`
	for _, profile := range seal.Profiles() {
		contract := mustSeal(t, schema, profile)
		if size := len(contract.Schema()); size > 128<<10 || !strings.Contains(string(contract.Schema()), `"leaf"`) {
			t.Errorf("%s: the contract has %d bytes, or hides the leaf", profile, size)
		}
		roundTrip(t, contract, nest(9, `{"c":`, `{"leaf":1}`, `}`))
	}
}

func TestOnlyWhatIsTooDeepBecomesText(t *testing.T) {
	contract := mustSeal(t, nest(13, `{"required":["in"],"properties":{"in":`, `{"type":"string"}`, `}}`), seal.OpenAI)
	sent, err := contract.Encode([]byte(nest(13, `{"in":`, `"x"`, `}`)))
	if want := nest(10, `{"in":`, `"{\"in\":{\"in\":{\"in\":\"x\"}}}"`, `}`); string(sent) != want {
		t.Errorf("got %s, %v; want %s", sent, err, want)
	}
}

func TestProviderLimits(t *testing.T) {
	t.Parallel()
	enums := mustSeal(t, `{"properties":{"big":{"enum":[`+many(1100, `"z%d"`)+`]},"small":{"enum":["a","b"]}}}`, seal.OpenAI)
	if schema := string(enums.Schema()); strings.Count(schema, `"enum"`) != 1 || !strings.Contains(schema, `\"z1099\"`) {
		t.Errorf("want the small enum kept and the large one in words: %.300s", schema)
	}
	wantRule(t, enums, `{"big":"z1100"}`, "wrong-value")

	wide := `{"properties":{` + many(5001, `"p%d":{"type":"integer"}`) + `}}`
	if nested := mustSeal(t, tool(wide), seal.OpenAI); !hasChange(nested, "json-text") {
		t.Error("5,001 nested properties were advertised")
	}
	if _, err := seal.Seal([]byte(wide), seal.Options{}); err == nil || !strings.Contains(err.Error(), "use the exact profile") {
		t.Errorf("5,001 top-level properties gave %v", err)
	}
}

func TestGeminiRespellsNull(t *testing.T) {
	contract := mustSeal(t, tool(`{"type":["string","null"]}`), seal.Gemini)
	if !strings.Contains(string(contract.Schema()), `{"type":"string","nullable":true}`) || !hasChange(contract, "respelled") {
		t.Errorf("%s, %v", contract.Schema(), contract.Changes())
	}
}

func TestConcurrentChecksKeepTheirOwnBudgets(t *testing.T) {
	contract := mustSeal(t, tool(`{"items":{"type":"integer","minimum":0}}`), seal.Strict)
	sent := []byte(`{"v":[` + strings.Repeat("1,", 2000) + `1]}`)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for range 5 {
				if _, err := contract.Check(sent); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
}

func TestDenseRecursionIsSealed(t *testing.T) {
	t.Parallel()
	var kinds, defs []string
	for i := range 60 {
		kinds = append(kinds, fmt.Sprintf(`{"$ref":"#/$defs/k%d"}`, i))
		defs = append(defs, fmt.Sprintf(`"k%d":{"properties":{"kind":{"const":%[1]d},"left":{"$ref":"#/$defs/node"},"next":{"$ref":"#/$defs/k%d"}},"required":["kind"]}`, i, (i+1)%60))
	}
	schema := `{"properties":{"v":{"$ref":"#/$defs/node"}},"$defs":{"node":{"oneOf":[` + strings.Join(kinds, ",") + `]},` + strings.Join(defs, ",") + `}}`
	for _, profile := range seal.Profiles() {
		contract := mustSeal(t, schema, profile)
		roundTrip(t, contract, `{"v":{"kind":59,"left":{"kind":7,"next":{"kind":8}}}}`)
		if size := len(contract.Schema()); profile == seal.Exact && size > 2*len(schema) {
			t.Errorf("a source of %d bytes became %d", len(schema), size)
		}
	}
}

func TestModestCallsAreWithinTheLimits(t *testing.T) {
	var branches, values []string
	for i := range 250 {
		branches, values = append(branches, fmt.Sprintf(`{"const":"c%d","title":"C%[1]d"}`, i)), append(values, fmt.Sprintf(`"c%d"`, i))
	}
	titled := mustSeal(t, tool(`{"items":{"oneOf":[`+strings.Join(branches, ",")+`]}}`), seal.Strict)
	roundTrip(t, titled, `{"v":[`+strings.Join(values, ",")+`]}`)

	long := mustSeal(t, tool(`{"type":"string","pattern":"^[a-z]+$"}`), seal.Strict)
	roundTrip(t, long, `{"v":"`+strings.Repeat("a", 5000)+`"}`)
	wantRule(t, long, `{"v":"`+strings.Repeat("a", 5000)+`!"}`, "wrong-pattern")
}
