package gateway

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

const bankToken = "s3cr3t-of-the-bank"

// A bank is an HTTP upstream with one tool, pay, that counts its calls.
type bank struct {
	t    *testing.T
	cfg  Config
	paid atomic.Int32
	// latest is the last call, with its header.
	latest atomic.Pointer[string]
}

// newBank's answer returns the response's "result" or "error" member. If it is
// nil, each call gets the next receipt.
func newBank(t *testing.T, answer func(r *http.Request, n int32) string) *bank {
	b := &bank{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request, _ := wire.ParseObject(body)
		member := `"error":{"code":-32601,"message":"no such method"}`
		switch method := request.Text("method"); {
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		case request.Get("id") == nil:
			w.WriteHeader(http.StatusAccepted)
			return
		case method == wire.MethodInitialize:
			member = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bank","version":"1"}}`
		case method == wire.MethodListTools:
			member = `"result":{"tools":[{"name":"pay","inputSchema":{"type":"object","properties":{"cents":{"type":"integer"},"toAccount":{"type":"string"}},"required":["cents"]}}]}`
		case method == wire.MethodCallTool:
			b.latest.Store(new(fmt.Sprint(string(body), r.Header)))
			n := b.paid.Add(1)
			if member = receipt(n); answer != nil {
				member = answer(r, n)
			}
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.Get("id"), member)
	}))
	t.Cleanup(server.Close)
	b.cfg = Config{StateDir: t.TempDir(), Upstreams: []Upstream{{Config: upstreams.Config{
		Name: "bank", URL: server.URL, Headers: map[string]string{"Authorization": "Bearer " + bankToken},
	}}}}
	return b
}

func receipt(n int32) string {
	return fmt.Sprintf(`"result":{"content":[{"type":"text","text":"receipt %d"}]}`, n)
}

// gateway starts one more gateway on the bank's ledger.
func (b *bank) gateway() *Gateway {
	g, _ := start(b.t, b.cfg)
	return g
}

func (b *bank) wantPaid(want int32) {
	b.t.Helper()
	if got := b.paid.Load(); got != want {
		b.t.Errorf("the upstream got %d calls, want %d", got, want)
	}
}

// recorded reads the ledger as another process would, the earliest first.
func (b *bank) recorded(outcomes string) []ledger.Record {
	b.t.Helper()
	l, err := ledger.OpenExisting(b.t.Context(), ledger.Config{Dir: b.cfg.StateDir})
	if err != nil {
		b.t.Fatal(err)
	}
	defer l.Close()
	latest, err := l.Calls.List(b.t.Context(), ledger.Filter{}, 1000)
	var records []ledger.Record
	var got []string
	for _, r := range slices.Backward(latest) {
		records, got = append(records, r), append(got, string(r.Outcome))
	}
	if err != nil || strings.Join(got, " ") != outcomes {
		b.t.Fatalf("recorded %q, %v; want %s", got, err, outcomes)
	}
	return records
}

// pay returns the result, or the text of the error.
func pay(t *testing.T, g *Gateway, caller Caller, arguments, meta string) string {
	result, err := g.CallTool(t.Context(), caller, Call{Name: "bank__pay", Arguments: json.RawMessage(arguments), Meta: json.RawMessage(meta)})
	if err != nil {
		return err.Error()
	}
	return string(result)
}

// payOverHTTP makes a stateless call, with pairs of header names and values.
func payOverHTTP(t *testing.T, g *Gateway, arguments, meta string, header ...string) string {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost/mcp", strings.NewReader(
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"bank__pay","arguments":`+arguments+`,"_meta":{`+meta+
			`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`))
	header = append(header, "Content-Type", "application/json", "Accept", "application/json, text/event-stream",
		"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "bank__pay")
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	w := httptest.NewRecorder()
	g.Handler().ServeHTTP(w, r)
	return w.Body.String()
}
