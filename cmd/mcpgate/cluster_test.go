package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/pgtest"
	"github.com/mcpgate/mcpgate/internal/wire"
)

const clusterConfig = `
listen: 127.0.0.1:0
list_wait: 1m
ledger: ${DATABASE}
upstreams:
  bank: {url: "${BANK}"}
policy:
  rules:
    - {name: no-frozen, effect: deny, when: args.to == "frozen"}
    - {effect: ask, when: args.to == "abroad"}
    - {effect: allow, groups: [staff]}
`

// A cluster is two mcpgate processes behind a round-robin balancer.
type cluster struct {
	database *pgtest.Server
	bank     *bank
	replicas []*replica
	balancer string
	balanced atomic.Int64
	tokens   map[string]string // by the caller's name
}

type replica struct {
	url  string
	log  *mcptest.Log
	kill func()
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{database: pgtest.New(t), bank: newBank(t), tokens: map[string]string{}}
	for _, name := range []string{"alice", "bob"} {
		c.tokens[name] = strings.TrimSpace(c.run(t, "token", "create", name, "--group", "staff"))
	}
	c.replicas = []*replica{c.serve(t), c.serve(t)}
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		next, _ := url.Parse(c.replicas[c.balanced.Add(1)%2].url) // The replica printed it.
		r.Out.URL.Scheme, r.Out.URL.Host = next.Scheme, next.Host
	}})
	t.Cleanup(balancer.Close)
	c.balancer = balancer.URL + "/mcp"
	return c
}

// command has a home and a file of its own, as if on another machine.
func (c *cluster) command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command("mcpgate", args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "DATABASE=" + c.database.URL(), "BANK=" + c.bank.url, "GORACE=atexit_sleep_ms=0"}
	if err := os.WriteFile(filepath.Join(cmd.Dir, "mcpgate.yaml"), []byte(clusterConfig), 0o600); err != nil {
		t.Fatal(err)
	}
	return cmd
}

func (c *cluster) run(t *testing.T, args ...string) string {
	t.Helper()
	cmd := c.command(t, args...)
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", args, err)
	}
	return string(output)
}

func (c *cluster) serve(t *testing.T) *replica {
	t.Helper()
	cmd, r := c.command(t, "serve"), &replica{log: &mcptest.Log{}}
	cmd.Stderr = r.log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	r.kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // It says only that the process was killed.
	})
	t.Cleanup(func() {
		r.kill()
		if t.Failed() {
			t.Log(r.log)
		}
	})
	announcement := regexp.MustCompile(`listening url=(\S+)\s`)
	waitUntil(t, "the replica listens", func() bool { return announcement.MatchString(r.log.String()) })
	r.url = announcement.FindStringSubmatch(r.log.String())[1]
	return r
}

func waitUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

// A bank is an upstream that counts its payments to each account.
type bank struct {
	url  string
	mu   sync.Mutex
	paid map[string]int
	held map[string]context.Context
}

func newBank(t *testing.T) *bank {
	b := &bank{paid: map[string]int{}, held: map[string]context.Context{}}
	s := server.NewMCPServer("bank", "1")
	s.AddTool(mcp.NewTool("pay", mcp.WithString("to")), func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		account := r.GetString("to", "")
		b.mu.Lock()
		b.paid[account]++
		held := b.held[account]
		b.mu.Unlock()
		if held != nil {
			<-held.Done()
		}
		return mcp.NewToolResultText("paid " + account), nil
	})
	listening := httptest.NewServer(server.NewStreamableHTTPServer(s))
	t.Cleanup(listening.Close)
	b.url = listening.URL
	return b
}

// hold keeps payments to an account from being answered until release.
func (b *bank) hold(t *testing.T, account string) (release func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held[account], release = context.WithCancel(t.Context())
	return release
}

func (b *bank) calls(account string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.paid[account]
}

// A client is stateless until it has a session.
type client struct{ url, token, session string }

func (c *cluster) client(url, caller string) client { return client{url: url, token: c.tokens[caller]} }

func (c client) handshake(t *testing.T, query string) client {
	t.Helper()
	c.url += query
	answer, header, err := c.post(t.Context(), wire.MethodInitialize, `"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test"}`)
	if c.session = header.Get(wire.HeaderSession); c.session == "" {
		t.Fatalf("no session: %s, %v", answer, err)
	}
	return c
}

// send takes the members of the params, and returns the status and the body.
func (c client) send(t *testing.T, method, members string) string {
	t.Helper()
	answer, _, err := c.post(t.Context(), method, members)
	if err != nil {
		t.Error(err)
	}
	return answer
}

func (c client) post(ctx context.Context, method, members string) (string, http.Header, error) {
	params, err := wire.ParseObject([]byte("{" + members + "}"))
	if err != nil {
		return "", nil, err
	}
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Authorization": {"Bearer " + c.token}}
	if c.session != "" {
		header.Set(wire.HeaderSession, c.session)
	} else if method != wire.MethodInitialize {
		meta := params.Object("_meta").With(wire.MetaRevision, wire.String(string(wire.Stateless))).With(wire.MetaCapabilities, []byte(`{"elicitation":{}}`))
		params = params.With("_meta", meta.JSON())
		header.Set(wire.HeaderRevision, string(wire.Stateless))
		header.Set("Mcp-Method", method)
		if name := params.Text("name"); name != "" {
			header.Set("Mcp-Name", name)
		}
	}
	body := wire.Message{ID: []byte("1"), Method: method, Params: params.JSON()}.JSON()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, strings.NewReader(string(body)))
	if err != nil {
		return "", nil, err
	}
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, answer), response.Header, err
}
