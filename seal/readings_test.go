package seal_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/seal"
)

// A repairCase is a call, and what arrives. One with no repairs and nothing meant is a near miss, which stays rejected.
type repairCase struct{ sent, meant, repairs string }

func testRepairs(t *testing.T, schema string, mode seal.Mismatch, profiles []seal.Profile, cases []repairCase) {
	t.Helper()
	tolerance := seal.Tolerance{OnMismatch: mode, IgnoreFields: []string{"callId"}, ToolNames: []string{"up__fire", "fire"}}
	for _, profile := range profiles {
		contract := mustSeal(t, schema, profile)
		for _, c := range cases {
			got, noted := outcomeOf(t, contract, c.sent, tolerance)
			if got != c.meant || got != "" && noted != c.repairs {
				t.Errorf("%s %s\n got %s %s\nwant %s %s", profile, c.sent, got, noted, c.meant, c.repairs)
			}
			if got, _ := outcomeOf(t, contract, c.sent, seal.Tolerance{}); got != "" && c.repairs != "" {
				t.Errorf("%s %s arrived under reject, as %s", profile, c.sent, got)
			}
		}
	}
}

var strictProfiles = []seal.Profile{seal.Strict, seal.OpenAI}

func TestRepairUnwrapsArguments(t *testing.T) {
	t.Parallel()
	const meant = `{"kiln":"k"}`
	testRepairs(t, `{"type":"object","properties":{"kiln":{"type":"string"},"name":{"type":"string"},"heat":{"type":"integer"}},"required":["kiln"]}`,
		seal.MismatchRepair, seal.Profiles(), []repairCase{
			{`"{\"kiln\":\"k\"}"`, meant, " text-parsed"},
			{`"{'kiln': 'k'}"`, meant, " python-parsed"},
			{`"{\"kiln\":\"k\",\"callId\":1}"`, meant, " text-parsed"},
			{`{"arguments":{"kiln":"k"},"callId":1}`, meant, "/arguments unwrapped"},
			{`{"up__fire":{"Kiln":"k"}}`, meant, "/up__fire unwrapped, /up__fire/Kiln key-renamed"},
			{`{"params":"{\"kiln\":\"k\"}"}`, meant, "/params unwrapped, /params text-parsed"},
			{`{"tool":"fire","input":{"kiln":"k"}}`, meant, "/input unwrapped"},
			{`{"name":"fire","arguments":{"kiln":"k","name":"n"}}`, `{"kiln":"k","name":"n"}`, "/arguments unwrapped"},

			{sent: `"{\"kiln\":\"k\""`},
			{sent: `"{\"kiln\":\"k\"} and more"`},
			{sent: `"\"{\\\"kiln\\\":\\\"k\\\"}\""`},
			{sent: `[{"kiln":"k"}]`},
			{sent: `{"except":{"kiln":"k"}}`},
			{sent: `{"arguments":{"kiln":"k"},"heat":9}`},
			{sent: `{"arguments":{"kiln":"k"},"input":{"kiln":"k"}}`},
			{sent: `{"arguments":{"arguments":{"kiln":"k"}}}`},
			{sent: `{"tool":"douse","input":{"kiln":"k"}}`},
			{sent: `{"name":"fire","arguments":{"kiln":"k"}}`}, // the name may be the field's value
		})
	testRepairs(t, `{"type":"object","properties":{"kiln":{"type":"string"}},"additionalProperties":true}`,
		seal.MismatchRepair, seal.Profiles(), []repairCase{{sent: `{"input":{"kiln":"k"}}`}})
	testRepairs(t, `{"type":"object","properties":{"kiln":{"type":"string"},"Input":{"type":"integer"}}}`,
		seal.MismatchRepair, seal.Profiles(), []repairCase{{sent: `{"input":{"kiln":"k"}}`}})
}

func TestRepairNestsPaths(t *testing.T) {
	t.Parallel()
	const schema = `{"type":"object","properties":{
		"van":{"type":"object","properties":{"seats":{"type":"integer"},"roof":{"type":"boolean"},"a.b":{"type":"integer"},"a":{"properties":{"b":{"type":"integer"}}}}},
		"vanRoof":{"type":"boolean"}, "labels":{"type":"object","additionalProperties":{"type":"string"}},
		"due":{"type":["object","null"],"properties":{"value":{"type":"integer"}}},
		"grid":{"type":"array","items":{"type":"array","items":{"type":"integer"}}},
		"stops":{"type":"array","items":{"type":"object","properties":{"town":{"type":"string"}}}}}}`
	for _, mode := range []seal.Mismatch{seal.MismatchRepair, seal.MismatchForgive} {
		testRepairs(t, schema, mode, seal.Profiles(), []repairCase{
			{`{"van.seats":"6"}`, `{"van":{"seats":6}}`, "/van.seats path-nested, /van.seats unquoted"},
			{`{"van[seats]":6}`, `{"van":{"seats":6}}`, "/van[seats] path-nested"},
			{`{"due.value":6}`, `{"due":{"value":6}}`, "/due.value path-nested"},
			{`{"stops.1.town":"b","stops[0].town":"a"}`, `{"stops":[{"town":"a"},{"town":"b"}]}`, "/stops.1.town path-nested, /stops[0].town path-nested"},
			{`{"grid[0][0]":1}`, `{"grid":[[1]]}`, "/grid[0][0] path-nested"},

			{sent: `{"van.seats":6,"van[seats]":7}`},
			{sent: `{"van.seats":6,"van":{"seats":7}}`},
			{sent: `{"van.seats":6,"van.colour":"red"}`},
			{sent: `{"van.roof":true}`}, // or vanRoof
			{sent: `{"van.a.b":1}`},
			{sent: `{"labels.team":"t"}`},
			{sent: `{"stops[0]":{"town":"a"},"stops[0].town":"b"}`},
			{sent: `{"stops[1].town":"b"}`},
			{sent: `{"stops[00].town":"b"}`},
			{sent: `{"stops[-1].town":"b"}`},
			{sent: `{"stops[].town":"b"}`},
			{sent: `{"stops[99999999999999999999].town":"b"}`},
		})
	}
}

func TestRepairReadsPython(t *testing.T) {
	t.Parallel()
	const schema = `{"type":"object","required":["n"],"properties":{"n":{"type":["integer","null"]},"on":{"type":"boolean"},"s":{"type":"string"},
		"l":{"type":"array","items":{"type":"string"}},"data":{"type":"object"}}}`
	cases := []repairCase{
		{`{"n":"None","on":"False","s":"None"}`, `{"n":null,"on":false,"s":"None"}`, "/n python-parsed, /on python-parsed"},
		{`{"n":1,"l":"['it\\'s', \"True, None\", '\\xe9\\n\\U0001F600',]"}`, `{"n":1,"l":["it's","True, None","é\n😀"]}`, "/l python-parsed"},
		{`{"n":1,"data":"{'a': [None, True, -1.50e3], 'b': 9007199254740993}"}`, `{"n":1,"data":{"a":[null,true,-1.50e3],"b":9007199254740993}}`, "/data python-parsed"},
		{sent: `{"n":"True"}`}, {sent: `{"n":"none"}`}, {sent: `{"n":1,"on":"TRUE"}`}, {sent: `{"n":1,"on":"None"}`}, {sent: `{"n":1,"on":" True"}`},
	}
	for _, text := range []string{`['a' 'b']`, `['a'] + ['b']`, `[,]`, `['a',,]`, `('a', 'b')`, `('a')`, `{'a'}`, `[b'a']`, `['\\d']`, `['\\ud83d']`, `['a\nb']`, `['a'`, `[x for x in 'a']`} {
		cases = append(cases, repairCase{sent: `{"n":1,"l":"` + text + `"}`})
	}
	for _, text := range []string{`{1: 2}`, `{True: 1}`, `{a: 1}`, `{'a': 1, 'a': 2}`, `{'a': 007}`, `{'a': 1_0}`, `{'a': 1 2}`, `{'a': nan}`, `{'a': TrueFalse}`, `{'a': Nonesuch}`} {
		cases = append(cases, repairCase{sent: `{"n":1,"data":"` + text + `"}`})
	}
	testRepairs(t, schema, seal.MismatchRepair, seal.Profiles(), cases)
}

func TestRepairMatchesLetterCase(t *testing.T) {
	t.Parallel()
	testRepairs(t, `{"type":"object","properties":{"unit":{"enum":["mW","MW","kW","in_use"]},
		"o":{"properties":{"pick":{"enum":["none","all",null]}},"required":["pick"]},
		"step":{"anyOf":[{"properties":{"kind":{"const":"up"}}},{"properties":{"kind":{"const":"down"}}}]}}}`,
		seal.MismatchRepair, seal.Profiles(), []repairCase{
			{`{"unit":"KW"}`, `{"unit":"kW"}`, "/unit case-matched"},
			{`{"step":{"kind":"Down"}}`, `{"step":{"kind":"down"}}`, "/step/kind case-matched"},
			{sent: `{"unit":"mw"}`}, {sent: `{"unit":"inUse"}`}, {sent: `{"unit":"kW "}`},
			{sent: `{"o":{"pick":"None"}}`}, // or null
		})
}

func TestRepairOfLists(t *testing.T) {
	t.Parallel()
	cases := []repairCase{
		{`{"words":{"item":["a","b"]}}`, `{"words":["a","b"]}`, "/words unwrapped"},
		{`{"ids":{"item":"7"}}`, `{"ids":[7]}`, "/ids unwrapped, /ids/item unquoted"},
		{`{"people":{"item":{"who":"a"}}}`, `{"people":[{"who":"a"}]}`, "/people unwrapped"},
		{`{"grid":{"item":[{"item":[1,2]},{"item":3}]}}`, `{"grid":[[1,2],[3]]}`, "/grid unwrapped, /grid/item/0 unwrapped, /grid/item/1 unwrapped"},
		{`{"lines":{"item":"a"}}`, `{"lines":[{"item":"a"}]}`, "/lines item-listed"},
		{`{"words":"New York"}`, `{"words":["New York"]}`, "/words item-listed"},

		{sent: `{"words":{"item":["a"],"count":1}}`}, {sent: `{"words":{"item":null}}`}, {sent: `{"words":{"item":""}}`},
		{sent: `{"words":{"item":"a,b"}}`}, {sent: `{"words":{"not":["a"]}}`},
		{sent: `{"blobs":{"item":[{"k":1}]}}`}, {sent: `{"blobs":{"item":[1]}}`}, {sent: `{"blobs":{"item":{"k":1}}}`},
		{sent: `{"any":{"item":[1]}}`}, {sent: `{"grid":{"item":[1,2]}}`}, {sent: `{"grid":[1,2]}`},
	}
	for _, text := range []string{"None", "none", "NULL", "undefined", "a,b", "a; b", `a\nb`, "'a'", `a\tb`, `a\u2028b`, "N/A", "set()", "`a`", "<item>a</item><item>b</item>"} {
		cases = append(cases, repairCase{sent: `{"words":"` + text + `"}`}, repairCase{sent: `{"maybe":"` + text + `"}`})
	}
	testRepairs(t, `{"type":"object","properties":{"words":{"type":"array","items":{"type":"string"}},"ids":{"type":"array","items":{"type":"integer"}},
		"maybe":{"type":["array","null"],"items":{"type":"string"},"default":null},"any":{"type":"array"},"blobs":{"type":"array","items":{"type":"object"}},
		"grid":{"type":"array","items":{"type":"array","items":{"type":"integer"}}},
		"people":{"type":"array","items":{"properties":{"who":{"type":"string"}}}},"lines":{"type":"array","items":{"properties":{"item":{"type":"string"}}}}}}`,
		seal.MismatchRepair, seal.Profiles(), cases)
}

func TestRepairTakesABareValueForThreeStates(t *testing.T) {
	t.Parallel()
	for _, mode := range []seal.Mismatch{seal.MismatchRepair, seal.MismatchForgive} {
		testRepairs(t, `{"type":"object","properties":{"due":{"type":["string","null"]},"n":{"type":["integer","null"]},"tags":{"type":["array","null"],"items":{"type":"string"}},
			"price":{"type":["object","null"],"properties":{"value":{"type":"integer"},"unit":{"type":"string"}}}}}`,
			mode, strictProfiles, []repairCase{
				{`{"due":null,"n":{"value":null}}`, `{"n":null}`, ""},
				{`{"due":"May","tags":["a"]}`, `{"due":"May","tags":["a"]}`, "/due value-wrapped, /tags value-wrapped"},
				{`{"n":"5"}`, `{"n":5}`, "/n value-wrapped, /n unquoted"},
				{`{"n":{"value":"5"}}`, `{"n":5}`, "/n/value unquoted"},
				{`{"price":{"value":5,"unit":"kg"}}`, `{"price":{"value":5,"unit":"kg"}}`, "/price value-wrapped"},
				{sent: `{"due":"None"}`}, {sent: `{"due":"null"}`},
				{sent: `{"n":"None"}`}, {sent: `{"due":{}}`}, {sent: `{"price":{}}`}, {sent: `{"due":{"value":"May","or":"June"}}`},
				{sent: `{"price":{"value":{"unit":"g"},"unit":"kg"}}`},
			})
	}
}

func TestForgiveKeepsAKeyAtTheWrongLevel(t *testing.T) {
	t.Parallel()
	testRepairs(t, `{"type":"object","properties":{"table":{"type":"string"},"dryRun":{"type":"boolean"},"to":{"properties":{"x":{"type":"integer"}}},
		"where":{"type":"array","items":{"properties":{"owner":{"type":"string"}}}}}}`,
		seal.MismatchForgive, seal.Profiles(), []repairCase{
			{`{"table":"t","reason":{"why":"w"}}`, `{"table":"t"}`, "/reason key-dropped"},
			{sent: `{"table":"t","Owner":"o"}`},
			{sent: `{"table":"t","where":[{"owner":"o","dry_run":true}]}`},
			{sent: `{"table":"t","options":{"dryRun":true}}`},
			{sent: `{"table":"t","arguments":"{\"dryRun\":true}"}`},
			{sent: `{"table":"t","options.dryRun":true}`},
			{sent: `{"table":"t","to.y":1}`},
		})
}

func TestManyRepairsInOneText(t *testing.T) {
	t.Parallel()
	const n = 20_000
	sent := fmt.Sprintf("%q", `{"v":[`+strings.Repeat(`"1",`, n-1)+`"1"]}`)
	_, repairs, err := mustSeal(t, tool(`{"type":"array","items":{"type":"integer"}}`), seal.Exact).Repair([]byte(sent), seal.Tolerance{OnMismatch: seal.MismatchRepair})
	if err != nil || len(repairs) != n+1 || !strings.Contains(repairs[n].Message, fmt.Sprint("/v/", n-1)) {
		t.Errorf("got %d repairs, %v", len(repairs), err)
	}
}

func TestHints(t *testing.T) {
	t.Parallel()
	const schema = `{"type":"object","required":["essay","shelf"],"properties":{"essay":{"type":"string"},"shelf":{"type":"string"},"on":{"type":"boolean"}}}`
	for sent, want := range map[string]string{
		`{"essay":"e","shelf":7}`:                               "/shelf: expected a string, got a number; put it in quotes",
		`{"essay":"e","shelf":"s","on":1}`:                      "/on: expected a boolean, got a number",
		`{"essay":"e</essay>\n<parameter name=\"drawer\">low"}`: "/shelf: `shelf` is required; expected a string",
		`{"essay":"e</essay>\n<parameter name=\"shelf\">low"}`: "/shelf: `shelf` is required; expected a string. It is inside the text of `essay`, " +
			"as <parameter name=\"shelf\"> markup. End that text before the markup, and give `shelf` as a key of its own",
	} {
		if _, _, err := mustSeal(t, schema, seal.Strict).Repair([]byte(sent), seal.Tolerance{OnMismatch: seal.MismatchForgive}); err == nil || err.Error() != want {
			t.Errorf("%s\n got %v\nwant %s", sent, err, want)
		}
	}
}

func TestAnEmptyObjectIsNotMadeAnItem(t *testing.T) {
	t.Parallel()
	testRepairs(t, `{"type":"object","properties":{"filters":{"type":"array","items":{"type":"object","properties":{"town":{"type":"string"}}}}}}`,
		seal.MismatchRepair, seal.Profiles(), []repairCase{
			{`{"filters":{"town":"a"}}`, `{"filters":[{"town":"a"}]}`, "/filters item-listed"},
			{sent: `{"filters":{}}`}, {sent: `{"filters":{"item":{}}}`},
		})
}
