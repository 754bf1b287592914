package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/loopback"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// anthropicVersion is the one that @anthropic-ai/sdk 1.25.0 sends.
const anthropicVersion = "2026-10-21"

// apis says what sets each format's API apart.
var apis = map[Format]struct {
	profile               seal.Profile
	keyVariable           string
	base, version, method string
	completionKeys        []string // of which a model's response has one
}{
	Anthropic:       {seal.Anthropic, "ANTHROPIC_API_KEY", "https://api.anthropic.com", "v1", "messages", []string{"content"}},
	OpenAIResponses: {seal.OpenAI, "OPENAI_API_KEY", "https://api.openai.com", "v1", "responses", []string{"output"}},
	OpenAIChat:      {seal.OpenAI, "OPENAI_API_KEY", "https://api.openai.com", "v1", "chat/completions", []string{"choices"}},
	Gemini:          {seal.Gemini, "GEMINI_API_KEY", "https://generativelanguage.googleapis.com", "v1beta", "models/MODEL:generateContent", []string{"candidates", "usageMetadata"}},
}

// KeyVariable names the variable that the provider's own SDK reads its key from.
func (f Format) KeyVariable() string { return apis[f].keyVariable }

// Endpoint returns where a request for a model goes. The base is written as the
// provider's SDK takes it, and is the provider's own if empty.
func (f Format) Endpoint(base, model string) (*url.URL, error) {
	own, version := apis[f].base, apis[f].version
	method := strings.Replace(apis[f].method, "MODEL", url.PathEscape(strings.TrimPrefix(model, "models/")), 1)
	u, err := url.Parse(cmp.Or(base, own))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("not an address such as %s", own)
	}
	if u.Scheme == "http" && !loopback.Host(u.Hostname()) {
		return nil, fmt.Errorf("the key would travel to %s in the clear; use https", u.Host)
	}
	// Only OpenAI's SDK has the version in its base, where others may put any path.
	path := strings.TrimSuffix(u.Path, "/")
	if strings.HasSuffix(path, "/"+version) || path != "" && f.Profile() == seal.OpenAI {
		version = ""
	}
	return u.JoinPath(version, method), nil
}

// request returns the request that asks a question with one tool on offer.
func (p *Prober) request(tool Tool, q question) (http.Header, []byte) {
	header := http.Header{"Content-Type": {"application/json"}}
	model, tools := wire.String(p.Model), p.Format.Declare([]Tool{tool}, p.Profile)
	messages := fmt.Sprintf(`[{"role":"user","content":%s}]`, wire.String(q.text))
	switch p.Format {
	case Anthropic:
		header.Set("X-Api-Key", p.Key)
		header.Set("Anthropic-Version", anthropicVersion)
		return header, fmt.Appendf(nil, `{"model":%s,"max_tokens":%d,"messages":%s,"tools":%s}`, model, q.tokens, messages, tools)
	case Gemini:
		header.Set("X-Goog-Api-Key", p.Key)
		mode := "AUTO"
		if tool.Strict {
			mode = "VALIDATED"
		}
		return header, fmt.Appendf(nil, `{"contents":[{"role":"user","parts":[{"text":%s}]}],"generationConfig":{"maxOutputTokens":%d},`+
			`"tools":%s,"toolConfig":{"functionCallingConfig":{"mode":%q}}}`, wire.String(q.text), q.tokens, tools, mode)
	}
	header.Set("Authorization", "Bearer "+p.Key)
	if p.Format == OpenAIChat {
		var effort string
		if p.Format.NeedsReasoningOff(p.Model) {
			effort = `"reasoning_effort":"none",`
		}
		return header, fmt.Appendf(nil, `{"model":%s,%s"max_completion_tokens":%d,"messages":%s,"tools":%s}`, model, effort, q.tokens, messages, tools)
	}
	return header, fmt.Appendf(nil, `{"model":%s,"max_output_tokens":%d,"store":false,"input":%s,"tools":%s}`, model, q.tokens, messages, tools)
}

// A reply is a provider's response, read whole.
type reply struct {
	status int
	header http.Header
	body   wire.Object // nil if it is no JSON object
	raw    []byte
}

// isCompletion tells a model's response from any other page that comes with 200.
func (a reply) isCompletion(f Format) bool {
	has := func(key string) bool { return a.body.Get(key) != nil }
	return a.status == http.StatusOK && slices.ContainsFunc(apis[f].completionKeys, has) && wire.Absent(a.body.Get("error"))
}

// message returns the provider's message, which all three keep in one place. Ollama's is the error itself.
func (a reply) message() string {
	return cmp.Or(a.body.Object("error").Text("message"), a.body.Text("error"), strings.TrimSpace(string(a.raw)), http.StatusText(a.status))
}

// transient leaves out a spent quota, which OpenAI also answers with 429.
func (a reply) transient() bool {
	return a.status >= 500 || a.status == http.StatusTooManyRequests && a.body.Object("error").Text("code") != "insufficient_quota"
}

// delay returns how long the provider asks the client to wait, if it says.
func (a reply) delay() (time.Duration, bool) {
	if d, err := time.ParseDuration(a.header.Get("Retry-After-Ms") + "ms"); err == nil {
		return d, true
	}
	if seconds, err := strconv.ParseFloat(a.header.Get("Retry-After"), 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, 1e6) * float64(time.Second)), true
	}
	if at, err := http.ParseTime(a.header.Get("Retry-After")); err == nil {
		return time.Until(at), true
	}
	var details []struct{ RetryDelay string } // google.rpc.RetryInfo
	_ = json.Unmarshal(a.body.Object("error").Get("details"), &details)
	for _, detail := range details {
		if d, err := time.ParseDuration(detail.RetryDelay); err == nil {
			return d, true
		}
	}
	return 0, false
}
