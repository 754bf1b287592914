package seal_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/mcpgate/mcpgate/seal"
)

const repairSchema = `{"type":"object","required":["path"],"properties":{
	"path":{"type":"string"}, "dryRun":{"type":"boolean"}, "$top":{"type":"integer","minimum":1},
	"span":{"type":"string","minLength":1}, "note":{"type":"string"}, "data":{"type":"object"}, "any":{},
	"tags":{"type":"array","items":{"type":"string"}}, "ids":{"type":"array","items":{"type":"integer"}}, "binds":{"type":"array"},
	"either":{"anyOf":[{"type":"integer"},{"type":"array","items":{"type":"string"}}]},
	"size":{"anyOf":[{"enum":["auto"]},{"type":"integer"},{"type":"array","items":{"type":"integer"}}]},
	"filter":{"type":"object","properties":{"owner":{"type":"string"}}},
	"open":{"type":"object","properties":{"a":{"type":"integer"}},"additionalProperties":true},
	"twins":{"type":"object","properties":{"userId":{"type":"integer"},"user_id":{"type":"integer"}}},
	"pick":{"anyOf":[{"properties":{"a":{"type":"integer"}},"required":["a"]},{"properties":{"b":{"type":"integer"}},"required":["b"]}]},
	"step":{"anyOf":[{"properties":{"kind":{"const":"x"},"n":{"type":"integer"}}},{"properties":{"kind":{"const":"y"},"m":{"type":"integer"}}}]},
	"deep":{"anyOf":[{"properties":{"o":{"properties":{"a":{"type":"integer"}}}}},{"properties":{"o":{"properties":{"a":{"type":"integer"},"b":{"type":"integer"}}}}}]},
	"edits":{"type":"array","items":{"type":"object","properties":{"oldText":{"type":"string"}},"required":["oldText"]}}}}`

func TestRepair(t *testing.T) {
	t.Parallel()
	const rejected = ""
	for _, c := range []struct {
		mode        seal.Mismatch
		sent, meant string // members beside "path"
		repairs     []string
	}{
		{seal.MismatchRepair, `"note":"","any":"[1]"`, `"note":"","any":[1]`, nil},
		{seal.MismatchReject, `"dry_run":true`, rejected, nil},
		{seal.MismatchReject, `"callId":"c","note":"n"`, `"note":"n"`, nil},

		{seal.MismatchRepair, `"DRY-RUN":true,"$top":1`, `"dryRun":true,"$top":1`, []string{"/DRY-RUN key-renamed", "/$top key-renamed"}},
		{seal.MismatchRepair, `"dryRun":false,"dry_run":true`, rejected, nil},
		{seal.MismatchRepair, `"DryRun":false,"dry_run":true`, rejected, nil},
		{seal.MismatchRepair, `"twins":{"UserID":1}`, rejected, nil},

		{seal.MismatchRepair, `"filter":"{\"Owner\":\"o\"}"`, `"filter":{"owner":"o"}`, []string{"/filter text-parsed", "/filter key-renamed"}},
		{seal.MismatchRepair, `"filter":"{\"owner\":\"a\",\"owner\":\"b\"}"`, rejected, nil},
		{seal.MismatchRepair, `"data":{"k":null}`, `"data":{"k":null}`, []string{"/data text-skipped"}},
		{seal.MismatchRepair, `"note":{"k":1}`, rejected, nil},
		{seal.MismatchRepair, `"top":"9007199254740993","dryRun":"false"`, `"$top":9007199254740993,"dryRun":false`, []string{"/top unquoted", "/dryRun unquoted"}},
		{seal.MismatchRepair, `"top":"0"`, rejected, nil},
		{seal.MismatchRepair, `"top":" 1"`, rejected, nil},
		{seal.MismatchRepair, `"size":"5"`, `"size":5`, []string{"/size unquoted"}},
		{seal.MismatchRepair, `"either":"5"`, rejected, nil},

		{seal.MismatchRepair, `"top":null,"span":"","note":"","spare":""`, `"note":""`, []string{"/top empty-dropped", "/span empty-dropped", "/spare empty-dropped"}},
		{seal.MismatchRepair, `"any":null`, rejected, nil},
		{seal.MismatchRepair, `"filter":{"team":null}`, rejected, nil},
		{seal.MismatchRepair, `"filter":{"owner":null,"team":""}`, rejected, nil},
		{seal.MismatchRepair, `"open":{"a":1,"b":""}`, rejected, nil},

		{seal.MismatchRepair, `"tags":"a","edits":{"oldText":"o"}`, `"tags":["a"],"edits":[{"oldText":"o"}]`, []string{"/tags item-listed", "/edits item-listed"}},
		{seal.MismatchRepair, `"ids":"7"`, `"ids":[7]`, []string{"/ids item-listed", "/ids unquoted"}},
		{seal.MismatchRepair, `"tags":"[\"a\""`, rejected, nil},
		{seal.MismatchRepair, `"tags":""`, rejected, nil},
		{seal.MismatchRepair, `"tags":"null"`, rejected, nil},
		{seal.MismatchRepair, `"binds":1`, rejected, nil},

		{seal.MismatchRepair, `"edits":[{"oldText":"a","matchCase":true}]`, rejected, nil},
		{seal.MismatchForgive, `"edits":[{"oldText":"a","matchCase":true}]`, `"edits":[{"oldText":"a"}]`, []string{"/edits/0/matchCase key-dropped"}},
		{seal.MismatchForgive, `"edits":[{"oldText":"a","oldText2":"c"}]`, rejected, nil},
		{seal.MismatchForgive, `"filter":{"team":"t"}`, rejected, nil},
		{seal.MismatchForgive, `"open":{"team":"t","extra_fields":"{}"}`, rejected, nil},
		{seal.MismatchForgive, `"edits":[{"oldText":"a","oldText_second":"c"}]`, rejected, nil},
		{seal.MismatchForgive, `"dry":true`, rejected, nil},
		{seal.MismatchForgive, `"tgas":["a"]`, rejected, nil},
		{seal.MismatchForgive, `"pick":{"a":1,"b":2}`, rejected, nil},
		{seal.MismatchForgive, `"step":{"kind":"x","m":1}`, rejected, nil},
		{seal.MismatchForgive, `"step":{"kind":"x","why":1}`, `"step":{"kind":"x"}`, []string{"/step/why key-dropped"}},
		{seal.MismatchForgive, `"deep":{"o":{"a":1,"b":"2"}}`, `"deep":{"o":{"a":1,"b":2}}`, []string{"/deep/o/b unquoted"}},
	} {
		sent := `{"path":"p",` + c.sent + `}`
		got, repairs, err := mustSeal(t, repairSchema, seal.Anthropic).Repair([]byte(sent), seal.Tolerance{OnMismatch: c.mode, IgnoreFields: []string{"callId", "note"}})
		var made []string
		for _, r := range repairs {
			made = append(made, r.Path+" "+r.Rule)
		}
		if want := `{"path":"p",` + c.meant + `}`; c.meant == rejected && err == nil || c.meant != rejected && string(got) != want || !slices.Equal(made, c.repairs) {
			t.Errorf("%s %s\n got %s %q %v\nwant %s %q", c.mode, sent, got, made, err, c.meant, c.repairs)
		}
	}
}

func TestRepairTakesAPlaceholderNullForAbsent(t *testing.T) {
	got, _, err := mustSeal(t, repairSchema, seal.Strict).Repair([]byte(`{"path":"p","dry_run":true,"dryRun":null}`), seal.Tolerance{OnMismatch: seal.MismatchRepair})
	if string(got) != `{"path":"p","dryRun":true}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestParseMismatch(t *testing.T) {
	if mode, err := seal.ParseMismatch(""); mode != seal.MismatchReject || err != nil {
		t.Errorf("the default is %q, %v", mode, err)
	}
	if _, err := seal.ParseMismatch("fix"); err == nil {
		t.Error("an unknown mode was taken")
	}
}

func ExampleContract_Repair() {
	contract, _ := seal.Seal([]byte(tagSchema), seal.Options{})
	restored, repairs, err := contract.Repair([]byte(`{"id": "7", "dry_run": true}`), seal.Tolerance{OnMismatch: seal.MismatchRepair})
	fmt.Println(string(restored), err)
	for _, r := range repairs {
		fmt.Println(r.Path, r.Message)
	}
	// Output:
	// {"id":7,"dryRun":true} <nil>
	// /id a number was wanted; the quotes were removed
	// /dry_run `dry_run` was read as `dryRun`
}
