package seal_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/seal"
)

const aliasSchema = `{"type":"object","required":["path"],"properties":{
	"path":{"type":"string"}, "limit":{"type":"integer"},
	"edits":{"type":"array","items":{"type":"object","properties":{"oldText":{"type":"string"}},"required":["oldText"]}},
	"copy":{"type":"object","properties":{"file":{"type":"string"},"path":{"type":"string"}}},
	"from":{"anyOf":[{"properties":{"path":{"type":"string"}},"required":["path"]},{"properties":{"file":{"type":"string"}},"required":["file"]}]}}}`

func sealWithAliases(t *testing.T, profile seal.Profile, aliases map[string]string) *seal.Contract {
	t.Helper()
	contract, err := seal.Seal([]byte(aliasSchema), seal.Options{Profile: profile, Overrides: &seal.Overrides{Aliases: aliases}})
	if err != nil {
		t.Fatal(err)
	}
	return contract
}

func TestAliases(t *testing.T) {
	t.Parallel()
	cases := []struct{ sent, meant, noted string }{
		{`{"path":"p"}`, `{"path":"p"}`, ""},
		{`{"file":"p"}`, `{"path":"p"}`, "/file key-aliased"},
		{`{"path":"p","edits":[{"oldText":"a"},{"old_str":"b"}]}`, `{"path":"p","edits":[{"oldText":"a"},{"oldText":"b"}]}`, "/edits/1/old_str key-aliased"},
		{`{"file":"p","copy":{"file":"c"}}`, `{"path":"p","copy":{"file":"c"}}`, "/file key-aliased"},
		{`{"file":"p","from":{"file":"f"}}`, `{"path":"p","from":{"file":"f"}}`, "/file key-aliased"},

		{`{"path":"p","file":"p"}`, "", "/file duplicate-key"},
		{`{"path":"p","file":""}`, "", "/file duplicate-key"},
		{`{"file":"p","name":"q"}`, "", "/name duplicate-key"},
		{`{"file":"p","limit":"many"}`, "", "/limit wrong-type"},
		{`{"file":[1]}`, "", "/file wrong-type"},
	}
	for _, profile := range seal.Profiles() {
		contract := sealWithAliases(t, profile, map[string]string{"file": "path", "name": "path", "old_str": "oldText"})
		for _, mode := range []seal.Mismatch{"", seal.MismatchReject, seal.MismatchRepair, seal.MismatchForgive} {
			for _, c := range cases {
				if got, noted := outcomeOf(t, contract, c.sent, seal.Tolerance{OnMismatch: mode}); got != c.meant || noted != c.noted {
					t.Errorf("%s %s %s\n got %s %s\nwant %s %s", profile, mode, c.sent, got, noted, c.meant, c.noted)
				}
			}
		}
	}
}

// outcomeOf returns what would be forwarded, and the paths and rules of the repairs or else the violations.
func outcomeOf(t *testing.T, contract *seal.Contract, sent string, tolerance seal.Tolerance) (forwarded, noted string) {
	t.Helper()
	got, repairs, err := contract.Repair([]byte(sent), tolerance)
	var notes []string
	for _, r := range repairs {
		notes = append(notes, r.Path+" "+r.Rule)
	}
	if err != nil {
		for _, v := range violations(t, err) {
			notes = append(notes, v.Path+" "+v.Rule)
		}
	}
	return string(got), strings.Join(notes, ", ")
}

func TestAnAliasAllowsNoOtherRepair(t *testing.T) {
	contract := sealWithAliases(t, seal.Exact, map[string]string{"file": "path"})
	for _, sent := range []string{`{"file":"p","limit":"7"}`, `{"file":"p","Limit":7}`, `{"file":"p","limit":null}`, `{"file":"p","edits":{"oldText":"a"}}`} {
		if got, _ := outcomeOf(t, contract, sent, seal.Tolerance{}); got != "" {
			t.Errorf("under reject, %s arrived as %s", sent, got)
		}
		if got, noted := outcomeOf(t, contract, sent, seal.Tolerance{OnMismatch: seal.MismatchRepair}); got == "" {
			t.Errorf("under repair, %s was refused: %s", sent, noted)
		}
	}
}

func TestAnAliasThatMatchesNothingIsReported(t *testing.T) {
	for target, rule := range map[string]string{"path": "override-unmatched", "olText": "override-unmatched", "oldText": "override"} {
		alias := map[bool]string{true: "path", false: "old_str"}[target == "path"]
		changes := sealWithAliases(t, seal.Strict, map[string]string{alias: target}).Changes()
		if !slices.ContainsFunc(changes, func(c seal.Change) bool { return c.Rule == rule && strings.Contains(c.Message, alias) }) {
			t.Errorf("%s: %s gave no %s in %v", alias, target, rule, changes)
		}
	}
}
