package gateway

import (
	"encoding/base64"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/auth/authtest"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

func basic(password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+password))
}

func TestNothingGetsThroughWithoutItsOwnCredential(t *testing.T) {
	g := startAuthGateway(t)
	// Each bad credential would be all-powerful, but for its one fault.
	groups := []string{"keepers", "operators"}
	type claims = authtest.Claims
	good := map[string]string{
		"token": g.token(ledger.Token{Name: "keeper", Groups: groups, Operator: true}),
		"JWT":   g.issuer.Sign(claims{"groups": groups}),
	}
	bad := map[string]string{
		"no token":       "",
		"made-up token":  "mcpgate_" + strings.Repeat("A", 26),
		"expired token":  g.token(ledger.Token{Name: "expired", Groups: groups, Operator: true, Expires: time.Now()}),
		"revoked token":  g.token(ledger.Token{Name: "revoked", Groups: groups, Operator: true}),
		"expired JWT":    g.issuer.Sign(claims{"groups": groups, "exp": time.Now().Unix() - 1}),
		"wrong audience": g.issuer.Sign(claims{"groups": groups, "aud": "https://other.example/mcp"}),
		"wrong issuer":   g.issuer.Sign(claims{"groups": groups, "iss": "https://other.example"}),
		"unsigned":       g.issuer.Unsigned(claims{"groups": groups}),
	}
	others := map[string]string{"another keeper": g.token(ledger.Token{Name: "peer", Groups: groups[:1]}), "another's JWT": g.issuer.Sign(claims{"sub": "bob"})}
	g.revoke("revoked")

	for kind, owner := range good {
		session := g.session("Bearer " + owner)
		inSession, stateless := requestsForData(session)
		hunt := func() {
			for _, k := range slices.Concat(inSession, stateless) {
				if status, _, body := g.try(k, "Bearer "+owner); !strings.Contains(body, "treasure") {
					t.Errorf("the owner's %s: %v got %d %s", kind, k, status, body)
				}
			}
		}
		hunt() // which also leaves an answer to replay
		uses := g.vault.uses.Load()
		refused := func(who, authorization string, want int, requests ...[]httpRequest) {
			for _, k := range slices.Concat(requests...) {
				status, header, body := g.try(k, authorization)
				if want != 0 && status != want || strings.Contains(body, "treasure") || status == http.StatusUnauthorized && header.Get("WWW-Authenticate") == "" {
					t.Errorf("%s: %v got %d %s", who, k, status, body)
				}
			}
		}

		onSession := slices.Concat(inSession, sessionRequests(session))
		rest := []httpRequest{
			handshakeRequest(), listenRequest(), statelessRequest("server/discover", "", ""),
			{method: "PUT", path: "/mcp"}, {method: "HEAD", path: "/mcp"}, {method: "GET", path: "/mcp/unknown"},
			{"POST", "/mcp?access_token=" + owner, inSession[0].body, session},
		}
		for who, token := range bad {
			refused(who, strings.TrimSuffix("Bearer "+token, "Bearer "), http.StatusUnauthorized, alsoScoped(onSession, stateless, rest), operatorRequests())
		}
		refused("a password", basic(owner), http.StatusUnauthorized, alsoScoped(onSession, stateless, rest))
		for who, token := range others {
			refused(who, "Bearer "+token, http.StatusNotFound, alsoScoped(onSession))
			refused(who, "Bearer "+token, http.StatusForbidden, operatorRequests())
			refused(who, basic(token), http.StatusUnauthorized, operatorRequests())
		}
		// In a stranger's own requests, it is the policy that stands in the way.
		stranger := "Bearer " + others["another's JWT"]
		ownSession, _ := requestsForData(g.session(stranger))
		refused("a stranger", stranger, 0, alsoScoped(ownSession, stateless, []httpRequest{handshakeRequest(), statelessRequest("server/discover", "", "")}))

		if got := g.vault.uses.Load(); got != uses {
			t.Errorf("%d refused requests reached the upstream", got-uses)
		}
		hunt() // The session is none the worse.
		for _, authorization := range []string{"Bearer " + owner, basic(owner)} {
			if status, _, body := g.try(httpRequest{method: "GET", path: "/metrics"}, authorization); status != http.StatusOK {
				t.Errorf("an operator's %s got %d %s", kind, status, body)
			}
		}
	}

	for _, path := range []string{"/healthz", "/readyz", "/.well-known/oauth-protected-resource/mcp/vault"} {
		if status, _, body := g.try(httpRequest{method: "GET", path: path}, ""); status != http.StatusOK || strings.Contains(body, "treasure") {
			t.Errorf("%s, which is public, gave %d %s", path, status, body)
		}
	}

	_, _, metrics := g.try(httpRequest{method: "GET", path: "/metrics"}, "Bearer "+good["token"])
	g.Close()
	places := map[string]string{"the upstream": g.vault.saw.String(), "the log": g.log.String(), "the metrics": metrics}
	if err := filepath.WalkDir(g.state, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // A folder has none.
		places[path] = string(data)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	for _, tokens := range []map[string]string{good, bad, others} {
		for kind, token := range tokens {
			for place, text := range places {
				if token != "" && strings.Contains(text, token) {
					t.Errorf("%s reached %s", kind, place)
				}
			}
		}
	}
}

func TestAReplayIsOnlyForItsCaller(t *testing.T) {
	g := startAuthGateway(t)
	call := statelessRequest("tools/call", "vault__open", `"name":"vault__open",`, "Idempotency-Key", "same")
	for _, step := range []struct{ caller, want string }{{"alice", "treasure 1"}, {"bob", "treasure 2"}, {"alice", "treasure 1"}, {"bob", "treasure 2"}} {
		if _, _, body := g.try(call, "Bearer "+g.issuer.Sign(authtest.Claims{"sub": step.caller, "groups": "keepers"})); !strings.Contains(body, step.want) {
			t.Errorf("%s got %s, want %s", step.caller, body, step.want)
		}
	}
	// That name stands for the user of stdio.
	if status, _, body := g.try(call, "Bearer "+g.issuer.Sign(authtest.Claims{"sub": ledger.Local, "groups": "keepers"})); status != http.StatusUnauthorized {
		t.Errorf("got %d %s", status, body)
	}
}

func TestRevokingEndsStreams(t *testing.T) {
	g := startAuthGateway(t)
	authorization := "Bearer " + g.token(ledger.Token{Name: "keeper", Groups: []string{"keepers"}})
	var streams []io.Reader
	for _, k := range []httpRequest{{"GET", "/mcp", "", g.session(authorization)}, listenRequest()} {
		response := g.open(k, "Authorization", authorization)
		defer response.Body.Close()
		if kind := response.Header.Get("Content-Type"); kind != "text/event-stream" {
			t.Fatalf("%v got %d %s", k, response.StatusCode, kind)
		}
		streams = append(streams, response.Body)
	}
	g.revoke("keeper")
	if _, err := io.Copy(io.Discard, io.MultiReader(streams...)); err != nil {
		t.Error(err)
	}
}

func TestAReloadCanRequireCredentialsButNotWaiveThem(t *testing.T) {
	g := &authGateway{t: t, issuer: authtest.NewIssuer(t)}
	g.Gateway, _ = start(t, Config{})
	handler := httptest.NewServer(g.Handler())
	defer handler.Close()
	g.url = handler.URL
	for i, step := range []struct {
		oidc              *OIDC
		anonymous, signed int
	}{
		{nil, http.StatusOK, http.StatusOK},
		{&OIDC{Issuer: g.issuer.URL, Audience: authtest.Audience}, http.StatusUnauthorized, http.StatusOK},
		{nil, http.StatusUnauthorized, http.StatusUnauthorized},
	} {
		err := g.Reload(Config{Auth: Auth{OIDC: step.oidc}})
		anonymous, _, _ := g.try(handshakeRequest(), "")
		signed, _, _ := g.try(handshakeRequest(), "Bearer "+g.issuer.Sign(nil))
		if err != nil || anonymous != step.anonymous || signed != step.signed {
			t.Errorf("step %d: got %d and %d, %v", i, anonymous, signed, err)
		}
	}
}

func TestAWebClientCanDiscoverHowToAuthenticate(t *testing.T) {
	g := startAuthGateway(t)
	for _, step := range []struct {
		method, path string
		status       int
	}{
		{"OPTIONS", "/mcp", http.StatusNoContent},
		{"POST", "/mcp", http.StatusUnauthorized},
		{"OPTIONS", "/.well-known/oauth-protected-resource/mcp", http.StatusNoContent},
		{"GET", "/.well-known/oauth-protected-resource/mcp", http.StatusOK},
		{"GET", "/.well-known/oauth-protected-resource", http.StatusOK},
		{"GET", "/.well-known/oauth-authorization-server", http.StatusNotFound},
	} {
		status, header, body := g.try(httpRequest{step.method, step.path, "", []string{"Origin", "https://app.example"}}, "")
		if status != step.status || header.Get("Access-Control-Allow-Origin") != "https://app.example" {
			t.Errorf("%v got %d %v %s", step, status, header, body)
		}
		if status == http.StatusUnauthorized && !slices.Contains(header.Values("Access-Control-Expose-Headers"), "WWW-Authenticate") {
			t.Error("a page cannot read the challenge")
		}
		if status, _, _ := g.try(httpRequest{step.method, step.path, "", []string{"Origin", "https://other.example"}}, ""); status != http.StatusForbidden {
			t.Errorf("%v from another origin got %d", step, status)
		}
	}
}
