package auth

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"go.uber.org/goleak"

	"github.com/mcpgate/mcpgate/internal/auth/authtest"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newGate(t *testing.T, l *ledger.Ledger, cfg Config) *Gate {
	t.Helper()
	tokens := func(context.Context) ([]ledger.Token, error) { return nil, nil }
	if l != nil {
		tokens = l.Tokens.List
	}
	g, err := New(cfg, tokens, slog.New(slog.NewTextHandler(t.Output(), nil)))
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func newLedger(t *testing.T) *ledger.Ledger {
	l, err := ledger.Open(t.Context(), ledger.Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func request(g *Gate, token string) *httptest.ResponseRecorder { return requestAt(g, "/mcp", token) }

func requestAt(g *Gate, path, token string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, "http://localhost"+path, nil)
	r.Header.Set("Authorization", "bearer "+token)
	w := httptest.NewRecorder()
	g.Callers(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(w, r)
	return w
}

func want(t *testing.T, got *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if got.Code != status || !strings.Contains(got.Body.String(), text) {
		t.Errorf("got %d %s, want %d with %q", got.Code, got.Body, status, text)
	}
}

// expireTokens makes the gate read the tokens again.
func expireTokens(g *Gate) {
	older := *g.tokens.last.Load()
	older.began = older.began.Add(-2 * tokenTTL)
	g.tokens.last.Store(&older)
}

// age makes what the gate knows of the issuer's keys older.
func age(g *Gate, by time.Duration) {
	older := *g.settings.Load().issuer.keys.last.Load()
	older.began, older.value.fetched = older.began.Add(-by), older.value.fetched.Add(-by)
	g.settings.Load().issuer.keys.last.Store(&older)
}

func TestTheFirstTokenTurnsAuthenticationOnPermanently(t *testing.T) {
	l := newLedger(t)
	g := newGate(t, l, Config{})
	want(t, request(g, ""), 200, "")
	secret, err := Create(t.Context(), l, ledger.Token{Name: "ci"})
	if err != nil {
		t.Fatal(err)
	}
	want(t, request(g, ""), 401, "mcpgate token create")
	want(t, request(g, secret), 200, "")
	want(t, request(g, hash(secret)), 401, "not one of this gateway's")
	if err := Revoke(t.Context(), l, "ci"); err != nil {
		t.Fatal(err)
	}
	want(t, request(g, secret), 401, "revoked")
	want(t, request(g, ""), 401, "")
	want(t, request(newGate(t, l, Config{}), ""), 401, "")
	want(t, request(newGate(t, newLedger(t), Config{Required: true}), ""), 401, "")
}

func TestEveryRequestIsRefusedWithoutTheLedger(t *testing.T) {
	l, issuer := newLedger(t), authtest.NewIssuer(t)
	open, withOIDC := newGate(t, l, Config{}), newGate(t, l, Config{OIDC: &OIDC{Issuer: issuer.URL, Audience: authtest.Audience}})
	want(t, request(open, ""), 200, "")
	want(t, request(withOIDC, issuer.Sign(nil)), 200, "")
	l.Close()
	expireTokens(open)
	expireTokens(withOIDC)
	want(t, request(open, ""), 503, "the ledger cannot be read")
	want(t, request(withOIDC, issuer.Sign(nil)), 503, "the ledger cannot be read")
}

func TestJWTs(t *testing.T) {
	l, issuer := newLedger(t), authtest.NewIssuer(t)
	if _, err := Create(t.Context(), l, ledger.Token{Name: "ci"}); err != nil {
		t.Fatal(err)
	}
	g := newGate(t, l, Config{PublicURL: authtest.Audience, OIDC: &OIDC{Issuer: issuer.URL}})
	otherKey, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	type claims = authtest.Claims
	for token, reason := range map[string]string{
		issuer.Sign(claims{"aud": []string{"other", authtest.Audience}}): "",
		issuer.Sign(claims{"nbf": time.Now().Unix() + 30}):               "",
		issuer.Sign(claims{"nbf": time.Now().Unix() + 86400}):            "not valid yet",
		issuer.Sign(claims{"exp": time.Now().Unix() - 1}):                "has expired",
		issuer.Sign(claims{"exp": nil}):                                  "no expiry",
		issuer.Sign(claims{"exp": "soon"}):                               "malformed",
		issuer.Sign(claims{"aud": nil}):                                  "audience",
		issuer.Sign(claims{"aud": authtest.Audience + "2"}):              "audience",
		issuer.Sign(claims{"aud": nil, "AUD": authtest.Audience}):        "audience",
		issuer.Sign(claims{"iss": issuer.URL + "/"}):                     "another issuer",
		issuer.Sign(claims{"sub": nil}):                                  "no sub claim",
		issuer.Sign(claims{"sub": "ci"}):                                 "belongs to one of mcpgate's own tokens",
		issuer.Unsigned(nil):                                             "public-key algorithm",
		"a.b.c":                                                          "public-key algorithm",

		issuer.SignWith(jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}, nil): "public-key algorithm",
		issuer.SignWith(jose.SigningKey{Algorithm: jose.ES256, Key: otherKey}, nil):         "not signed by the issuer",
	} {
		if reason == "" {
			want(t, request(g, token), 200, "")
		} else {
			want(t, request(g, token), 401, reason)
		}
	}
}

func TestClaimsMakeAnIdentity(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	type claims = authtest.Claims
	for _, test := range []struct {
		cfg    OIDC
		claims claims
		want   Identity
	}{
		{OIDC{OperatorGroup: "ops"}, claims{"groups": []string{"dev", "ops"}}, Identity{Name: "alice", Groups: []string{"dev", "ops"}, operator: true}},
		{OIDC{}, claims{"groups": ""}, Identity{Name: "alice", Groups: []string{""}}},
		{OIDC{GroupsClaim: "realm_access.roles"}, claims{"realm_access": claims{"roles": []string{"dev"}}}, Identity{Name: "alice", Groups: []string{"dev"}}},
		{OIDC{GroupsClaim: "https://a.example/roles"}, claims{"https://a.example/roles": "dev"}, Identity{Name: "alice", Groups: []string{"dev"}}},
		{OIDC{NameClaim: "email"}, claims{"email": "a@a.example"}, Identity{Name: "a@a.example"}},
		{OIDC{NameClaim: "email"}, claims{"email": "a@a.example", "email_verified": false}, Identity{}},
		{OIDC{Scopes: []string{"a", "b"}}, claims{"scope": "b c a"}, Identity{Name: "alice"}},
		{OIDC{Scopes: []string{"a", "b"}}, claims{"scp": []string{"a", "b"}}, Identity{Name: "alice"}},
		{OIDC{Scopes: []string{"a", "b"}}, claims{"scope": "a bb"}, Identity{}},
		{OIDC{}, claims{"groups": []any{"interns", 7}}, Identity{}},
		{OIDC{}, claims{"_claim_names": claims{"groups": "src1"}}, Identity{}},
	} {
		test.cfg.Issuer, test.cfg.Audience = issuer.URL, authtest.Audience
		got, refused := newGate(t, nil, Config{OIDC: &test.cfg}).identify(t.Context(), issuer.Sign(test.claims), "")
		if (refused == nil) != json.Valid(got.Claims) || (refused == nil) != (test.want.Name != "") {
			t.Errorf("%v: got the claims %s and %v", test.claims, got.Claims, refused)
		}
		got.Claims, got.Owner = nil, ""
		if !reflect.DeepEqual(got, test.want) {
			t.Errorf("%v: got %+v", test.claims, got)
		}
	}
}

func TestKeyRotation(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	g := newGate(t, nil, Config{OIDC: &OIDC{Issuer: issuer.URL, Audience: authtest.Audience}})
	first := issuer.Sign(nil)
	issuer.Down.Store(true)
	want(t, request(g, first), 503, "keys cannot be fetched")
	issuer.Down.Store(false)
	age(g, minRefetchInterval)
	want(t, request(g, first), 200, "")

	issuer.Rotate()
	second := issuer.Sign(nil)
	age(g, minRefetchInterval)
	want(t, request(g, second), 200, "")

	// A withdrawn key ends even if no token with a new one comes.
	issuer.Rotate()
	age(g, keysTTL)
	want(t, request(g, second), 401, "not signed")

	third := issuer.Sign(nil)
	issuer.Down.Store(true)
	age(g, keysTTL)
	want(t, request(g, third), 200, "")
	age(g, keysMaxAge)
	want(t, request(g, third), 503, "")
}

func TestUnknownKeysDoNotFloodTheIssuer(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	g := newGate(t, nil, Config{OIDC: &OIDC{Issuer: issuer.URL, Audience: authtest.Audience}})
	withdrawn := issuer.Sign(nil)
	issuer.Rotate()
	start := time.Now()
	var requests sync.WaitGroup
	for range 100 {
		requests.Go(func() { want(t, request(g, withdrawn), 401, "") })
	}
	requests.Wait()
	if took, fetches := time.Since(start), issuer.Fetches.Load(); int(fetches) > 1+int(took/minRefetchInterval) {
		t.Errorf("%d fetches in %v", fetches, took)
	}
}

func TestChallengeLeadsToTheMetadata(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	g := newGate(t, nil, Config{PublicURL: "https://gateway.example/team/mcp", OIDC: &OIDC{Issuer: issuer.URL, Audience: authtest.Audience, Scopes: []string{"mcp"}}})
	const tail = `scope="mcp", resource_metadata="https://gateway.example/.well-known/oauth-protected-resource/team/mcp"`
	for token, challenge := range map[string]string{
		"":               `Bearer realm="mcpgate", ` + tail,
		issuer.Sign(nil): `Bearer realm="mcpgate", error="insufficient_scope", error_description="the token needs the scopes mcp", ` + tail,
	} {
		if got := request(g, token).Header().Get("WWW-Authenticate"); got != challenge {
			t.Errorf("got the challenge %s", got)
		}
	}
	want(t, request(g, issuer.Sign(nil)), 403, "insufficient_scope")
	w := httptest.NewRecorder()
	g.ServeMetadata(w, httptest.NewRequest(http.MethodGet, metadataPath, nil))
	want(t, w, 200, `{"resource":"https://gateway.example/team/mcp","resource_name":"mcpgate","authorization_servers":["`+issuer.URL+`"],`)
}

func TestAnUpstreamsEndpointIsAResourceOfItsOwn(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	g := newGate(t, nil, Config{PublicURL: authtest.Audience, OIDC: &OIDC{Issuer: issuer.URL}})
	narrow := issuer.Sign(authtest.Claims{"aud": authtest.Audience + "/files"})
	want(t, requestAt(g, "/mcp/files", issuer.Sign(nil)), 200, "")
	want(t, requestAt(g, "/mcp/files", narrow), 200, "")
	want(t, requestAt(g, "/mcp/tickets", narrow), 401, "audience")
	want(t, requestAt(g, "/mcp", narrow), 401, "audience")

	if got := requestAt(g, "/mcp/files", "").Header().Get("WWW-Authenticate"); !strings.HasSuffix(got, metadataPath+`/mcp/files"`) {
		t.Errorf("got the challenge %s", got)
	}
	w := httptest.NewRecorder()
	g.ServeMetadata(w, httptest.NewRequest(http.MethodGet, metadataPath+"/mcp/files", nil))
	want(t, w, 200, `"resource":"`+authtest.Audience+`/files"`)
}

func TestReconfiguringNeverTurnsAuthenticationOff(t *testing.T) {
	issuer, g := authtest.NewIssuer(t), newGate(t, nil, Config{})
	configure := func(oidc *OIDC, accepted bool, status int) {
		t.Helper()
		if err := g.Configure(Config{OIDC: oidc}); (err == nil) != accepted {
			t.Errorf("%+v: got %v", oidc, err)
		}
		want(t, request(g, ""), 401, "")
		want(t, request(g, issuer.Sign(nil)), status, "")
	}
	want(t, request(g, ""), 200, "")
	configure(&OIDC{Issuer: issuer.URL, Audience: authtest.Audience}, true, 200)
	configure(&OIDC{Issuer: issuer.URL}, false, 200)
	configure(&OIDC{Issuer: "ftp://127.0.0.1", Audience: "a"}, false, 200)
	issuer.Down.Store(true)
	configure(&OIDC{Issuer: issuer.URL, Audience: authtest.Audience, Scopes: []string{"new"}}, true, 403)
	configure(nil, true, 401)
}

func TestKeysComeOnlyOverTLSOrLoopback(t *testing.T) {
	for address, secure := range map[string]bool{
		"https://id.example/a": true, "http://localhost:1": true, "http://[::1]": true,
		"http://id.example": false, "http://localhost.example": false, "id.example": false, "": false,
	} {
		if err := CheckSecure(address); (err == nil) != secure {
			t.Errorf("%q: got %v", address, err)
		}
	}
}
