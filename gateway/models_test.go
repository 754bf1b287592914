package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"pgregory.net/rapid"

	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

func wantRow(t *testing.T, cfg Config, caller Caller, want string) {
	t.Helper()
	table, err := NewModelTable(cfg)
	if err != nil {
		t.Fatal(err)
	}
	row, err := table.Resolve(caller)
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprintf("%s %t %s %s", row.Profile, *row.Strict, row.OnMismatch, row.IgnoreFields); got != want {
		t.Errorf("model %q, client %q: got %s, want %s", caller.Model, caller.Client, got, want)
	}
}

func TestBuiltInRows(t *testing.T) {
	for want, models := range map[string]string{
		"anthropic true":  "claude-opus-4-5-20251101 claude-sonnet-4-6 claude-haiku-4-5 Claude-Fable-5 anthropic/claude-opus-4.6 us.anthropic.claude-opus-5-v1:0",
		"anthropic false": "claude-3-5-sonnet-latest claude-opus-4-1 claude-opus-4-20250514 anthropic/claude-sonnet-4",
		"openai true":     "gpt-4o gpt-4.1-mini gpt-5.6 openai/gpt-6 o3 openai/o3-mini ft:gpt-4o:acme",
		"openai false":    "gpt-4 gpt-4-turbo gpt-3.5-turbo gpt-4o-2024-05-13",
		"gemini true":     "gemini-3-pro models/gemini-3.1-flash gemini-10-pro",
		"gemini false":    "gemini-2.5-flash google/gemini-1.5-pro",
		"strict true":     "olmo3 ollama/phi4",
		"local true": "qwen3:8b qwq qwen/qwen3-coder-30b Qwen/Qwen2.5-7B-Instruct hf.co/unsloth/Qwen3-4B-GGUF:Q4_K_M " +
			"llama3.3:70b ollama/llama4 codellama meta-llama/Llama-3.1-8B-Instruct meta-llama-3.1-8b-instruct " +
			"mistral-nemo mixtral:8x7b devstral:24b mistralai/Magistral-Small-2509 gemma3n:e4b google/gemma-3-27b-it " +
			"deepseek-r1:14b deepseek-ai/DeepSeek-V3.1 gpt-oss:20b openai/gpt-oss-120b glm4:9b zai-org/GLM-4.6 " +
			"kimi-k2:1t-cloud moonshotai/Kimi-K2-Instruct Qwen3-14B-Claude-4.5-Opus-Distill",
	} {
		for model := range strings.FieldsSeq(models) {
			wantRow(t, Config{}, Caller{Model: model}, want+" reject []")
		}
	}
	wantRow(t, Config{}, Caller{Model: "gpt-5", Client: "crush"}, "exact false reject []")
	// A local decoder compiles every schema, whether or not the client sets strict.
	wantRow(t, Config{}, Caller{Model: "qwen3:8b", Client: "opencode"}, "local true reject []")
	wantRow(t, Config{}, Caller{Model: "qwen3:8b", Client: "Roo Code"}, "anthropic false reject []")
	table, _ := NewModelTable(Config{})
	for _, row := range table.Rows() {
		if _, err := time.Parse("2006-01", row.Date); row.Origin == "built-in" && (err != nil || row.Source == "" || row.OnMismatch == seal.MismatchForgive) {
			t.Errorf("a built-in row needs a date and a source, and must not forgive: %+v", row)
		}
	}
}

func TestAGlobsBracesMustNest(t *testing.T) {
	for glob, valid := range map[string]bool{"{a,{b,c}}*": true, "a},{b": false, "{a": false, "[a": false} {
		if _, err := NewModelTable(Config{Models: []ModelRow{{Model: glob}}}); (err == nil) != valid {
			t.Errorf("%s: %v", glob, err)
		}
	}
}

func TestPrecedenceIsPerField(t *testing.T) {
	const geminiCLI = "gemini-cli-mcp-client"
	rows := []ModelRow{
		{Model: "gpt-5-nano", Client: "mine", Strict: new(false)},
		{Model: "gpt-5-*", OnMismatch: seal.MismatchRepair, IgnoreFields: []string{"a"}},
		{Model: "gpt-*", OnMismatch: seal.MismatchReject, Profile: seal.Strict},
		{Model: "plain", IgnoreFields: []string{}},
		{Model: "*", Client: "other", Profile: seal.Gemini},
	}
	own := Config{Models: rows, OnMismatch: seal.MismatchForgive, IgnoreFields: []string{"b"}}
	wantRow(t, own, Caller{Model: "gpt-5-nano", Client: "mine"}, "strict false repair [a]")
	wantRow(t, own, Caller{Model: "gpt-5-nano"}, "strict true repair [a]")
	wantRow(t, own, Caller{Model: "claude-opus-5"}, "anthropic true forgive [b]")
	wantRow(t, own, Caller{Client: "other"}, "strict true forgive [b]")
	wantRow(t, own, Caller{Model: "gpt-5", Profile: seal.Exact}, "exact false reject [b]")
	wantRow(t, own, Caller{Client: geminiCLI}, "exact false forgive [b wait_for_previous]")
	wantRow(t, own, Caller{Client: geminiCLI, Model: "plain"}, "exact false forgive []")

	wantRow(t, Config{}, Caller{Model: "gpt-5", Client: "codex-mcp-client"}, "exact false reject []")
	wantRow(t, Config{Profile: seal.OpenAI}, Caller{Client: "codex-mcp-client"}, "openai false reject []")
	wantRow(t, Config{Model: "gpt-5"}, Caller{}, "openai true reject []")
	wantRow(t, Config{Model: "gpt-5"}, Caller{Model: "claude-opus-5"}, "anthropic true reject []")
}

func TestModelInMetaIsOnlyForAttribution(t *testing.T) {
	for meta, want := range map[string]string{
		`{}`:                  "own",
		`{"mcpgate/model":7}`: "own",
		`{"x-codex-turn-metadata":{"model":"gpt-5"}}`:                     "gpt-5",
		`{"x-codex-turn-metadata":{"model":"gpt-5"},"mcpgate/model":"m"}`: "m",
	} {
		b := newBank(t, func(_ *http.Request, n int32) string { return receipt(n) })
		g := b.gateway()
		pay(t, g, Caller{Model: "own"}, oneCent, meta)
		g.Close()
		if got := b.recorded("ok")[0].Model; got != want {
			t.Errorf("%s: got %q, want %q", meta, got, want)
		}
	}

	g, _ := start(t, withSearch(t, Config{Models: []ModelRow{{Model: "lax", OnMismatch: seal.MismatchRepair}}}, new(atomic.Int32)))
	call := Call{Name: "up__search", Arguments: json.RawMessage(`{"Query":"a"}`), Meta: json.RawMessage(`{"mcpgate/model":"lax"}`)}
	result, _ := g.CallTool(t.Context(), Caller{}, call)
	wantMatch(t, string(result), "…Not executed…")
}

// withSearch adds an upstream whose one tool answers with its arguments.
func withSearch(t *testing.T, cfg Config, calls *atomic.Int32) Config {
	upstream := server.NewMCPServer("real", "1")
	schema := `{"type":"object","properties":{"query":{"type":"string"},"limit":{"type":"integer"}},"required":["query"]}`
	upstream.AddTool(mcp.NewToolWithRawSchema("search", "", json.RawMessage(schema)), func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		calls.Add(1)
		return mcp.NewToolResultText(string(r.Params.RawArguments)), nil
	})
	back := httptest.NewServer(server.NewStreamableHTTPServer(upstream))
	t.Cleanup(back.Close)
	cfg.ListWait, cfg.Upstreams = time.Minute, []Upstream{{Config: upstreams.Config{Name: "up", URL: back.URL}}}
	return cfg
}

func connectNaming(t *testing.T, url string, header map[string]string) *client.Client {
	t.Helper()
	c, err := client.NewStreamableHttpClient(url, transport.WithHTTPHeaders(header))
	if err == nil {
		t.Cleanup(func() { c.Close() })
		err = c.Start(t.Context())
	}
	if err == nil {
		_, err = c.Initialize(t.Context(), mcp.InitializeRequest{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestTwoModelsShareOneEndpoint(t *testing.T) {
	g, _ := start(t, withSearch(t, Config{}, new(atomic.Int32)))
	handler := httptest.NewServer(g.Handler())
	t.Cleanup(handler.Close)
	url := handler.URL + "/mcp"

	var callers sync.WaitGroup
	for _, c := range []struct {
		*client.Client
		required, arguments string
	}{
		{connectNaming(t, url+"?model=claude-opus-5", nil), "[query]", `{"query":"a"}`},
		{connectNaming(t, url, map[string]string{"Mcpgate-Model": "gpt-5"}), "[query limit]", `{"query":"a","limit":null}`},
		{connectNaming(t, url+"?model=gpt-5&profile=exact", nil), "[query]", `{"query":"a"}`},
	} {
		callers.Go(func() {
			list, err := c.ListTools(t.Context(), mcp.ListToolsRequest{})
			if err != nil || len(list.Tools) != 1 || fmt.Sprint(list.Tools[0].InputSchema.Required) != c.required {
				t.Errorf("want a contract that requires %s, got %+v, %v", c.required, list, err)
			}
			result, err := c.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "up__search", Arguments: json.RawMessage(c.arguments)}})
			if err != nil || mcp.GetTextFromContent(result.Content[0]) != `{"query":"a"}` {
				t.Errorf("%s arrived as %+v, %v", c.arguments, result, err)
			}
		})
	}
	callers.Wait()

	loose, err := client.NewStreamableHttpClient(url + "?profile=loose")
	if err == nil {
		defer loose.Close()
		_, err = loose.Initialize(t.Context(), mcp.InitializeRequest{})
	}
	wantMatch(t, fmt.Sprint(err), `…?profile= in the URL: unknown profile "loose"…`)
}

func TestRepairsAreStated(t *testing.T) {
	g, log := start(t, withSearch(t, Config{OnMismatch: seal.MismatchRepair, IgnoreFields: []string{"toolCallId"}}, new(atomic.Int32)))
	result := <-callAsync(t, g, Caller{Model: "m"}, "up__search", `{"query":"a","limit":"12345"}`)
	wantMatch(t, result, `…"text":"{\"query\":\"a\",\"limit\":12345}"},{"type":"text","text":"Note: …\n- /limit: …`)
	wantMatch(t, result, `…"mcpgate/repairs":[{"path":"/limit","rule":"unquoted","message":"…`)
	wantMatch(t, log.String(), `…call repaired…model=m repairs="unquoted at /limit"…`)

	if result := <-callAsync(t, g, Caller{}, "up__search", `{"query":"a","toolCallId":"7"}`); !strings.Contains(result, `{\"query\":\"a\"}`) || strings.Contains(result, "repair") {
		t.Errorf("an ignored key is dropped, and is no repair; got %s", result)
	}
}

func TestCheckCallSendsNothing(t *testing.T) {
	var calls atomic.Int32
	g, _ := start(t, withSearch(t, Config{}, &calls))
	checked, err := g.CheckCall(t.Context(), Caller{}, Call{Name: "up__search", Arguments: json.RawMessage(`{"query":"a","limit":null}`)})
	if err != nil || checked.Upstream != "up" || checked.Tool != "search" || string(checked.Arguments) != `{"query":"a"}` {
		t.Errorf("got %+v, %v", checked, err)
	}
	_, err = g.CheckCall(t.Context(), Caller{}, Call{Name: "up__search"})
	if _, ok := errors.AsType[*seal.Rejection](err); !ok || calls.Load() != 0 {
		t.Errorf("got %v, and %d calls at the upstream", err, calls.Load())
	}
}

func TestEveryFieldOfARowReachesTheTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		row := rapid.Make[ModelRow]().Draw(t, "row")
		if got := publicRow(row.internal()); !reflect.DeepEqual(got, row) {
			t.Errorf("%+v came back as %+v", row, got)
		}
	})
}
