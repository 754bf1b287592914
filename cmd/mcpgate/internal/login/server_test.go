package login

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"
)

type object = map[string]any

// A server is an upstream and its authorization server. Like the strictest of
// them, it takes each code and each refresh token once.
type server struct {
	*httptest.Server
	mu sync.Mutex

	// What a test may change, under mu once requests are running.
	resource, metadata object // laid over the usual documents
	resourcePath       string
	challenge          string
	lifetime           int
	tokenStatus        int // if not zero, the token endpoint's only answer
	mcp                http.HandlerFunc
	// If set, these are the media type of a token reply, and its text around the two tokens.
	tokenType, tokenFormat string

	asked           url.Values // the last authorization request
	code            string
	access, refresh string
	grants          map[string]int // requests for tokens, by grant type
	bodies          []string       // of the requests that reached the upstream
}

func newServer(t *testing.T) (*server, Account) {
	s := &server{resourcePath: "/.well-known/oauth-protected-resource/mcp", challenge: "Bearer", lifetime: 3600, grants: map[string]int{}}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s, Account{Name: "tickets", URL: s.URL + "/mcp", StateDir: t.TempDir(), Command: "mcpgate login tickets"}
}

func (s *server) with(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *server) count(grant string) (n int) {
	s.with(func() { n = s.grants[grant] })
	return n
}

func reply(w http.ResponseWriter, status int, usual, changes object) {
	maps.Copy(usual, changes)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(usual)
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r.URL.Path {
	case s.resourcePath:
		reply(w, 200, object{"resource": s.URL + "/mcp", "authorization_servers": []string{s.URL}, "scopes_supported": []string{"read"}}, s.resource)
	case "/.well-known/oauth-authorization-server":
		reply(w, 200, object{
			"issuer": s.URL, "authorization_endpoint": s.URL + "/authorize", "token_endpoint": s.URL + "/token",
			"registration_endpoint": s.URL + "/register", "response_types_supported": []string{"code"},
		}, s.metadata)
	case "/register":
		reply(w, 201, object{"client_id": "registered"}, nil)
	case "/authorize":
		s.asked, s.code = r.URL.Query(), rand.Text()
		http.Redirect(w, r, s.asked.Get("redirect_uri")+"?"+url.Values{"code": {s.code}, "state": s.asked["state"]}.Encode(), http.StatusFound)
	case "/token":
		s.token(w, r)
	case "/mcp":
		if s.access == "" || r.Header.Get("Authorization") != "Bearer "+s.access {
			w.Header().Set("WWW-Authenticate", s.challenge)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body)
		s.bodies = append(s.bodies, string(body))
		if s.mcp != nil {
			s.mcp(w, r)
		}
	default:
		http.NotFound(w, r)
	}
}

func (s *server) token(w http.ResponseWriter, r *http.Request) {
	grant, good := r.FormValue("grant_type"), false
	s.grants[grant]++
	if s.tokenStatus != 0 {
		w.Header().Set("Retry-After", "600")
		http.Error(w, "failing", s.tokenStatus)
		return
	}
	id, secret, _ := r.BasicAuth()
	switch grant {
	case "authorization_code":
		good = r.FormValue("code") == s.code && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == s.asked.Get("code_challenge")
		s.code = rand.Text()
	case "refresh_token":
		good = r.FormValue("refresh_token") == s.refresh && r.FormValue("client_id") == s.asked.Get("client_id")
	case "client_credentials":
		good = id == "robot" && secret == "hunter2" && r.FormValue("scope") == "read"
	}
	if !good || s.resourcePath != "" && !strings.HasPrefix(r.FormValue("resource"), s.URL) {
		reply(w, 400, object{"error": "invalid_grant", "error_description": "refused " + secret + r.FormValue("refresh_token")}, nil)
		return
	}
	s.access, s.refresh = rand.Text(), rand.Text()
	if s.tokenFormat != "" {
		w.Header().Set("Content-Type", s.tokenType)
		fmt.Fprintf(w, s.tokenFormat, s.access, s.refresh)
		return
	}
	reply(w, 200, object{"access_token": s.access, "refresh_token": s.refresh, "token_type": "bearer", "expires_in": s.lifetime}, nil)
}

// browser follows redirects to the end.
func browser(t *testing.T) User {
	return User{Visit: func(address string) {
		response, err := http.Get(address)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
	}}
}

func mustSignIn(t *testing.T, a Account) {
	t.Helper()
	if err := a.SignIn(t.Context(), browser(t), nil); err != nil {
		t.Fatal(err)
	}
}

func call(transport *Transport) error {
	response, err := (&http.Client{Transport: transport}).Post(transport.account.URL, "application/json", strings.NewReader("the call"))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}
