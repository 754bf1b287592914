package gateway

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
)

const payTool = `{"name":"pay","inputSchema":{"type":"object","properties":{
	"to account":{"type":"integer"},"dryRun":{"type":"boolean"},
	"labels":{"type":"object","additionalProperties":{"type":"string"}},"note":{}}}}`

// startWithPolicy starts a gateway with a policy, before one upstream named "up".
func startWithPolicy(t *testing.T, cfg Config, rules []policy.Rule, limits ...policy.Limit) (*Gateway, *mcptest.Peer) {
	t.Helper()
	var err error
	if cfg.Policy, err = policy.New(rules, limits); err != nil {
		t.Fatal(err)
	}
	command := mcptest.NewStdioServer(t)
	cfg.ListWait, cfg.Upstreams = time.Minute, []Upstream{stdioUpstream("up", command)}
	g, _ := start(t, cfg)
	server := command.Accept()
	server.Handshake()
	server.List(`{"name":"look","inputSchema":{"type":"object","properties":{}},"annotations":{"readOnlyHint":true}}`,
		toolWith("erase", "path"), strings.ReplaceAll(payTool, "\n", ""))
	return g, server
}

// wantForwarded also shows that nothing reached the upstream before this call.
func wantForwarded(t *testing.T, g *Gateway, server *mcptest.Peer, caller Caller, tool, arguments string) {
	t.Helper()
	call := callAsync(t, g, caller, "up__"+tool, arguments)
	server.Answer(server.Expect(`…"name":"`+tool+`","arguments":`+arguments+`…`), `{"content":[]}`)
	wantMatch(t, <-call, `{"content":[]…`)
}

func TestWhatACallerMayNeverUseLooksUnknown(t *testing.T) {
	g, server := startWithPolicy(t, Config{}, []policy.Rule{
		{Effect: policy.Allow, Match: policy.Match{Groups: []string{"admins"}}},
		{Effect: policy.Allow, Match: policy.Match{Tools: []string{"pay"}}, When: `args.dryRun`},
		{Effect: policy.Allow, Match: policy.Match{ReadOnly: true}},
	})
	wantListed(t, g, "up__look", "up__pay")
	// Neither bad arguments nor a near miss may give the tool away.
	for _, name := range []string{"up__erase", "up__erasee", "erase"} {
		wantMatch(t, <-callAsync(t, g, Caller{}, name, `{"bad":1}`), `unknown tool "`+name+`"; list the tools to see their names`)
	}
	_, err := g.CheckCall(t.Context(), Caller{}, Call{Name: "up__erase"})
	if denial, ok := errors.AsType[*Denial](err); !ok || denial.Rule != policy.DefaultRule || !errors.Is(err, ErrUnknownTool) {
		t.Errorf("a check gave %#v", err)
	}
	wantForwarded(t, g, server, Caller{Groups: []string{"admins"}}, "erase", `{"path":"a"}`)
}

func TestNoAliasEncodingOrRepairGetsRoundARule(t *testing.T) {
	g, server := startWithPolicy(t, Config{OnMismatch: seal.MismatchRepair}, []policy.Rule{
		{Name: "account", Effect: policy.Deny, When: `args[?"to account"].orValue(0) == 9007199254740993`, Message: "It is frozen."},
		{Name: "label", Effect: policy.Deny, When: `args.?labels.?env.orValue("") == "prod"`},
		{Name: "note", Effect: policy.Deny, When: `has(args.note) && args.note.urgent`},
		{Name: "real", Effect: policy.Deny, When: `!args.?dryRun.orValue(true)`},
		{Effect: policy.Allow},
	})
	for arguments, rule := range map[string]string{
		`{"to_account":9007199254740993}`:                "account",
		`{"to account":"9007199254740993"}`:              "account",
		`{"labels":[{"key":"env","value":"pro\u0064"}]}`: "label",
		`{"note":"{\"urgent\":true}"}`:                   "note",
		`{"note":"{}"}`:                                  "note", // an error denies
		`{"dry_run":"false"}`:                            "real",
	} {
		wantMatch(t, <-callAsync(t, g, Caller{}, "up__pay", arguments),
			`…"text":"Not executed: …"isError":true…"reason":"denied","violations":[{"path":"","rule":"`+rule+`",…`)
	}
	wantMatch(t, <-callAsync(t, g, Caller{}, "up__pay", `{"to_account":9007199254740993}`), `…denies it: It is frozen.\n…`)
	call := callAsync(t, g, Caller{}, "up__pay", `{"to_account":9007199254740992}`)
	server.Answer(server.Expect(`…"arguments":{"to account":9007199254740992}…`), `{}`)
	wantMatch(t, <-call, `{}`)
}

func TestAConditionThatFailsDoesNotQuoteAFixedArgument(t *testing.T) {
	b := newBank(t, nil)
	b.cfg.Upstreams[0].Curation.Overrides = map[string]Override{"pay": {Schema: &seal.Overrides{Fix: map[string]json.RawMessage{"toAccount": json.RawMessage(`"hunter2"`)}}}}
	b.cfg.Policy = mustPolicy(t, []policy.Rule{{Name: "known", Effect: policy.Allow, When: `{"savings": true}[args.toAccount]`}})
	told := pay(t, b.gateway(), Caller{}, `{"cents":1}`, "")
	wantMatch(t, told, `…denies what it cannot judge…"rule":"known"…`)
	if all := told + b.recorded("denied")[0].Violations[0].Message; strings.Contains(all, "hunter2") {
		t.Error(all)
	}
}

func TestARateLimitSaysHowLongToWait(t *testing.T) {
	g, server := startWithPolicy(t, Config{}, []policy.Rule{{Effect: policy.Allow}}, policy.Limit{Name: "daily", Calls: 1, Period: 24 * time.Hour})
	a, b := Caller{Name: "a"}, Caller{Name: "b"}
	// Neither a check nor a rejected call uses the allowance up.
	if _, err := g.CheckCall(t.Context(), a, Call{Name: "up__look"}); err != nil {
		t.Fatal(err)
	}
	wantMatch(t, <-callAsync(t, g, a, "up__look", `{"bad":1}`), `…"reason":"invalid_arguments"…`)
	wantForwarded(t, g, server, a, "look", `{}`)

	refusal := <-callAsync(t, g, a, "up__look", `{}`)
	wantMatch(t, refusal, `…Not executed: …Wait 2…, then call the tool again.…"reason":"rate_limited"…"rule":"daily"…`)
	var result struct {
		Meta map[string]struct {
			Wait int64 `json:"retry_after_ms"`
		} `json:"_meta"`
	}
	err := json.Unmarshal([]byte(refusal), &result)
	if wait := time.Duration(result.Meta["mcpgate/rejection"].Wait) * time.Millisecond; err != nil || wait < 23*time.Hour || wait > 24*time.Hour {
		t.Errorf("told to wait %s, %v", wait, err)
	}
	wantForwarded(t, g, server, a, "erase", `{"path":"a"}`)
	wantForwarded(t, g, server, b, "look", `{}`)
}

func TestAGlobThatMatchesNoToolIsLoggedOnce(t *testing.T) {
	b := newBank(t, nil)
	b.cfg.Policy = mustPolicy(t, []policy.Rule{{Effect: policy.Ask, Match: policy.Match{Tools: []string{"p?y", "pya"}}}})
	g, log := start(t, b.cfg)
	pay(t, g, Caller{}, `{}`, "") // It waits for the upstream.
	if err := g.Reload(b.cfg); err != nil {
		t.Fatal(err)
	}
	wantMatch(t, log.String(), `…policy.rules[0].tools: \"pya\" matches no tool…`)
	if n := strings.Count(log.String(), "matches no tool"); n != 1 {
		t.Errorf("logged %d times", n)
	}
}
