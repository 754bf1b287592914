package gateway

import (
	"database/sql"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/auth/authtest"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/policy"
)

func TestRequestsWaitForAHandshakeOnlyUntilTheTimeout(t *testing.T) {
	stuck := stdioUpstream("stuck", mcptest.NewStdioServer(t))
	stuck.Timeout = 50 * time.Millisecond
	r := &harness{t: t, cfg: Config{Upstreams: []Upstream{stuck}, StateDir: t.TempDir(), ListWait: -1}}
	r.Gateway, r.log = start(t, r.cfg)
	wantMatch(t, <-callAsync(t, r.Gateway, Caller{}, "stuck__t", ""), `…upstream \"stuck\"…still starting after 50ms…"outcome":"not_sent"…`)
	wantMatch(t, <-callAsync(t, r.Gateway, Caller{}, "other__t", ""), "unknown tool…")
	r.wantLedger(ledger.NotSent, ledger.Rejected)

	handler := httptest.NewServer(r.Handler())
	defer handler.Close()
	overHTTP := &authGateway{t: t, url: handler.URL}
	_, _, body := overHTTP.try(statelessRequest("prompts/get", "stuck__greet", `"name":"stuck__greet",`), "")
	wantMatch(t, body, `…"error"…still starting…`)
	_, _, body = overHTTP.try(statelessRequest("resources/read", "file:///a", `"uri":"file:///a",`), "")
	wantMatch(t, body, `…"error"…`)

	// A caller learns nothing of an upstream that the policy hides.
	r.cfg.Policy, _ = policy.New([]policy.Rule{{Effect: policy.Deny}}, nil)
	if err := r.Reload(r.cfg); err != nil {
		t.Fatal(err)
	}
	wantMatch(t, <-callAsync(t, r.Gateway, Caller{}, "stuck__t", ""), "unknown tool…")
}

func TestAToolThatWasSeenBeforeIsNotSentToAServerThatHangs(t *testing.T) {
	cfg, _, _ := remember(t, toolWith("a", "x"))
	cfg.Upstreams[0].Timeout = 50 * time.Millisecond
	g, _ := start(t, cfg)
	wantMatch(t, <-callAsync(t, g, Caller{}, "up__a", `{"x":"1"}`), `…still starting after 50ms…"outcome":"not_sent"…`)
}

func (g *authGateway) wantKeyed(key, credential, want string) {
	g.t.Helper()
	_, _, body := g.try(statelessRequest("tools/call", "vault__open", `"name":"vault__open",`, "Idempotency-Key", key), "Bearer "+credential)
	wantMatch(g.t, body, "…"+want+"…")
}

func TestTheNextHolderOfANameGetsNoReplays(t *testing.T) {
	g := startAuthGateway(t)
	for _, want := range []string{"treasure 1", "treasure 2"} {
		token := g.token(ledger.Token{Name: "alice", Groups: []string{"keepers"}})
		g.wantKeyed("same", token, want)
		g.wantKeyed("same", token, want)
		g.revoke("alice")
	}
	g.wantKeyed("same", g.issuer.Sign(authtest.Claims{"sub": "alice", "groups": "keepers"}), "treasure 3")
}

func TestALockedLedgerRefusesKeysAndIsNotReady(t *testing.T) {
	g := startAuthGateway(t)
	token := g.token(ledger.Token{Name: "alice", Groups: []string{"keepers"}})
	g.wantKeyed("before", token, "treasure 1")
	db, err := sql.Open("sqlite", filepath.Join(g.state, "ledger.db")+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	lock, err := db.Begin()
	if err != nil {
		t.Fatal(err)
	}
	g.wantKeyed("during", token, "ledger_unavailable")
	g.wantKeyed("before", token, "treasure 1")
	if status, _, body := g.try(httpRequest{method: "GET", path: "/readyz"}, ""); status != http.StatusServiceUnavailable {
		t.Errorf("/readyz says %d %s", status, body)
	}
	if err := lock.Rollback(); err != nil {
		t.Fatal(err)
	}
	g.wantKeyed("during", token, "treasure 2")
}
