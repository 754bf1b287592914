package config

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/policy"
)

func TestPolicyIsCompiled(t *testing.T) {
	p := mustLoad(t, `
upstreams: {files: {command: x}}
policy:
  preset: read-only
  rules:
    - {name: own, effect: allow, claims: {org.Team: "ops-*"}, upstreams: [files], tools: [write_*], when: args.n < 3}
  limits:
    - {name: slow, callers: [bot], rate: 1/90s, per: caller}
`).Gateway(nil).Policy
	view := p.For(policy.Caller{Name: "bot", Claims: json.RawMessage(`{"org":{"Team":"ops-1"}}`)})
	write := policy.Target{Kind: policy.Tool, Upstream: "files", Name: "write_file"}
	read := policy.Target{Kind: policy.Tool, Upstream: "files", Name: "read_file", ReadOnly: true}
	equal(t, view.Decide(write, []byte(`{"n":2}`)).Rule, "own")
	equal(t, view.Decide(write, []byte(`{"n":3}`)).Rule, "default")
	equal(t, p.For(policy.Caller{}).Decide(write, []byte(`{"n":2}`)).Rule, "default")
	equal(t, view.Decide(read, nil).Rule, "read-only")
	_, wait := new(policy.Meter).Take(time.Now(), view, write, read)
	equal(t, wait, 90*time.Second)
	equal(t, mustLoad(t, "upstreams: {}").Gateway(nil).Policy, nil)
}

func TestNoSlipInAPolicyFailsOpen(t *testing.T) {
	const rules = "upstreams: {files: {command: x}}\npolicy:\n  rules:\n    - effect: allow\n      "
	for file, want := range map[string]string{
		"policy:\n#  preset: read-only":                         "mcpgate.yaml:1: policy: this is empty",
		"policy: {limits: [{rate: 1/s}]}":                       "policy: a policy with no rules",
		"policy: {rules: [{tools: [a]}]}":                       "policy.rules[0]: a rule needs an effect",
		`{"mcpServers": {}, "Policy": {"preset": "read-only"}}`: `Policy: unknown key; did you mean "policy"?`,
		"policy: {preset: readonly}":                            `did you mean "read-only"?`,
		rules + "callers:":                                      "mcpgate.yaml:5: policy.rules[0].callers: this is empty",
		rules + "groups: []":                                    "policy.rules[0].groups: this is empty",
		rules + "when: ${UNSET_HERE:-}":                         "policy.rules[0].when: this is empty",
		rules + "when: arg.x":                                   "mcpgate.yaml:5: policy.rules[0].when: at 1:1 of the condition: undeclared reference",
		rules + "tools: [files__write_*]":                       "write `upstreams: [files]` and `tools: [\"write_*\"]`",
		rules + "read_only: false":                              "false does not pick the tools that write",
		rules + "name: a\n  limits: [{rate: 10}]":               `policy.limits[0].rate: "10" is not a rate`,
		rules + "name: a\n  limits: [{rate: 1/s, name: a}]":     `mcpgate.yaml:6: policy.limits[0].name: the name "a" is taken`,
		`{"mcpServers": {}, "policy": {"rules": [{"effect": "allow", "users": ["a"]}]}}`: "policy.rules[0].users: unknown key",
	} {
		_, err := load(t, file)
		contains(t, err, want)
	}
	contains(t, mustLoad(t, rules+"upstreams: [file]").Warnings[0], `no upstream is named "file"; did you mean "files"?`)
}

func TestEveryKeyOfAPolicyIsDocumented(t *testing.T) {
	_, page, _ := strings.Cut(readReference(t, "settings.md"), "\n## `policy`\n")
	page, _, _ = strings.Cut(page, "\n## `upstreams")
	for _, section := range []any{&policySection{}, &policyRule{}, &policyLimit{}} {
		for _, f := range fieldsOf(section) {
			if !strings.Contains(page, "`"+f.key+"`") {
				t.Errorf("docs/reference/settings.md does not mention the policy's `%s`", f.key)
			}
		}
	}
}

func TestThePolicyPagesExamplesLoad(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/reference/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllSubmatch(page, -1)
	for _, example := range examples {
		if mustLoad(t, string(example[1])).Gateway(nil).Policy == nil {
			t.Errorf("no policy in:\n%s", example[1])
		}
	}
	equal(t, len(examples) > 0, true)
}
