package gateway

import (
	"slices"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/policy"
)

func TestThePolicyCoversPromptsAndResources(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	g, _ := start(t, Config{ListWait: time.Minute, StateDir: t.TempDir(), Upstreams: []Upstream{stdioUpstream("up", command)}, Policy: mustPolicy(t, []policy.Rule{
		{Name: "hidden", Effect: policy.Deny, Match: policy.Match{Tools: []string{"*"}, Prompts: []string{"secret"}, Resources: []string{"doc:///keys/*"}}},
		{Name: "no-prod", Effect: policy.Deny, Match: policy.Match{Prompts: []string{"review"}}, When: `args.branch == "prod"`},
		{Name: "salaries", Effect: policy.Ask, Match: policy.Match{Resources: []string{"doc:///pay"}}},
	}, policy.Limit{Name: "once", Match: policy.Match{Prompts: []string{"*"}}, Calls: 1, Period: 24 * time.Hour})})
	server := command.Accept()
	server.Answer(server.Expect(`…"initialize"…`), `{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"prompts":{},"resources":{"subscribe":true},"completions":{}}}`)
	server.Expect(`…initialized…`)
	server.List(toolWith("erase", "path"))
	server.Answer(server.Expect(`…"prompts/list"…`), `{"prompts":[{"name":"secret"},{"name":"review","arguments":[{"name":"branch"}]}]}`)
	p := initialize(t, g, canAsk)

	// The server must see nothing but what is written here, so a step without it was refused.
	for _, step := range []struct{ method, params, server, want string }{
		{"tools/call", `"name":"up__erase"`, "", `…"error"…unknown tool…`},
		{"prompts/list", "", "", `…"prompts":[{"name":"up__review","arguments":[{"name":"branch"}],"_meta":{"mcpgate/origin":{"upstream":"up","prompt":"review"}}}]…`},
		{"prompts/get", `"name":"up__secret"`, "", `…unknown prompt \"up__secret\"; list…`},
		{"completion/complete", `"ref":{"type":"ref/prompt","name":"up__secret"},"argument":{"name":"a","value":""}`, "", `…unknown prompt…`},
		{"prompts/get", `"name":"up__review","arguments":{"branch":"pro\u0064"}`, "", `…"code":-32600…"data":{"mcpgate/rejection":{"id":…"rule":"no-prod"…`},
		{"prompts/get", `"name":"up__review","arguments":{"branch":"dev"}`, `{"messages":[]}`, `…"result":{"messages":[]}}`},
		{"prompts/get", `"name":"up__review","arguments":{"branch":"dev"}`, "", `…"reason":"rate_limited"…"retry_after_ms":…`},
		{"resources/list", "", `{"resources":[{"uri":"doc:///keys/a","name":"a"},{"uri":"doc:///b","name":"b"}]}`, `…"resources":[{"uri":"doc:///b","name":"b"}]…`},
		{
			"resources/templates/list", "", `{"resourceTemplates":[{"uriTemplate":"doc:///keys/{name}","name":"a"},{"uriTemplate":"doc:///{folder}/{name}","name":"b"}]}`,
			`…"resourceTemplates":[{"uriTemplate":"doc:///{folder}/{name}","name":"b"}]…`,
		},
		{"resources/read", `"uri":"doc:///b/../%6beys/a"`, "", `…Resource not found…`},
		{"resources/subscribe", `"uri":"doc:///keys/a"`, "", `…Resource not found…`},
		{"resources/read", `"uri":"doc:///"`, `{"contents":[{"uri":"doc:///keys/a","text":"k"},{"uri":"doc:///b","text":"b"}]}`, `…"contents":[{"uri":"doc:///b","text":"b"}]…`},
		{"completion/complete", `"ref":{"type":"ref/resource","uri":"doc:///keys/{name}"},"argument":{"name":"name","value":""}`, "", `…unknown resource template…`},
		{
			"completion/complete", `"ref":{"type":"ref/resource","uri":"doc:///{folder}/{name}"},"argument":{"name":"folder","value":""}`,
			`{"completion":{"values":["keys","notes"],"total":2}}`, `…"completion":{"values":["notes"]}…`,
		},
		{
			"completion/complete", `"ref":{"type":"ref/resource","uri":"doc:///{folder}/{name}"},"argument":{"name":"name","value":""},"context":{"arguments":{"folder":"keys"}}`,
			`{"completion":{"values":["a"]}}`, `…"completion":{"values":[]}…`,
		},
	} {
		if p.request(step.method, step.params); step.server != "" {
			server.Answer(server.Expect(`…"method":"`+step.method+`"…`), step.server)
		}
		p.next(step.want)
	}

	p.request("resources/read", `"uri":"doc:///pay"`)
	p.Answer(p.next(`…Allow the resource doc:///pay of up?…`), `{"action":"decline"}`)
	p.next(`…"reason":"not_confirmed"…`)

	// A change below an allowed URI must not name a hidden one.
	p.request("resources/subscribe", `"uri":"doc:///"`)
	server.Answer(server.Expect(`…"resources/subscribe"…`), `{}`)
	p.next(`…"result":{}}`)
	for _, uri := range []string{"doc:///keys/a", "doc:///"} {
		server.Send(`{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"` + uri + `"}}`)
	}
	p.next(`…"params":{"uri":"doc:///"}}`)

	records, err := g.audit.Ledger.Calls.List(t.Context(), ledger.Filter{Outcomes: []ledger.Outcome{ledger.Denied}}, 100)
	var got []string
	for _, r := range slices.Backward(records) {
		got = append(got, r.Tool+" "+r.Violations[0].Rule)
	}
	if want := []string{
		"up__erase hidden", "prompt:secret hidden", "prompt:secret hidden", "prompt:review no-prod", "prompt:review once",
		"resource:doc:///b/../%6beys/a hidden", "resource:doc:///keys/a hidden", "template:doc:///keys/{name} hidden", "resource:doc:///pay salaries",
	}; err != nil || !slices.Equal(got, want) {
		t.Errorf("recorded %q, %v", got, err)
	}
}
