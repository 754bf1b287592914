package seal_test

import (
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/seal"
)

func TestARequiredFieldArrivesAsItsDefault(t *testing.T) {
	t.Parallel()
	const (
		camera = `{"type":"object","required":["scale","id"],"properties":{"id":{"type":"integer"},"scale":{"enum":["small","full"],"default":"small"}}}`
		tagged = `{"anyOf":[{"properties":{"kind":{"const":"a","default":"a"},"n":{"type":"integer"},"x":{"type":"integer"}},"required":["kind"]},
			{"properties":{"kind":{"const":"b","default":"b"},"n":{"type":"integer"}},"required":["kind"]}]}`
		overlapping = `{"anyOf":[{"properties":{"n":{"type":"integer"},"by":{"type":"integer","default":1}},"required":["by"]},{"properties":{"n":{"type":"integer"}}}]}`
	)
	for schema, cases := range map[string][]repairCase{
		camera: {{`{"id":1}`, `{"id":1,"scale":"small"}`, ""}, {`{"id":1,"scale":"full"}`, `{"id":1,"scale":"full"}`, ""}, {sent: `{}`}, {sent: `{"id":1,"scale":"huge"}`}},
		tool(`{"type":"array","items":` + camera + `}`):                                                           {{`{"v":[{"id":1}]}`, `{"v":[{"id":1,"scale":"small"}]}`, ""}},
		tool(`{"type":"integer","default":9007199254740993}`):                                                     {{`null`, `{"v":9007199254740993}`, ""}},
		tool(`{"type":"object","default":{"k":[1]}}`):                                                             {{`{}`, `{"v":{"k":[1]}}`, ""}},
		tool(`{"type":["integer","null"],"default":3}`):                                                           {{`{}`, `{"v":3}`, ""}, {`{"v":null}`, `{"v":null}`, ""}},
		tool(`{"type":"integer","minimum":1,"default":0}`):                                                        {{sent: `{}`}},
		tool(`{"type":"integer","default":null}`):                                                                 {{sent: `{}`}},
		`{"type":"object","properties":{"v":{"type":"integer","default":3}}}`:                                     {{`{}`, `{}`, ""}},
		`{"required":["v"],"properties":{"v":{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"integer","default":3}}}`: {{`{}`, `{"v":3}`, ""}},

		// A default never chooses a branch, nor adds to a value that fits one already.
		tool(tagged):      {{`{"v":{"x":1}}`, `{"v":{"x":1,"kind":"a"}}`, ""}, {sent: `{"v":{"n":1}}`}},
		tagged:            {{`{"x":1}`, `{"x":1,"kind":"a"}`, ""}, {sent: `{"n":1}`}},
		tool(overlapping): {{`{"v":{"n":1}}`, `{"v":{"n":1}}`, ""}},
		overlapping:       {{`{"n":1}`, `{"n":1}`, ""}},
	} {
		for _, mode := range []seal.Mismatch{seal.MismatchReject, seal.MismatchRepair, seal.MismatchForgive} {
			testRepairs(t, schema, mode, seal.Profiles(), cases)
		}
	}
	testRepairs(t, camera, seal.MismatchReject, strictProfiles, []repairCase{{`{"id":1,"scale":null}`, `{"id":1,"scale":"small"}`, ""}})

	for profile, leftOut := range map[seal.Profile]string{seal.Exact: `{"id":1}`, seal.Strict: `{"id":1,"scale":null}`} {
		contract := mustSeal(t, camera, profile)
		if !oracle(t, advertised(t, contract))([]byte(leftOut)) || !hasChange(contract, "required-default") {
			t.Errorf("%s does not show that %s will do: %s", profile, leftOut, contract.Schema())
		}
		if _, noted := outcomeOf(t, contract, `{"id":"x"}`, seal.Tolerance{}); noted != "/id wrong-type" {
			t.Errorf("%s blames %s", profile, noted)
		}
	}
}

func TestADescriptionOfNullDoesNotMislead(t *testing.T) {
	t.Parallel()
	const leftOut = "Here, null leaves the field out."
	for _, c := range []struct{ keywords, description, outer, inner string }{
		{`"type":["string","null"]`, "Pass null to clear.", `null leaves it out; {"value":null} sends null.`, "Pass null to clear."},
		{`"type":["string","null"],"default":null`, "To remove it, pass null.", `null leaves it out; {"value":null} sends null.`, "To remove it, pass null."},
		{`"type":["string","null"],"default":null`, "Defaults to null.", "Defaults to null.\n" + leftOut, ""},
		{`"type":"string","default":null`, "Set to null to remove.", "Set to null to remove.", ""},
		{`"type":"string"`, "The name. Pass `null` to clear it. At most 9 letters.", "The name. At most 9 letters.\n" + leftOut, ""},
		{`"type":"string"`, "New title, or null to clear it", "New title\n" + leftOut, ""},
		{`"type":"string"`, "The owner (null unassigns it).", "The owner.\n" + leftOut, ""},
		{`"type":"string"`, "A rule, such as uid != null.", "A rule, such as uid != null.\n" + leftOut, ""},
		{`"title":"Any"`, "Pass null to clear.", `Pass the text "null" to clear.`, ""},
	} {
		schema := `{"type":"object","properties":{"v":{` + c.keywords + `,"description":"` + c.description + `"}}}`
		property := func(schema any, name string) object {
			properties, _ := schema.(object)["properties"].(object)
			found, _ := properties[name].(object)
			return found
		}
		v := property(advertised(t, mustSeal(t, schema, seal.Strict)), "v")
		outer, _ := v["description"].(string)
		inner, _ := property(v, "value")["description"].(string)
		if !strings.HasPrefix(outer, c.outer) || inner != c.inner {
			t.Errorf("%s\n got %q, and inside %q\nwant %q, and inside %q", schema, outer, inner, c.outer, c.inner)
		}
		reworded := !strings.Contains(outer+inner, c.description)
		if hasChange(mustSeal(t, schema, seal.Strict), "null-reworded") != reworded {
			t.Errorf("%s: want null-reworded to be %v", schema, reworded)
		}
		if kept := property(advertised(t, mustSeal(t, schema, seal.Exact)), "v")["description"]; kept != c.description {
			t.Errorf("under exact, %q became %q", c.description, kept)
		}
	}
}
