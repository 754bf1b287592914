package outputschema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func listed(text string) json.RawMessage {
	if _, err := Compile([]byte(text)); err != nil {
		return nil
	}
	return Portable([]byte(text))
}

func withProperty(schema string) string {
	return `{"type":"object","properties":{"a":` + schema + `},"$defs":{"D":{"type":"string"}}}`
}

func withPattern(pattern string) string {
	quoted, _ := json.Marshal(pattern)
	return withProperty(`{"pattern":` + string(quoted) + `}`)
}

func TestPortable(t *testing.T) {
	for _, safe := range []string{
		withPattern(`^(?!\s*$)[-a-zA-Z0-9_.]{1,64}(?:\.\d+)*?$`), withPattern(`^[a-z0-9-_]+\p{L}|[^\]\-]$`),
		withProperty(`{"$ref":"#/$defs/D","description":"d"}`), withProperty(`{"items":{"$ref":"#"}}`),
		withProperty(`{"type":"string","nullable":true,"format":"odd","x-order":1,"default":{"id":"a"}}`),
		`{"$schema":"https://json-schema.org/draft/2020-12/schema","properties":{"id":{"enum":[1]}}}`,
	} {
		if got := listed(safe); string(got) != safe {
			t.Errorf("%s is listed as %s", safe, got)
		}
	}
	const draft7 = `{"$schema":"http://json-schema.org/draft-07/schema#",`
	for _, unsafe := range []string{
		withPattern(`(?i)^a`), withPattern(`\Aa`), withPattern(`(?>a)`), withPattern(`a\-b`), withPattern(`[\w-.]`), withPattern(`a{`), withPattern(`(?=a)+`),
		withProperty(`{"enum":[]}`), withProperty(`{"$ref":"#/$defs/Gone"}`), withProperty(`{"$ref":"#/properties/a"}`),
		withProperty(`{"id":"a"}`), withProperty(`{"nullable":true}`), withProperty(`{"x-a":{"$anchor":"!"}}`), withProperty(`{"$async":true}`),
		`{"$schema":"http://json-schema.org/draft-04/schema#","minimum":0,"exclusiveMinimum":true}`,
		draft7 + `"items":[{}]}`, draft7 + `"properties":{"a":{"$ref":"#","type":"string"}}}`,
	} {
		if got := listed(unsafe); got != nil {
			t.Errorf("%s is listed", got)
		}
	}
	if got := listed(draft7 + `"type":"object"}`); string(got) != `{"type":"object"}` {
		t.Errorf("a schema of draft 7 is listed as %s", got)
	}
}

func randomPattern(r *rand.Rand) string {
	parts := strings.Fields(`a z 0 9 é 😀 - - _ . , / ^ $ | * + ? ( ( ) ) [ [ [^ ] ] ] { } {2} {1,3} {3,1} {,2} a-z z-a [a-z] [z-a] (?: (?= (?<! (?i) (?> (?<n> ` +
		`\d \w \b \A \Z \- \_ \. \] \\ \1 \x41 \u0041 \ud83d \p{L} \p{Greek} [:alpha:]`)
	var pattern strings.Builder
	for range 1 + r.IntN(6) {
		pattern.WriteString(parts[r.IntN(len(parts))])
	}
	return pattern.String()
}

func randomSchema(r *rand.Rand, depth int) string {
	keywords := strings.Fields(`"type":"string" "type":["null","object"] "type":"null" "enum":[] "enum":[1,{}] "const":null "required":["a"] ` +
		`"minimum":1 "exclusiveMinimum":true "multipleOf":0.1 "uniqueItems":true "format":"date" "format":"odd" "formatMinimum":"1" ` +
		`"nullable":true "nullable":false "id":"a" "$id":"a" "$async":true "$anchor":"a" "x-a":{"$anchor":"!"} "x-b":{"id":"a"} ` +
		`"default":{"$anchor":"!"} "examples":[{"$anchor":"!"}] "discriminator":{"propertyName":"a"} "$ref":"#" "$ref":"#/$defs/D" "$ref":"#/properties/a"`)
	if depth > 0 {
		keywords = append(keywords, strings.Fields(`"items":@ "items":[@] "prefixItems":[@] "not":@ "if":@ "then":@ "contains":@ "propertyNames":@ `+
			`"additionalProperties":@ "anyOf":[@,true] "oneOf":[@] "allOf":[@] "properties":{"$id":@} "patternProperties":{"^a":@} "definitions":{"a":@}`)...)
	}
	members := make([]string, r.IntN(4))
	for i := range members {
		if members[i] = keywords[r.IntN(len(keywords))]; strings.Contains(members[i], "@") {
			members[i] = strings.Replace(members[i], "@", randomSchema(r, depth-1), 1)
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestTheTypeScriptClientCompilesWhatIsPortable(t *testing.T) {
	const interop = "../../interop"
	_, err := os.Stat(interop + "/node_modules/@modelcontextprotocol/sdk")
	if err == nil {
		_, err = exec.LookPath("node")
	}
	if err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("needs Node 20 or later and `npm ci --prefix interop`: %v", err)
	}
	r := rand.New(rand.NewPCG(1, 2))
	var portable []json.RawMessage
	const rounds = 3000
	for range rounds {
		for _, text := range []string{withPattern(randomPattern(r)), withProperty(randomSchema(r, 2))} {
			if schema := listed(text); schema != nil {
				portable = append(portable, schema)
			}
		}
	}
	input, _ := json.Marshal(portable)
	node := exec.CommandContext(t.Context(), "node", "--input-type=module", "--eval", `
		import { json } from 'node:stream/consumers';
		import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv';
		const validator = new AjvJsonSchemaValidator();
		let compiled = 0;
		for (const schema of await json(process.stdin)) {
			try {
				validator.getValidator(schema);
				compiled++;
			} catch (error) {
				console.log(JSON.stringify(schema), error.message);
			}
		}
		console.log(compiled);`)
	node.Dir, node.Stdin = interop, bytes.NewReader(input)
	output, err := node.Output()
	if err != nil || string(output) != fmt.Sprintln(len(portable)) || len(portable) < rounds/2 {
		t.Errorf("of %d portable schemas, the client says (error %v):\n%s", len(portable), err, output)
	}
	t.Logf("%d of %d random schemas are portable", len(portable), 2*rounds)
}
