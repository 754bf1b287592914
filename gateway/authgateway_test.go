package gateway

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/auth/authtest"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A vault is an upstream that puts the word "treasure" in all that it says.
type vault struct {
	uses atomic.Int32 // of its tool, prompt, resource and completions
	mu   sync.Mutex
	saw  bytes.Buffer // every request, with its header
}

func (v *vault) use() string { return fmt.Sprint("treasure ", v.uses.Add(1)) }

func (v *vault) CompletePromptArgument(context.Context, string, mcp.CompleteArgument, mcp.CompleteContext) (*mcp.Completion, error) {
	return &mcp.Completion{Values: []string{v.use()}}, nil
}

func (v *vault) start(t *testing.T) Upstream {
	s := server.NewMCPServer("vault", "1", server.WithInstructions("treasure"), server.WithCompletions(), server.WithPromptCompletionProvider(v))
	s.AddTool(mcp.NewTool("open", mcp.WithDescription("treasure")), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText(v.use()), nil
	})
	s.AddPrompt(mcp.NewPrompt("tell", mcp.WithPromptDescription("treasure")), func(context.Context, mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return mcp.NewGetPromptResult(v.use(), []mcp.PromptMessage{}), nil
	})
	read := func(_ context.Context, r mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
		return []mcp.ResourceContents{mcp.TextResourceContents{URI: r.Params.URI, Text: v.use()}}, nil
	}
	s.AddResource(mcp.NewResource("vault://map", "treasure"), read)
	s.AddResourceTemplate(mcp.NewResourceTemplate("vault://box/{n}", "treasure"), read)
	handler := server.NewStreamableHTTPServer(s)
	back := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		v.mu.Lock()
		fmt.Fprintln(&v.saw, r.URL, r.Header, string(body))
		v.mu.Unlock()
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(back.Close)
	return Upstream{Config: upstreams.Config{Name: "vault", URL: back.URL}}
}

// An authGateway lets the group "keepers" use a vault.
type authGateway struct {
	*Gateway
	t      *testing.T
	url    string
	state  string
	log    *mcptest.Log
	vault  vault
	issuer *authtest.Issuer
}

func startAuthGateway(t *testing.T) *authGateway {
	g := &authGateway{t: t, state: t.TempDir(), issuer: authtest.NewIssuer(t)}
	keepers, err := policy.New([]policy.Rule{{Effect: policy.Allow, Match: policy.Match{Groups: []string{"keepers"}}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	handler := httptest.NewUnstartedServer(nil)
	t.Cleanup(handler.Close)
	g.Gateway, g.log = start(t, Config{
		Upstreams: []Upstream{g.vault.start(t)}, Policy: keepers, StateDir: g.state, ListWait: time.Minute,
		Console: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "treasure") }),
		Ledger:  LedgerConfig{RecordArguments: "all"}, AllowedOrigins: []string{"https://app.example"},
		Auth: Auth{PublicURL: authtest.Audience, OIDC: &OIDC{Issuer: g.issuer.URL, OperatorGroup: "operators"}},
	})
	handler.Config.Handler = g.Handler()
	handler.Start()
	g.url = handler.URL
	return g
}

func (g *authGateway) token(token ledger.Token) string {
	secret, err := auth.Create(g.t.Context(), g.audit.Ledger, token)
	if err != nil {
		g.t.Fatal(err)
	}
	return secret
}

func (g *authGateway) revoke(name string) {
	if err := auth.Revoke(g.t.Context(), g.audit.Ledger, name); err != nil {
		g.t.Fatal(err)
	}
}

// A httpRequest is one HTTP request. Its header is a list of names and values.
type httpRequest struct {
	method, path, body string
	header             []string
}

func (g *authGateway) open(k httpRequest, header ...string) *http.Response {
	g.t.Helper()
	request, _ := http.NewRequestWithContext(g.t.Context(), k.method, g.url+k.path, strings.NewReader(k.body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	for pair := range slices.Chunk(slices.Concat(header, k.header), 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		g.t.Fatal(err)
	}
	return response
}

func (g *authGateway) try(k httpRequest, authorization string) (status int, header http.Header, body string) {
	g.t.Helper()
	response := g.open(k, "Authorization", authorization)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, response.Header, string(text)
}

func handshakeRequest() httpRequest {
	return httpRequest{"POST", "/mcp", `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`, nil}
}

func (g *authGateway) session(authorization string) []string {
	g.t.Helper()
	status, header, body := g.try(handshakeRequest(), authorization)
	if status != http.StatusOK {
		g.t.Fatalf("initialize: %d %s", status, body)
	}
	return []string{wire.HeaderSession, header.Get(wire.HeaderSession)}
}

// statelessRequest is a request of the revision without sessions. Its params end in a comma.
func statelessRequest(method, name, params string, header ...string) httpRequest {
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	if name != "" {
		header = append(header, "Mcp-Name", name)
	}
	return httpRequest{"POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{` + params + meta + `}}`,
		append(header, wire.HeaderRevision, "2026-07-28", "Mcp-Method", method)}
}

func listenRequest() httpRequest {
	return statelessRequest("subscriptions/listen", "", `"notifications":{"toolsListChanged":true},`)
}

// requestsForData are the requests that bring something back from the vault: in a
// session, in a batch, and without a session.
func requestsForData(session []string) (inSession, stateless []httpRequest) {
	for _, m := range []struct{ method, name, params, key string }{
		{method: "tools/list"},
		{method: "prompts/list"},
		{method: "resources/list"},
		{method: "resources/templates/list"},
		{"tools/call", "vault__open", `"name":"vault__open",`, ""},
		{"tools/call", "vault__open", `"name":"vault__open",`, "replayed"},
		{"prompts/get", "vault__tell", `"name":"vault__tell",`, ""},
		{"resources/read", "vault://map", `"uri":"vault://map",`, ""},
		{"resources/read", "vault://box/1", `"uri":"vault://box/1",`, ""},
		{"completion/complete", "", `"ref":{"type":"ref/prompt","name":"vault__tell"},"argument":{"name":"a","value":""},`, ""},
	} {
		var header []string
		if m.key != "" {
			header = []string{"Idempotency-Key", m.key}
		}
		body := `{"jsonrpc":"2.0","id":1,"method":"` + m.method + `","params":{` + strings.TrimSuffix(m.params, ",") + `}}`
		inSession = append(inSession, httpRequest{"POST", "/mcp", body, append(header, session...)}, httpRequest{"POST", "/mcp", "[" + body + "]", session})
		stateless = append(stateless, statelessRequest(m.method, m.name, m.params, header...))
	}
	return inSession, stateless
}

// sessionRequests are all else that can be done to a session.
func sessionRequests(session []string) []httpRequest {
	requests := []httpRequest{{"GET", "/mcp", "", session}, {"DELETE", "/mcp", "", session}}
	for _, message := range []string{
		`"id":1,"method":"ping"`,
		`"id":1,"method":"logging/setLevel","params":{"level":"debug"}`,
		`"id":1,"method":"resources/subscribe","params":{"uri":"vault://map"}`,
		`"id":1,"method":"resources/unsubscribe","params":{"uri":"vault://map"}`,
		`"method":"notifications/cancelled","params":{"requestId":1}`,
		`"id":1,"result":{"action":"accept"}`,
	} {
		requests = append(requests, httpRequest{"POST", "/mcp", `{"jsonrpc":"2.0",` + message + `}`, session})
	}
	return requests
}

// alsoScoped adds each request again, to the vault's own endpoint.
func alsoScoped(requests ...[]httpRequest) []httpRequest {
	all := slices.Concat(requests...)
	for _, k := range all {
		k.path = strings.Replace(k.path, "/mcp", "/mcp/vault", 1)
		all = append(all, k)
	}
	return all
}

func operatorRequests() (requests []httpRequest) {
	for _, path := range []string{"/", "/metrics", "/calls", "/calls/0", "/rates", "/upstreams/0", "/static/style.css", "/other"} {
		for _, method := range []string{"GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"} {
			requests = append(requests, httpRequest{method: method, path: path})
		}
	}
	return requests
}
