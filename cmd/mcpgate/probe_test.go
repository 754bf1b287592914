package main

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const probeKey = "sk-mock-1234"

// The requests of @anthropic-ai/sdk 1.25.0, openai 7.79.0 and @google/genai
// 3.6.1, as far as a probe needs them. The mock refuses any other field.
type (
	mockMessage struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	mockFunction struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Parameters  jsontext.Value `json:"parameters"`
		Strict      bool           `json:"strict"`
	}
	messagesRequest struct {
		Model     string        `json:"model"`
		MaxTokens int           `json:"max_tokens"`
		Messages  []mockMessage `json:"messages"`
		Tools     [1]struct {
			Name        string         `json:"name"`
			Description string         `json:"description"`
			InputSchema jsontext.Value `json:"input_schema"`
			Strict      bool           `json:"strict"`
		} `json:"tools"`
	}
	responsesRequest struct {
		Model           string        `json:"model"`
		MaxOutputTokens int           `json:"max_output_tokens"`
		Store           bool          `json:"store"`
		Input           []mockMessage `json:"input"`
		Tools           [1]struct {
			Type string `json:"type"`
			mockFunction
		} `json:"tools"`
	}
	chatRequest struct {
		Model               string        `json:"model"`
		ReasoningEffort     string        `json:"reasoning_effort"`
		MaxCompletionTokens int           `json:"max_completion_tokens"`
		Messages            []mockMessage `json:"messages"`
		Tools               [1]struct {
			Type     string       `json:"type"`
			Function mockFunction `json:"function"`
		} `json:"tools"`
	}
	generateContentRequest struct {
		Contents []struct {
			Role  string `json:"role"`
			Parts []struct {
				Text string `json:"text"`
			} `json:"parts"`
		} `json:"contents"`
		GenerationConfig struct {
			MaxOutputTokens int `json:"maxOutputTokens"`
		} `json:"generationConfig"`
		Tools [1]struct {
			FunctionDeclarations [1]struct {
				Name                 string         `json:"name"`
				Description          string         `json:"description"`
				Parameters           jsontext.Value `json:"parameters"`
				ParametersJSONSchema jsontext.Value `json:"parametersJsonSchema"`
			} `json:"functionDeclarations"`
		} `json:"tools"`
		ToolConfig struct {
			FunctionCallingConfig struct {
				Mode string `json:"mode"`
			} `json:"functionCallingConfig"`
		} `json:"toolConfig"`
	}
)

// readProbe returns a request's one tool, and the body of a completion.
func readProbe(r *http.Request) (tool mockFunction, completion string, err error) {
	decode := func(into any) { err = json.UnmarshalRead(r.Body, into, json.RejectUnknownMembers(true)) }
	var whole bool
	bearer := r.Header.Get("Authorization") == strings.TrimSpace("Bearer "+os.Getenv("OPENAI_API_KEY"))
	switch r.Method + " " + r.URL.Path {
	case "POST /v1/messages":
		var q messagesRequest
		decode(&q)
		tool, completion = mockFunction{Name: q.Tools[0].Name, Parameters: q.Tools[0].InputSchema, Strict: q.Tools[0].Strict}, `{"type":"message","content":[]}`
		whole = r.Header.Get("X-Api-Key") == probeKey && r.Header.Get("Anthropic-Version") != "" && q.Model != "" && q.MaxTokens > 0 && len(q.Messages) > 0
	case "POST /v1/responses":
		var q responsesRequest
		decode(&q)
		tool, completion = q.Tools[0].mockFunction, `{"object":"response","error":null,"output":[]}`
		whole = bearer && q.Model != "" && q.Tools[0].Type == "function" && len(q.Input) > 0
	case "POST /v1/chat/completions":
		var q chatRequest
		decode(&q)
		tool, completion = q.Tools[0].Function, `{"object":"chat.completion","choices":[]}`
		whole = bearer && q.Model != "" && q.Tools[0].Type == "function" && len(q.Messages) > 0 &&
			(q.ReasoningEffort == "none") == slices.Contains([]string{"gpt-5.6-sol", "openai/gpt-6"}, q.Model)
	case "POST /v1beta/models/gemini-3-pro:generateContent":
		var q generateContentRequest
		decode(&q)
		d := q.Tools[0].FunctionDeclarations[0]
		tool = mockFunction{Name: d.Name, Parameters: append(d.Parameters, d.ParametersJSONSchema...), Strict: q.ToolConfig.FunctionCallingConfig.Mode == "VALIDATED"}
		completion = `{"candidates":[]}`
		whole = r.Header.Get("X-Goog-Api-Key") == probeKey && len(q.Contents) > 0 && !bytes.Contains(d.Parameters, []byte("additionalProperties"))
	}
	if err == nil && (!whole || tool.Name == "" || !tool.Parameters.IsValid()) {
		err = fmt.Errorf("%s %s lacks something", r.Method, r.URL)
	}
	return tool, completion, err
}

// A mockRule gives the status and message of an error, or 0 for a completion,
// whose body is then the message if there is one.
type mockRule func(request int, tool mockFunction) (status int, message string)

// runProbe probes two tools against a mock of its own, and counts the requests.
func runProbe(t *testing.T, rule mockRule, args ...string) (output string, code, requests int) {
	t.Helper()
	var count atomic.Int32
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tool, body, err := readProbe(r)
		if err != nil {
			t.Error(err)
		}
		status, message := rule(int(count.Add(1)), tool)
		if status == 0 {
			body = cmp.Or(message, body)
		} else {
			quoted, _ := json.Marshal(message)
			body = fmt.Sprintf(`{"error":{"message":%s,"code":%[1]s}}`, quoted)
		}
		w.Header().Set("Retry-After", "0.01")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(cmp.Or(status, http.StatusOK))
		fmt.Fprint(w, body)
	}))
	defer mock.Close()

	file := filepath.Join(t.TempDir(), "tools.json")
	tools := `[{"name":"plain","inputSchema":{"type":"object","properties":{"a":{"type":"string"}},"required":["a"]}},
		{"name":"disputed","inputSchema":{"type":"object","properties":{"a":{"type":"string","minLength":2}},"required":["a"]}}]`
	if err := os.WriteFile(file, []byte(tools), 0o600); err != nil {
		t.Fatal(err)
	}
	stdout, stderr, code := runInProcess(t, append([]string{"probe", "--base-url", mock.URL, "--tools", file}, args...)...)
	return stdout + stderr, code, int(count.Load())
}

func chatCall(arguments string) string {
	return fmt.Sprintf(`{"choices":[{"message":{"tool_calls":[{"type":"function","function":{"name":"plain","arguments":%q}}]}}]}`, arguments)
}

func TestProbe(t *testing.T) {
	for _, variable := range []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"} {
		t.Setenv(variable, probeKey)
	}
	when := func(status int, message string, applies func(int, mockFunction) bool) mockRule {
		return func(n int, tool mockFunction) (int, string) {
			if applies(n, tool) {
				return status, message
			}
			return 0, ""
		}
	}
	always := func(int, mockFunction) bool { return true }
	disputed := func(_ int, tool mockFunction) bool { return bytes.Contains(tool.Parameters, []byte(`"minLength"`)) }
	onlyStrict := when(400, "strict was off", func(_ int, tool mockFunction) bool { return !tool.Strict })

	for name, c := range map[string]struct {
		args           string
		rule           mockRule
		code, requests int
		want           string
	}{
		"anthropic": {"--model claude-opus-5", onlyStrict, 0, 3,
			`^Sending 3 requests.*\[1/2\] accepted plain: no whole call came.*\[2/2\] accepted disputed.*accepted 2 of 2.*2 untested\nmodels:\n  - model: "claude-opus-5"\n    profile: anthropic\n    strict: true\n$`},
		"responses":    {"--model gpt-5", onlyStrict, 0, 3, `profile: openai\n    strict: true`},
		"former flag":  {"--model local --format openai-chat", onlyStrict, 0, 3, `strict: true`},
		"chat":         {"--model local --api openai-chat", onlyStrict, 0, 3, `profile: openai\n    strict: true`},
		"gemini":       {"--model gemini-3-pro", onlyStrict, 0, 3, `profile: gemini\n    strict: true`},
		"gemini exact": {"--model gemini-3-pro --profile exact --tool plain", onlyStrict, 0, 2, `^Sending 2 .*profile: exact\n    strict: true`},
		"one keyword": {"--model claude-opus-5 --profile exact", when(400, "minLength\x1b[2J is not supported", disputed), 1, 3,
			`accepted plain.*refused  disputed: minLength\\u001b\[2J is not supported.*strict: false`},
		"json": {"--model gpt-5 --json", when(400, "no", disputed), 1, 3, `^\{.*"verdict": "refused",\s+"status": 400,\s+"message": "no".*"strict": false`},
		"no strict mode": {"--model gpt-4", when(400, "strict is not supported", func(_ int, tool mockFunction) bool { return tool.Strict }), 1, 2,
			`only with strict off.*strict is not supported.*strict: false`},
		"rate limit":          {"--model gpt-5", when(429, "slow down", func(n int, _ mockFunction) bool { return n == 2 || n == 3 }), 0, 5, `strict: true.*HTTP 429; waiting 10ms`},
		"lasting limit":       {"--model gpt-5", when(429, "slow down", always), 1, 6, `try again later\s+slow down\n$`},
		"spent quota":         {"--model gpt-5", when(429, "insufficient_quota", always), 1, 1, `insufficient_quota\n$`},
		"bad key":             {"--model gpt-5", when(401, "Incorrect key "+probeKey, always), 1, 1, `check OPENAI_API_KEY\s+Incorrect key \[key\]\n$`},
		"400 for anything":    {"--model gemini-3-pro", when(400, "API key not valid", always), 1, 2, `on.\nmcpgate: .*even the simplest request with HTTP 400: API key not valid\n$`},
		"failing provider":    {"--model gpt-5", when(500, "oops", disputed), 1, 8, `unknown  disputed: oops\nHTTP 500[^\n]*: oops\n.*the row is not settled`},
		"no completion":       {"--model gpt-5", when(200, "a proxy's page", always), 1, 1, `HTTP 200 and no completion`},
		"redirect":            {"--model gpt-5", when(307, "", always), 1, 1, `HTTP 307`},
		"dry run":             {"--model gpt-5 --dry-run", onlyStrict, 0, 0, `^Would send 3 requests`},
		"reasoning off":       {"--model gpt-5.6-sol --api openai-chat", onlyStrict, 0, 3, `strict: true`},
		"reasoning off later": {"--model openai/gpt-6 --api openai-chat", onlyStrict, 0, 3, `strict: true`},
		"reasoning as it is":  {"--model gpt-5.5 --api openai-chat", onlyStrict, 0, 3, `strict: true`},
		"open weights":        {"--model qwen3:8b", onlyStrict, 0, 3, `profile: local\n    strict: true`},
		"no server named":     {"--model qwen3:8b --base-url= --dry-run", onlyStrict, 2, 0, `say where it is served`},
		"enforced": {"--model qwen3", when(0, chatCall(`{"a":"mcpgate_probe"}`), always), 0, 3,
			`accepted plain: enforced\n.*disputed: no whole call.*1 enforced, 0 not enforced, 1 untested`},
		"not enforced": {"--model qwen3", when(0, chatCall(`{"a":"","mcpgate_probe":1}`), always), 1, 3, `accepted plain: not enforced`},
		"not enforced by Claude": {"--model claude-opus-5 --json", when(0, `{"content":[{"type":"tool_use","name":"plain","input":{"mcpgate_probe":1}}]}`, always), 1, 3,
			`"verdict": "accepted",\s+"status": 200,\s+"enforcement": "not_enforced"`},
		"call cut short":  {"--model qwen3", when(0, chatCall(`{"a":"`), always), 0, 3, `2 untested`},
		"call left empty": {"--model qwen3", when(0, chatCall(`{}`), always), 0, 3, `2 untested`},
		"unknown family":  {"--model local", onlyStrict, 2, 0, `name its API with --api`},
	} {
		t.Run(name, func(t *testing.T) {
			output, code, requests := runProbe(t, c.rule, strings.Fields(c.args)...)
			if code != c.code || requests != c.requests || !regexp.MustCompile("(?s)"+c.want).MatchString(output) {
				t.Errorf("exit code %d after %d requests; want %d after %d, and %s in\n%s", code, requests, c.code, c.requests, c.want, output)
			}
		})
	}

	t.Run("over Anthropic's budget by itself", func(t *testing.T) {
		var fields []string
		for i := range 25 {
			fields = append(fields, fmt.Sprintf(`"p%d":{"type":"string"}`, i))
		}
		file := filepath.Join(t.TempDir(), "wide.json")
		if err := os.WriteFile(file, []byte(`[{"name":"wide","inputSchema":{"properties":{`+strings.Join(fields, ",")+`}}}]`), 0o600); err != nil {
			t.Fatal(err)
		}
		refused := when(400, "too many", func(_ int, tool mockFunction) bool { return tool.Name == "wide" })
		for model, want := range map[string]string{"claude-opus-5": "strict: true", "gpt-5": "strict: false"} {
			if output, code, _ := runProbe(t, refused, "--model", model, "--tools", file); code != 1 || !strings.Contains(output, want) {
				t.Errorf("exit code %d; want 1, and %s in\n%s", code, want, output)
			}
		}
	})

	t.Run("what local decoders are known to fail on", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "known.json")
		const schema = `{"properties":{"id":{"type":"string","pattern":"^\\d+$"},"note":{"type":"string","maxLength":2000},"n":{"type":"integer","minimum":1}}}`
		if err := os.WriteFile(file, []byte(`[{"name":"t","inputSchema":`+schema+`}]`), 0o600); err != nil {
			t.Fatal(err)
		}
		const warning = "over /properties/id/pattern, /properties/note/maxLength; --profile local"
		for profile, want := range map[string]bool{"exact": true, "openai": true, "local": false} {
			if output, _, _ := runProbe(t, onlyStrict, "--model", "qwen3", "--profile", profile, "--tools", file); strings.Contains(output, warning) != want {
				t.Errorf("under %s, want a warning: %t\n%s", profile, want, output)
			}
		}
	})

	t.Setenv("OPENAI_API_KEY", "x")
	if output, _, _ := runProbe(t, when(400, "max exceeded", disputed), "--model", "gpt-5"); !strings.Contains(output, "max exceeded") {
		t.Errorf("a stand-in for a key garbled the provider's words:\n%s", output)
	}

	t.Setenv("OPENAI_API_KEY", "")
	if output, code, _ := runProbe(t, onlyStrict, "--model", "qwen3"); code != 0 {
		t.Errorf("a local server needs no key: exit code %d\n%s", code, output)
	}
	if output, code, requests := runProbe(t, onlyStrict, "--model", "gpt-5"); code != 2 || requests != 0 || !strings.Contains(output, "OPENAI_API_KEY is not set") {
		t.Errorf("with no key: exit code %d after %d requests\n%s", code, requests, output)
	}
}
