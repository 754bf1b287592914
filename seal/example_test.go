package seal_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/mcpgate/mcpgate/seal"
)

const tagSchema = `{
	"type": "object",
	"properties": {
		"id":     {"type": "integer"},
		"labels": {"type": "object", "additionalProperties": {"type": "string"}},
		"dryRun": {"type": "boolean"}
	},
	"required": ["id"]
}`

func ExampleSeal() {
	source := `{"type": "object", "properties": {"limit": {"type": "int", "maximum": 50}}}`
	for _, profile := range []seal.Profile{seal.Anthropic, seal.Gemini} {
		contract, err := seal.Seal([]byte(source), seal.Options{Profile: profile})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s\n", contract.Schema())
	}
	// Output:
	// {"type":"object","properties":{"limit":{"type":"integer","description":"At most 50."}},"additionalProperties":false}
	// {"type":"object","properties":{"limit":{"type":"integer","maximum":50}}}
}

func ExampleContract_Changes() {
	contract, err := seal.Seal([]byte(tagSchema), seal.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range contract.Changes() {
		fmt.Printf("%s %s #%s\n", change.Level, change.Rule, change.Path)
	}
	// Output:
	// notice key-value-list #/properties/labels
	// routine closed #
	// routine null-means-absent #/properties/dryRun
	// routine null-means-absent #/properties/labels
}

func ExampleContract_Check() {
	contract, err := seal.Seal([]byte(tagSchema), seal.Options{})
	if err != nil {
		log.Fatal(err)
	}

	restored, err := contract.Check([]byte(`{"id": 9007199254740993, "labels": [{"key": "team", "value": "north"}], "dryRun": null}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", restored)

	_, err = contract.Check([]byte(`{"id": 7, "dry_run": true}`))
	if rejection, ok := errors.AsType[*seal.Rejection](err); ok {
		for _, v := range rejection.Violations {
			fmt.Println(v.Path, v.Message)
		}
	}
	// Output:
	// {"id":9007199254740993,"labels":{"team":"north"}}
	// /dry_run unknown key `dry_run`; did you mean `dryRun`? Allowed keys: `id`, `labels`, `dryRun`
}

func ExampleContract_Encode() {
	contract, err := seal.Seal([]byte(tagSchema), seal.Options{})
	if err != nil {
		log.Fatal(err)
	}
	encoded, err := contract.Encode([]byte(`{"id": 7, "labels": {"team": "north"}}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", encoded)
	// Output:
	// {"id":7,"labels":[{"key":"team","value":"north"}],"dryRun":null}
}
