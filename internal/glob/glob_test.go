package glob

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMatchAgreesWithRegexps(t *testing.T) {
	patterns := rapid.StringOfN(rapid.RuneFrom([]rune("aé/*?")), 0, 6, -1)
	texts := rapid.StringOfN(rapid.RuneFrom([]rune("aé/*\n")), 0, 6, -1)
	for seed := range 2000 {
		pattern, text := patterns.Example(seed), texts.Example(-seed)
		want := regexp.MustCompile("(?s)^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) + "$").MatchString(text)
		if Match(pattern, text) != want {
			t.Errorf("%q on %q: want %v", pattern, text, want)
		}
	}
}

func TestWhereTheTwoSyntaxesDiffer(t *testing.T) {
	for _, c := range []struct {
		pattern, text   string
		plain, extended bool
	}{
		{"*-?", "openai/gpt-5", true, true},
		{"gpt", "gpt-5", false, false},
		{"a.c", "abc", false, false},
		{"GPT-*", "gpt-5", false, true},
		{"o[134]", "o3", false, true},
		{"o[134]", "o[134]", true, false},
		{"o[!134]", "o3", false, false},
		{"o[!134]", "o2", false, true},
		{"{a,{b,c}}*", "cd", false, true},
	} {
		extended, err := CompileExtended(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		if MatchAny([]string{"other", c.pattern}, c.text) != c.plain || extended.MatchString(c.text) != c.extended {
			t.Errorf("want %+v", c)
		}
	}
}

func TestExtendedBracketsMustNest(t *testing.T) {
	for _, pattern := range []string{"a},{b", "{a", "[a"} {
		if _, err := CompileExtended(pattern); err == nil || !strings.Contains(err.Error(), "is not a glob") {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}
