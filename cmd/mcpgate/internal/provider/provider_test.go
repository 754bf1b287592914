package provider

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

func TestCalls(t *testing.T) {
	const (
		use      = `{"type":"tool_use","id":"t","name":"a","input":{"n":1.0}}`
		toolCall = `{"id":"c","type":"function","function":{"name":"a","arguments":"{\"n\":1.0}"}}`
		item     = `{"type":"function_call","call_id":"c","name":"a","arguments":"{\"n\":1.0}"}`
		one      = `a{"n":1.0}`
	)
	for record, want := range map[string]string{
		`{"name":"a","arguments":{"n":1.0}}`: one,
		`{"name":"a"}`:                       "a",
		use:                                  one,
		toolCall:                             one,
		item:                                 one,
		"[" + use + "," + item + "]":         one + one,

		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":"{}"}}`:           `a"{}"`,
		`{"type":"message","role":"assistant","content":[{"type":"text","text":"x"},` + use + `]}`:        one,
		`{"type":"assistant","message":{"content":[` + use + `]}}`:                                        one,
		`{"choices":[{"message":{"content":null,"function_call":null,"tool_calls":[` + toolCall + `]}}]}`: one,
		`{"custom_id":"1","response":{"body":{"output":[{"type":"reasoning"},` + item + `]}}}`:            one,
		`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"a","args":{"n":1.0}}}]}}]}`:         one,

		`{"model":"m","input":[{"role":"user","content":"x"},` + item + `,{"type":"function_call_output","output":[` + use + `]}]}`: one,
		`{"model":"m","input":"x"}`: "",
		`{"contents":[{"role":"model","parts":[{"functionCall":{"name":"a","args":{"n":1.0}}}]},{"parts":[{"functionResponse":{"name":"a","response":` + use + `}}]}]}`: one,
		`{"steps":[{"type":"thought"},{"type":"function_call","name":"a","arguments":{"n":1.0}},{"type":"function_result","name":"a","result":` + use + `}]}`:           one,
		`{"type":"custom_tool_call","name":"a","input":"{\"n\":1.0}"}`:                                                                                                  one,
		`{"type":"custom_tool_call","name":"apply_patch","input":"*** Begin"}`:                                                                                          `apply_patch{"input":"*** Begin"}`,
		`{"tool_calls":[{"type":"custom","custom":{"name":"a","input":"x"}}]}`:                                                                                          `a{"input":"x"}`,
		`{"type":"custom_tool_call_output","output":[` + use + `]}`:                                                                                                     "",
		`{"calls":[{"tool":"a","arguments_digest":"d","arguments":{"n":1.0}},{"tool":"b","arguments_digest":"d","parent_id":"1"}]}`:                                     one,
		`{"tool":"a","arguments_digest":"d","arguments":{"n":"…"},"arguments_truncated":true}`:                                                                          "a",
		`{"name":"a","input":{"n":1}}`: "error: not a call",

		// No call inside a message passes unjudged.
		`{"content":[{"type":"mcp_tool_use","name":"a","input":{"n":1.0}}]}`:         one,
		`{"content":[{"toolUse":{"name":"a","input":{"n":1.0}}}]}`:                   one,
		`{"output":[{"type":"mcp_call","name":"a","arguments":"{\"n\":1.0}"}]}`:      one,
		`{"role":"model","parts":[{"function_call":{"name":"a","args":{"n":1.0}}}]}`: one,
		`{"role":"assistant","tool_calls":[{"function":{"arguments":"{}"}}]}`:        `error: a call needs a "name"`,

		// What the contract must judge reaches it as it was written.
		`{"type":"tool_use","name":"a","input":{"n":1,"n":2}}`:           `a{"n":1,"n":2}`,
		`{"type":"tool_use","name":"a","input":{"content":` + use + `}}`: `a{"content":` + use + `}`,
		`{"type":"function_call","name":"a","arguments":"{\"n"}`:         `a{"n`,

		`{"role":"user","content":[{"type":"tool_result","content":[` + use + `]}]}`: "",
		`{"jsonrpc":"2.0","id":1,"result":{}}`:                                       "",

		`[` + use + `,{"type":"tool_use","input":{}}]`:                one + `error: a call needs a "name"`,
		`{"type":"function","function":{"name":"a","parameters":{}}}`: "error: not a call",
		`{"name":"a","params":{"n":1}}`:                               "error: not a call",
		`{"choices":[{"delta":{"tool_calls":[]}}]}`:                   "error: a piece of a stream",
		`{"name":"a","name":"b"}`:                                     `error: the key "name" appears twice`,
		`{`:                                                           "error: JSON over several lines",
		`data: {}`:                                                    "error: not a JSON object",
		strings.Repeat("[", 99) + strings.Repeat("]", 99):             "error: not a call",
	} {
		calls, err := Calls([]byte(record))
		var got strings.Builder
		for _, call := range calls {
			fmt.Fprintf(&got, "%s%s", call.Name, call.Arguments)
		}
		if err != nil {
			fmt.Fprint(&got, "error: ", err)
		}
		if got := got.String(); got != want && (!strings.Contains(want, "error: ") || !strings.HasPrefix(got, want)) {
			t.Errorf("%s\n got %s\nwant %s", record, got, want)
		}
	}
}

func TestCost(t *testing.T) {
	const defs = `"$defs":{"p/q":{"properties":{"x":{"type":["string","null"]}}}}`
	for schema, want := range map[string]cost{
		`{"properties":{"anyOf":{"type":"string"},"b":{"type":"string"}},"required":["b"]}`:                      {1, 1, 0},
		`{"properties":{"a":{"items":{"anyOf":[{"properties":{"b":{}}},{"type":"null"}]}}},"required":["a"]}`:    {1, 1, 1},
		`{"properties":{"a":{"$ref":"#/$defs/p~1q"},"b":{"$ref":"#/$defs/p~1q"}},"required":["a"],` + defs + `}`: {1, 3, 2},
		`{"properties":{"a":{"$ref":"#"}}}`: {1, unbounded, 0},
	} {
		if got := costOf(Tool{Schema: json.RawMessage(schema)}); got != want {
			t.Errorf("%s: got %v, want %v", schema, got, want)
		}
	}
}

func TestToolsThatChangeThingsComeFirst(t *testing.T) {
	var tools []Tool
	for _, hints := range []string{`{"readOnlyHint":true}`, `{"destructiveHint":false}`, `{}`} {
		for range 8 {
			tool, _ := NewTool(fmt.Appendf(nil, `{"name":"t%d","annotations":%s,"inputSchema":{}}`, len(tools), hints))
			tools = append(tools, tool)
		}
	}
	var without []string
	for _, loose := range FitBudget(tools, []string{"t7"}) {
		without = append(without, loose.Name)
	}
	if got := fmt.Sprint(without); got != "[t3 t4 t5 t6]" {
		t.Errorf("went without strict: %s", got)
	}
}

func TestWarnings(t *testing.T) {
	tools := make([]Tool, 128)
	tools[0].Name = strings.Repeat("a", 54)
	if got := OpenAIChat.Warnings(tools, seal.OpenAI); got != nil {
		t.Errorf("at the limits: %q", got)
	}
	tools = append(tools, Tool{Name: strings.Repeat("b", 57)})
	got := strings.Join(OpenAIChat.Warnings(tools, seal.OpenAI), "\n")
	for _, want := range []string{"129 tools, and OpenAI takes 128", "VS Code takes 128", "Cursor cuts names over 56", "Gemini CLI cuts names over 54"} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in\n%s", want, got)
		}
	}
}

// Only strings are compared here: nothing is sent.
func TestEndpoint(t *testing.T) {
	for _, c := range []struct {
		format     Format
		base, want string
	}{
		{Anthropic, "http://127.0.0.1:1", "http://127.0.0.1:1/v1/messages"},
		{Anthropic, "http://localhost:1/claude/v1/", "http://localhost:1/claude/v1/messages"},
		{OpenAIResponses, "http://[::1]:1", "http://[::1]:1/v1/responses"},
		{OpenAIChat, "https://proxy.example/openai?v=2", "https://proxy.example/openai/chat/completions?v=2"},
		{Gemini, "http://127.0.0.1:1/", "http://127.0.0.1:1/v1beta/models/m:generateContent"},
		{Gemini, "http://proxy.example", "the key would travel to proxy.example in the clear; use https"},
		{OpenAIChat, "proxy.example", "not an address such as https://api.openai.com"},
	} {
		u, err := c.format.Endpoint(c.base, "models/m")
		got := fmt.Sprint(err)
		if err == nil {
			got = u.String()
		}
		if got != c.want {
			t.Errorf("%s at %s: got %s, want %s", c.format, c.base, got, c.want)
		}
	}
}

func TestDelay(t *testing.T) {
	retryInfo, _ := wire.ParseObject([]byte(`{"error":{"details":[{"@type":"x"},{"retryDelay":"34s"}]}}`))
	for want, a := range map[time.Duration]reply{
		7 * time.Second:        {header: http.Header{"Retry-After": {"7"}}},
		250 * time.Millisecond: {header: http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"250"}}},
		34 * time.Second:       {body: retryInfo},
		0:                      {header: http.Header{"Retry-After": {"soon"}}},
	} {
		if got, given := a.delay(); got != want || given != (want > 0) {
			t.Errorf("%v: got %s, %t; want %s", a.header, got, given, want)
		}
	}
	tomorrow := reply{header: http.Header{"Retry-After": {time.Now().Add(24 * time.Hour).UTC().Format(http.TimeFormat)}}}
	if got, _ := tomorrow.delay(); got.Round(time.Hour) != 24*time.Hour {
		t.Errorf("got %s for a date a day ahead", got)
	}
}
