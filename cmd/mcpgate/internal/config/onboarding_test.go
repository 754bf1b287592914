package config

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/seal"
)

func TestSchemaTakesTheDocsExamplesAndRefusesMistakes(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(JSONSchema()))
	if err != nil || compiler.AddResource("urn:config", document) != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("urn:config")
	validate := func(text string) error {
		tree, err := userfile.File{Name: "c.yaml", Text: []byte(text)}.Tree()
		if err != nil {
			return err
		}
		value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(new(decoder).toJSON(tree, location{}, nil)))
		return schema.Validate(value)
	}

	examples := []string{`{profile: "${P}", log_level: , mcpServers: {a: {command: x, autoApprove: []}}}`}
	pages, _ := filepath.Glob("../../../../docs/*/*.md")
	for _, page := range pages {
		text, _ := os.ReadFile(page)
		for _, block := range regexp.MustCompile("(?s)```yaml\n([^`]*\\bupstreams:\n.*?)```").FindAllSubmatch(text, -1) {
			examples = append(examples, string(block[1]))
		}
	}
	if len(examples) < 3 {
		t.Error("found too few examples in the docs")
	}
	for _, example := range examples {
		if err := validate(example); err != nil {
			t.Errorf("%s\n%v", example, err)
		}
	}
	for _, errorf := range []string{"listn: x", "profile: strcit", "require_lock: maybe", "upstreams: {a: {args: x}}", "upstreams: {a: {overrides: {b: {hid: true}}}}"} {
		if validate(errorf) == nil {
			t.Errorf("the schema takes %s", errorf)
		}
	}
}

func TestOverrides(t *testing.T) {
	t.Setenv("KEY", `a"b`)
	cfg := mustLoad(t, `
upstreams:
  off: {command: x, disabled: true}
  a:
    command: x
    include: []
    overrides:
      getUser:
        describe: ""
        patch: {properties: {z: {maxLength: 9007199254740993, pattern: "^a${2}"}, A: null}}
        fix: {key: "${KEY}", id: 010, list: [true, "1", 1.50]}
mcpServers:
  b: {command: x, includeTools: [r, d], excludeTools: [d], disabledTools: [e]}
`)
	equal(t, cfg.Upstreams[0].Curation, gateway.Curation{Include: []string{}, Overrides: map[string]gateway.Override{
		"getUser": {Describe: new(""), Schema: &seal.Overrides{
			Patch: json.RawMessage(`{"properties":{"z":{"maxLength":9007199254740993,"pattern":"^a${2}"},"A":null}}`),
			Fix:   map[string]json.RawMessage{"key": []byte(`"a\"b"`), "id": []byte(`"010"`), "list": []byte(`[true,"1",1.50]`)},
		}},
	}})
	equal(t, cfg.Upstreams[1].Curation, gateway.Curation{Include: []string{"r", "d"}, Exclude: []string{"d", "e"}})

	for override, want := range map[string]string{
		"{hid: true}": `did you mean "hide"`, "{rename: a b}": "rename takes", "{patch: [1]}": "patch must be",
		"{close: [options]}": "JSON pointers", "{patch: &p {a: *p}}": "anchor",
	} {
		_, err := load(t, "mcpServers: {a: {command: x, overrides: {b: "+override+"}}}")
		contains(t, err, want)
	}
}

func TestVariablesThatAClientMustForward(t *testing.T) {
	t.Setenv("SET", "x")
	names, err := mustLoad(t, `
upstreams:
  a: {command: x, env_file: a.env, args: ["${IN_FILE}", "${env:NEEDED}", "${SET:-d}", "${UNSET:-d}", "$${LITERAL}"]}
  b: {command: x, disabled: true, args: ["${OFF}"]}
-- a.env --
IN_FILE=1
`).Variables()
	equal(t, err, nil)
	equal(t, names, []string{"NEEDED", "SET"})
}

func TestASecretIsKnownByTheVariableThatItCameFrom(t *testing.T) {
	t.Setenv("NOTES_TOKEN", "hunter22")
	t.Setenv("TEAM", "north")
	up := mustLoad(t, `upstreams: {a: {command: x, args: ["${NOTES_TOKEN}", "${TEAM}"]}}`).Upstreams[0]
	equal(t, up.Redactor()("hunter22 of north"), "[redacted] of north")
}

func TestAnUpstreamThatCannotStartKeepsItsToolsHidden(t *testing.T) {
	up := mustLoad(t, `upstreams: {a: {command: x, env_file: missing.env, prefix: p_, exclude: [b]}}`).Upstreams[0]
	contains(t, up.Err, "env_file")
	equal(t, up.Prefix, new("p_"))
	equal(t, up.Curation, gateway.Curation{Exclude: []string{"b"}})
}

func TestOneCommandInTwoProjectsIsTwoServers(t *testing.T) {
	draft := &Draft{userfile.File{Name: "c.yaml", Text: []byte(`upstreams: {a: {command: x, cwd: one}}`)}}
	equal(t, draft.HasServer("a", Entry{Command: "x", Cwd: "one", Timeout: "1s"}), true)
	equal(t, draft.HasServer("a", Entry{Command: "x", Cwd: "two"}), false)
	equal(t, draft.HasServer("a", Entry{Command: "x", Cwd: "one", EnvFile: "two.env"}), false)
}
