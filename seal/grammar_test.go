package seal_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/seal"
)

// localPattern returns the pattern that Local advertises for a string, or "".
func localPattern(t *testing.T, source string) string {
	t.Helper()
	contract := mustSeal(t, tool(fmt.Sprintf(`{"type":"string","pattern":%s}`, marshal(t, source))), seal.Local)
	for _, field := range decode(t, contract.Schema()).(object)["properties"].(object) {
		if pattern, ok := field.(object)["pattern"].(string); ok {
			if (pattern != source) != hasChange(contract, "respelled") {
				t.Errorf("%s became %s, with the changes %v", source, pattern, contract.Changes())
			}
			return pattern
		}
		if words, _ := field.(object)["description"].(string); !strings.Contains(words, source) {
			t.Errorf("%s is neither a keyword nor in words: %s", source, contract.Schema())
		}
	}
	return ""
}

func TestLocalPatterns(t *testing.T) {
	for source, want := range map[string]string{
		`^[-:a-zA-Z0-9]{1,128}$`:    `^[-:a-zA-Z0-9]{1,128}$`,
		`^[A-Z]+-\d+(?:-\d+)*$`:     `^[A-Z]+-[0-9]+(?:-[0-9]+)*$`,
		`^[\w\-\.\]]+\/\w\-\x41$`:   `^[A-Za-z0-9_.\]-]+/[A-Za-z0-9_]-A$`,
		`^v\.?(?<major>\d+?)\.0$`:   `^v(\.)?([0-9]+)\.0$`,
		`^on$|^\d$`:                 `^(on|[0-9])$`,
		`^$`:                        `^$`,
		`^([a-z]{1,40}[.]){1,40}x$`: `^([a-z]{1,40}[.]){1,40}x$`,
	} {
		if got := localPattern(t, source); got != want {
			t.Errorf("%s became %s, want %s", source, got, want)
		}
	}
	for source := range strings.FieldsSeq(`\d+ ^a a$ ^a|b$ ^a\$ ^(a$|b)$ ^.+$ ^[^a]$ ^\S$ ^\D$ ^a\sb$ ^a"$ ^a\\$ ^[\x20-\x7E]*$ ^[A-z]$ ^é+$
		^(?!a)\w$ ^(a)\1$ ^(?i)a$ ^\bx$ ^\p{L}$ ^[[:alpha:]]$ ^[\^a]$ ^[a&&b]$ ^a{,3}$ ^a{2000}$ ^(a{50}){50}$`) {
		if got := localPattern(t, source); got != "" {
			t.Errorf("%s became %s, want it in words", source, got)
		}
	}
}

func TestLocalPatternsMatchWhatTheirSourcesDo(t *testing.T) {
	t.Parallel()
	pieces := strings.Fields(`a b 1 - / \d \w \. \- \/ \$ \x61 [ [ ] ] \] a-c ( (?: (?<n> ) ) | $|^ * + ? +? {2} {1,2} {2,} ^ .`)
	rng, kept := rand.New(rand.NewPCG(1, 2)), 0
	for range 4000 {
		chosen := make([]string, 1+rng.IntN(6))
		for i := range chosen {
			chosen[i] = pieces[rng.IntN(len(pieces))]
		}
		source := "^" + strings.Join(chosen, "") + "$"
		before, err := regexp.Compile(source)
		if err != nil {
			continue
		}
		rewritten := localPattern(t, source)
		if rewritten == "" {
			continue
		}
		kept++
		after := regexp.MustCompile(rewritten)
		for range 300 {
			const alphabet = `aab1-/.$]_"`
			text := make([]byte, rng.IntN(5))
			for i := range text {
				text[i] = alphabet[rng.IntN(len(alphabet))]
			}
			if before.Match(text) != after.Match(text) || after.Match(text) && strings.Contains(string(text), `"`) {
				t.Fatalf("%s became %s, which is wrong on %s", source, rewritten, text)
			}
		}
	}
	if kept < 300 {
		t.Errorf("only %d patterns were kept, so the rewriting is hardly tested", kept)
	}
}

func TestLocalKeywords(t *testing.T) {
	for source, want := range map[string]string{
		`{"type":"string","maxLength":1990}`:                                 `{"type":"string","maxLength":1990}`,
		`{"type":"string","maxLength":2000}`:                                 `{"type":"string","description":"At most 2000 characters."}`,
		`{"type":"string","maxLength":5.0}`:                                  `{"type":"string","description":"At most 5.0 characters."}`,
		`{"type":"string","format":"cidrv4"}`:                                `{"type":"string","description":"Format cidrv4."}`,
		`{"type":"string","format":"date","pattern":"^2$"}`:                  `{"type":"string","description":"Format date.","pattern":"^2$"}`,
		`{"type":"string","format":"date","pattern":"^2"}`:                   `{"type":"string","description":"Text that matches /^2/.","format":"date"}`,
		`{"type":"string","pattern":"^\\d+$","minLength":4,"maxLength":4}`:   `{"type":"string","pattern":"^[0-9]{4}$","minLength":4,"maxLength":4}`,
		`{"type":"string","pattern":"^[ab]{2,9}$","maxLength":4}`:            `{"type":"string","pattern":"^[ab]{2,4}$","maxLength":4}`,
		`{"type":"string","pattern":"^[a][a]$","minLength":2}`:               `{"type":"string","pattern":"^[a][a]$","minLength":2}`,
		`{"type":"string","pattern":"^(a+b)+$","maxLength":9}`:               `{"type":"string","description":"At most 9 characters.","pattern":"^(a+b)+$"}`,
		`{"type":"integer","minimum":0.5,"maximum":18446744073709551615}`:    `{"type":"integer","description":"At least 0.5."}`,
		`{"type":"number","minimum":0.5}`:                                    `{"type":"number","minimum":0.5}`,
		`{"type":"array","uniqueItems":true}`:                                `{"type":"array","description":"No item twice.","items":{"description":"Any value."}}`,
		`{"type":"array","items":{"type":"null"},"minItems":3,"maxItems":2}`: `{"type":"array","description":"At least 3 items, at most 2 items.","items":{"type":"null"}}`,
		`{"type":"array","prefixItems":[{"type":"null"}],"maxItems":1}`:      `{"type":"array","prefixItems":[{"type":"null"}],"maxItems":1}`,
		`{"type":"object","default":{"$ref":"a"}}`:                           `{"type":"object","description":"Default: {\"$ref\":\"a\"}."}`,
		`{"properties":{"$ref":{"type":"null"},"$top":{"type":"null"}}}`:     `"$top":{"type":"null"}},"additionalProperties":false}`,
	} {
		if got := string(mustSeal(t, tool(source), seal.Local).Schema()); !strings.Contains(got, want) || strings.Contains(got, `"$ref":`) {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}
