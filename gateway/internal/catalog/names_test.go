package catalog

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func upstreamOf(name, prefix string, tools ...string) Upstream {
	u := Upstream{UpstreamConfig: UpstreamConfig{Name: name, Prefix: prefix}}
	for _, name := range tools {
		u.Tools = append(u.Tools, &Tool{Name: name})
	}
	return u
}

// namesOf maps "upstream/tool" to the listed name.
func namesOf(all ...Upstream) map[string]string {
	names := map[string]string{}
	for _, e := range New(all, Settings{}).Entries {
		names[e.Upstream.Name+"/"+e.Tool.Name] = e.Name
	}
	return names
}

func TestNames(t *testing.T) {
	long := strings.Repeat("x", 70)
	got := namesOf(
		upstreamOf("my files", "my files__", "read.file", long),
		upstreamOf("first", "", "a.b", "a_b", "get-it", "3d", "読む"),
		upstreamOf("second", "", "get_it"),
	)
	for origin, want := range map[string]string{
		"my files/read.file": "my_files__read_file",
		"my files/" + long:   "my_files__x{45}_[0-9a-f]{8}",
		"first/a_b":          "a_b",
		"first/a.b":          "a_b_[0-9a-f]{8}",
		"first/get-it":       "get-it",
		"second/get_it":      "get_it_[0-9a-f]{8}",
		"first/3d":           "t_3d",
		"first/読む":           "t___",
	} {
		if !regexp.MustCompile("^" + want + "$").MatchString(got[origin]) {
			t.Errorf("%s is listed as %q, want %s", origin, got[origin], want)
		}
	}
}

func TestSuffixNeverDisplacesAnOwnName(t *testing.T) {
	clashing := []Upstream{upstreamOf("a", "", "x"), upstreamOf("b", "", "x")}
	suffixed := namesOf(clashing...)["b/x"]
	got := namesOf(append(clashing, upstreamOf("c", "", suffixed))...)
	if got["c/"+suffixed] != suffixed || got["b/x"] == suffixed {
		t.Errorf("got %v", got)
	}
}

func TestNamesAreLegalUniqueAndStable(t *testing.T) {
	legal := regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	tools := rapid.SliceOfDistinct(rapid.StringMatching(`(x{62})?[a1._é-]{1,3}`), rapid.ID)
	prefix := rapid.SampledFrom([]string{"", "a", "1 ", strings.Repeat("p", 70)})
	rapid.Check(t, func(t *rapid.T) {
		a := upstreamOf("a", prefix.Draw(t, "prefix"), tools.Draw(t, "tools")...)
		b := upstreamOf("b", prefix.Draw(t, "prefix"), tools.Draw(t, "tools")...)
		seen := map[string]bool{}
		for _, e := range New([]Upstream{a, b}, Settings{}).Entries {
			key := strings.ReplaceAll(e.Name, "-", "_")
			if !legal.MatchString(e.Name) || seen[key] || !e.Upstream.couldOwn(e.Name) {
				t.Fatalf("%q is illegal, taken or not its upstream's", e.Name)
			}
			seen[key] = true
		}

		before := namesOf(a, b)
		slices.Reverse(a.Tools)
		after := namesOf(upstreamOf("unrelated", "z__", tools.Draw(t, "unrelated")...), a, b)
		for origin, name := range before {
			if after[origin] != name {
				t.Fatalf("%s went from %s to %s", origin, name, after[origin])
			}
		}
	})
}
