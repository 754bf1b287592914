package login

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/upstreams"
)

// expireIn leaves the stored access token with so much of its hour.
func expireIn(t *testing.T, a Account, left time.Duration) {
	t.Helper()
	g, err := a.load()
	g.Obtained, g.Expires = time.Now().Add(left-time.Hour), time.Now().Add(left)
	if err = errors.Join(err, a.save(g)); err != nil {
		t.Fatal(err)
	}
}

// callConcurrently makes 100 calls at once, through transports that share only the file.
func callConcurrently(a Account) []error {
	transports := []*Transport{a.Transport(), a.Transport(), a.Transport(), a.Transport()}
	errs := make([]error, 100)
	var calls sync.WaitGroup
	for i := range errs {
		calls.Go(func() { errs[i] = call(transports[i%len(transports)]) })
	}
	calls.Wait()
	return errs
}

func TestOneRefreshServesEveryone(t *testing.T) {
	for name, spoil := range map[string]func(*server, Account){
		"expired": func(_ *server, a Account) { expireIn(t, a, -time.Second) },
		"near":    func(_ *server, a Account) { expireIn(t, a, 20*time.Second) },
		"refused": func(s *server, _ Account) { s.with(func() { s.access = "" }) },
	} {
		s, a := newServer(t)
		mustSignIn(t, a)
		for round := 1; round <= 2; round++ { // The second needs the rotated refresh token.
			spoil(s, a)
			if err := errors.Join(callConcurrently(a)...); err != nil || s.count("refresh_token") != round {
				t.Errorf("%s: %d refreshes in %d rounds: %v", name, s.count("refresh_token"), round, err)
			}
		}
		if !slices.Equal(s.bodies, slices.Repeat([]string{"the call"}, 200)) {
			t.Errorf("%s: the upstream acted on %q", name, s.bodies)
		}
	}
}

func TestExpiredLoginNamesItsCommand(t *testing.T) {
	s, a := newServer(t)
	running := a.Transport()
	err := call(running)
	wantError(t, err, "wants credentials (HTTP 401); run `mcpgate login tickets`")

	mustSignIn(t, a)
	s.with(func() { s.access, s.refresh = "", "revoked" })
	for _, err := range callConcurrently(a) {
		wantError(t, err, "the login has expired; run `mcpgate login tickets`")
		if !errors.Is(err, upstreams.ErrNotSent) {
			t.Fatalf("%v does not say that nothing was sent", err)
		}
	}
	if n := s.count("refresh_token"); n != 1 {
		t.Errorf("the dead refresh token was tried %d times", n)
	}

	mustSignIn(t, a)
	if err := call(running); err != nil {
		t.Errorf("a running gateway missed the new login: %v", err)
	}
}

func TestLoginOutlastsAFailingAuthorizationServer(t *testing.T) {
	s, a := newServer(t)
	mustSignIn(t, a)
	s.with(func() { s.tokenStatus = http.StatusServiceUnavailable })
	expireIn(t, a, 29*time.Second)
	if err := call(a.Transport()); err != nil {
		t.Errorf("the old token was still good: %v", err)
	}
	expireIn(t, a, -time.Second)
	for _, err := range callConcurrently(a) {
		wantError(t, err, "cannot renew the login: the authorization server answered HTTP 503")
	}
	if n := s.count("refresh_token"); n > 50 {
		t.Errorf("100 calls asked the failing server %d times", n)
	}
	s.with(func() { s.tokenStatus = 0 })
	if err := call(a.Transport()); err != nil {
		t.Errorf("the login did not survive: %v", err)
	}
}

func TestClientCredentials(t *testing.T) {
	s, a := newServer(t)
	a.Unattended, a.ClientID, a.ClientSecret = true, "robot", "hunter2"
	if err := errors.Join(callConcurrently(a)...); err != nil || s.count("client_credentials") != 1 {
		t.Fatalf("%d grants: %v", s.count("client_credentials"), err)
	}
	// The secret keeps going where it first went.
	s.with(func() { s.metadata, s.access = object{"token_endpoint": s.URL + "/elsewhere"}, "" })
	if err := call(a.Transport()); err != nil {
		t.Error(err)
	}
	expireIn(t, a, -time.Second)
	a.ClientSecret = "mistyped"
	err := call(a.Transport())
	wantError(t, err, `"invalid_grant refused [redacted]"; check the upstream's client_id`)
}

func TestClientCredentialsNeedNoDisk(t *testing.T) {
	s, a := newServer(t)
	a.Unattended, a.ClientID, a.ClientSecret, a.StateDir = true, "robot", "hunter2", ""
	transport := a.Transport()
	for round := 1; round <= 2; round++ {
		first := call(transport)
		_, reread := transport.reloadToken(t.Context(), "")
		if err := errors.Join(first, reread); err != nil || s.count("client_credentials") != round {
			t.Errorf("%d grants in %d rounds: %v", s.count("client_credentials"), round, err)
		}
		s.with(func() { s.access = "" })
	}
}

func TestRefusals(t *testing.T) {
	s, a := newServer(t)
	mustSignIn(t, a)
	s.mcp = func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.Header.Get("Authorization"), http.StatusBadRequest)
	}
	_, err := upstreams.List(t.Context(), upstreams.Config{URL: a.URL, RoundTripper: a.Transport()}, nil)
	wantError(t, err, "Bearer [redacted]")

	s.mcp = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="write $(x)"`)
		w.WriteHeader(http.StatusForbidden)
	}
	err = call(a.Transport())
	wantError(t, err, "run `mcpgate login tickets --scope write --scope '$(x)'`")
	if err := a.SignIn(t.Context(), browser(t), []string{"write", "read"}); err != nil || s.asked.Get("scope") != "read write" {
		t.Errorf("asked for %q: %v", s.asked.Get("scope"), err)
	}

	s.bodies, s.mcp = nil, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }
	err = call(a.Transport())
	wantError(t, err, "the server refuses the login")
	if len(s.bodies) != 2 {
		t.Errorf("sent %d times, want once with each token", len(s.bodies))
	}
}

func TestTokenStaysWithItsAccount(t *testing.T) {
	_, a := newServer(t)
	mustSignIn(t, a)
	renamed, moved := a, a
	renamed.Name, moved.URL = "other", a.URL+"?other"
	for _, other := range []Account{renamed, moved} {
		err := call(other.Transport())
		wantError(t, err, "wants credentials")
		if a.Transport().Equal(other.Transport()) || !other.Transport().Equal(other.Transport()) {
			t.Errorf("a reload would misjudge %+v", other)
		}
	}
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token went to another origin")
		}
	}))
	defer elsewhere.Close()
	response, err := (&http.Client{Transport: a.Transport()}).Get(elsewhere.URL)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()

	if had, err := a.SignOut(); !had || err != nil {
		t.Fatal(had, err)
	}
	err = call(a.Transport())
	wantError(t, err, "wants credentials")
}

func TestDamagedLoginIsLeftAlone(t *testing.T) {
	_, a := newServer(t)
	mustSignIn(t, a)
	for _, text := range []string{"", `{"version":1,"access_token":"secr`, `{"version":2,"token_url":"x"}`, "null", "\xff\xfe"} {
		if err := os.WriteFile(a.path(), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := call(a.Transport())
		wantError(t, err, "damaged, or from a newer mcpgate; run `mcpgate login tickets`")
		if after, _ := os.ReadFile(a.path()); string(after) != text {
			t.Errorf("%q became %q", text, after)
		}
	}
}

func TestRetryAfterIsKept(t *testing.T) {
	s, a := newServer(t)
	mustSignIn(t, a)
	s.with(func() { s.tokenStatus = http.StatusTooManyRequests })
	expireIn(t, a, -time.Second)
	transport := a.Transport()
	for _, step := range []struct {
		passed   time.Duration
		requests int
	}{{0, 1}, {5 * time.Minute, 1}, {6 * time.Minute, 2}} {
		state := *transport.state.Load()
		state.loadedAt = state.loadedAt.Add(-step.passed)
		transport.store(state)
		wantError(t, call(transport), "HTTP 429")
		if n := s.count("refresh_token"); n != step.requests {
			t.Errorf("%+v: the server was asked %d times", step, n)
		}
	}
}
