package seal_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/seal"
)

const (
	nodeRef    = `{"$ref":"#/$defs/node"}`
	taggedText = `{"type":"object","properties":{"type":{"const":"text"},"text":{"type":"string","minLength":1}},"required":["type","text"]}`
	bareText   = `{"type":"object","properties":{"text":{"type":"string","minLength":1}},"required":["text"]}`
)

func block(kind int, child string) string {
	return fmt.Sprintf(`{"type":"object","properties":{"type":{"const":"k%d"},"content":{"type":"array","items":%s}},"required":["type","content"]}`, kind, child)
}

// richText is a recursive union of kinds of blocks and a leaf. Its opening ends with the union's keyword.
func richText(kinds int, opening, leaf string) string {
	var branches []string
	for i := range kinds {
		branches = append(branches, block(i, nodeRef))
	}
	return `{"properties":{"v":` + nodeRef + `},"required":["v"],"$defs":{"node":{` + opening + `:[` + strings.Join(branches, ",") + `,` + leaf + `]}}}`
}

// richTextModels is the same as Pydantic writes it: a definition for each kind, and the union spelt out in each.
func richTextModels(kinds int) string {
	union := `{"anyOf":[` + many(kinds, `{"$ref":"#/$defs/K%d"}`) + `,{"$ref":"#/$defs/Text"}]}`
	defs := []string{`"Text":` + taggedText}
	for i := range kinds {
		defs = append(defs, fmt.Sprintf(`"K%d":%s`, i, block(i, union)))
	}
	return `{"properties":{"v":` + union + `},"required":["v"],"$defs":{` + strings.Join(defs, ",") + `}}`
}

// deepDocument has its leaves 40 levels down.
func deepDocument(leaves string) string {
	return `{"v":` + nest(40, `{"type":"k9","content":[`, leaves, `]}`) + `}`
}

func TestRecursiveUnionCostsWhatItsValueDoes(t *testing.T) {
	t.Parallel()
	const text = `{"type":"text","text":"a"}`
	inherited := `"properties":{"content":{"type":"array","items":` + nodeRef + `}},"oneOf"`
	filter := `{"properties":{"op":{"const":%q},"of":{"items":{"$ref":"#/properties/v"}}},"required":["op"]}`
	keyed := `{"properties":{%q:{"type":"integer"},"of":{"items":{"$ref":"#/properties/v"}}},"required":[%[1]q]}`
	bounded := `{"properties":{"n":{"type":"integer",%q:0},"of":{"items":{"$ref":"#/properties/v"}}}}`
	for name, tt := range map[string][2]string{
		"anyOf":               {richText(10, `"anyOf"`, taggedText), deepDocument(text)},
		"oneOf":               {richText(10, `"oneOf"`, taggedText), deepDocument(text)},
		"a leaf with no tag":  {richText(10, `"anyOf"`, bareText), deepDocument(`{"text":"a"}`)},
		"a shared base":       {richText(10, inherited, taggedText), deepDocument(text)},
		"Pydantic":            {richTextModels(10), deepDocument(text)},
		"and/or":              {tool(`{"anyOf":[` + fmt.Sprintf(filter, "and") + `,` + fmt.Sprintf(filter, "or") + `]}`), `{"v":` + nest(40, `{"op":"or","of":[`, `{"op":"or"}`, `]}`) + `}`},
		"told apart by a key": {tool(`{"oneOf":[` + fmt.Sprintf(keyed, "a") + `,` + fmt.Sprintf(keyed, "b") + `]}`), `{"v":` + nest(40, `{"b":1,"of":[`, `{"a":1}`, `]}`) + `}`},
		"no tag at all":       {tool(`{"anyOf":[` + fmt.Sprintf(bounded, "maximum") + `,` + fmt.Sprintf(bounded, "minimum") + `]}`), `{"v":` + nest(20, `{"n":1,"of":[`, `{"n":1}`, `]}`) + `}`},
	} {
		for _, profile := range seal.Profiles() {
			t.Run(name+"/"+string(profile), func(t *testing.T) { roundTrip(t, mustSeal(t, tt[0], profile), tt[1]) })
		}
	}
}

func TestLargeDeepDocumentPasses(t *testing.T) {
	t.Parallel()
	for schema, leaf := range map[string]string{taggedText: `{"type":"text","text":"a"}`, bareText: `{"text":"a few words"}`} {
		sent := deepDocument(strings.Repeat(leaf+",", 1<<20/len(leaf)) + leaf)
		if got, err := mustSeal(t, richText(10, `"anyOf"`, schema), seal.OpenAI).Check([]byte(sent)); err != nil || string(got) != sent {
			t.Errorf("%d bytes with the leaf %s came back as %d, %v", len(sent), leaf, len(got), err)
		}
	}
}

func TestFaultDeepInAUnionIsNamed(t *testing.T) {
	contract := mustSeal(t, richText(10, `"oneOf"`, taggedText), seal.Exact)
	at := "/v" + strings.Repeat("/content/0", 40)
	for leaf, want := range map[string][2]string{
		`{"type":"text","text":""}`:           {"/text", "wrong-length"},
		`{"type":"text"}`:                     {"/text", "missing-key"},
		`{"type":"txet","text":"a"}`:          {"/type", "wrong-value"},
		`{"type":"text","text":"a","bold":1}`: {"/bold", "unknown-key"},
	} {
		_, err := contract.Check([]byte(deepDocument(leaf)))
		if got := violations(t, err); len(got) != 1 || got[0].Path != at+want[0] || got[0].Rule != want[1] {
			t.Errorf("%s gave %+v", leaf, got)
		}
	}
}

func TestWideUnionStaysRecursiveForOpenAI(t *testing.T) {
	for _, kinds := range []int{8, 10, 40} {
		for _, schema := range []string{richText(kinds, `"anyOf"`, taggedText), richTextModels(kinds)} {
			contract := mustSeal(t, schema, seal.OpenAI)
			if size := len(contract.Schema()); hasChange(contract, "json-text") || size > 400*kinds {
				t.Errorf("%d kinds gave %d bytes: %.500s", kinds, size, contract.Schema())
			}
			if refused := refusals(advertised(t, contract).(object), seal.OpenAI); len(refused) > 0 {
				t.Errorf("%d kinds: %.3v", kinds, refused)
			}
		}
	}
}
