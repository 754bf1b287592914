package login

import (
	"io/fs"
	"net/http"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestSignInFindsItsWay(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*server, *Account)
		asked   string // a part of the authorization request
	}{
		"metadata below the path": {func(*server, *Account) {}, "scope=read&"},
		"metadata at the root":    {func(s *server, _ *Account) { s.resourcePath = "/.well-known/oauth-protected-resource" }, "scope=read&"},
		"no resource metadata":    {func(s *server, _ *Account) { s.resourcePath = "" }, "code_challenge_method=S256"},
		"the origin as resource":  {func(s *server, _ *Account) { s.resource = object{"resource": s.URL} }, "resource=http"},
		"a query in the url":      {func(_ *server, a *Account) { a.URL += "?team=a" }, "mcp&response_type"},
		"configured scopes":       {func(_ *server, a *Account) { a.Scopes = []string{"a", "b"} }, "scope=a+b&"},
		"a registered client":     {func(_ *server, a *Account) { a.ClientID = "ours" }, "client_id=ours&"},
		"a chosen redirect":       {func(_ *server, a *Account) { a.RedirectURL = "http://127.0.0.1:0/back" }, "%2Fback&"},
		"a challenge that points": {func(s *server, _ *Account) {
			s.resourcePath, s.challenge = "/about", `Bearer error_description="no scope=this", scope="write", resource_metadata="`+s.URL+`/about"`
		}, "scope=write&"},
		"offline access": {func(s *server, _ *Account) {
			s.metadata = object{"scopes_supported": []string{"offline_access"}}
		}, "scope=read+offline_access&"},
		"consent to offline access": {func(s *server, _ *Account) {
			s.metadata = object{"scopes_supported": []string{"offline_access"}}
		}, "prompt=consent&"},
		"no offline access": {func(s *server, a *Account) {
			s.metadata, a.NoOfflineAccess = object{"scopes_supported": []string{"offline_access"}}, true
		}, "scope=read&"},
		"an issuer that differs from its metadata": {func(s *server, a *Account) {
			s.metadata, a.MetadataURL = object{"issuer": s.URL + "/{tenantid}/v2.0"}, s.URL+"/.well-known/oauth-authorization-server"
		}, "scope=read&"},
		"the second of two issuers": {func(s *server, a *Account) {
			s.resource, a.Issuer = object{"authorization_servers": []string{s.URL + "/other", s.URL}}, s.URL
			s.metadata = object{"scopes_supported": []string{"offline_access"}}
		}, "scope=read+offline_access&"},
		"a client ID metadata document": {func(s *server, a *Account) {
			s.metadata = object{"client_id_metadata_document_supported": true, "registration_endpoint": nil}
			a.ClientID = "https://team.example/client.json"
		}, "client_id=https%3A%2F%2Fteam.example%2Fclient.json&"},
		"an endpoint with a query": {func(s *server, _ *Account) {
			s.metadata = object{"authorization_endpoint": s.URL + "/authorize?p=signin"}
		}, "&p=signin&"},
	} {
		t.Run(name, func(t *testing.T) {
			s, a := newServer(t)
			test.arrange(s, &a)
			mustSignIn(t, a)
			if asked := s.asked.Encode(); !strings.Contains(asked, test.asked) {
				t.Errorf("asked for %s, want %s in it", asked, test.asked)
			}
			s.with(func() { s.access = "" })
			if err := call(a.Transport()); err != nil || s.count("refresh_token") != 1 {
				t.Errorf("after %d refreshes: %v", s.count("refresh_token"), err)
			}
		})
	}
}

func TestSignInRefuses(t *testing.T) {
	for want, arrange := range map[string]func(*server, *Account){
		"not the upstream's url": func(s *server, _ *Account) { s.resource = object{"resource": s.URL + "/mc"} },
		"does not offer PKCE": func(s *server, _ *Account) {
			s.metadata = object{"code_challenge_methods_supported": []string{"plain"}}
		},
		"oauth.client_id":     func(s *server, _ *Account) { s.metadata = object{"registration_endpoint": nil} },
		"declares issuer":     func(s *server, _ *Account) { s.metadata = object{"issuer": s.URL + "/other"} },
		"no OAuth metadata":   func(s *server, _ *Account) { s.resourcePath, s.metadata = "", object{"issuer": 1} },
		"but oauth.issuer is": func(s *server, a *Account) { a.Issuer = s.URL + "/other" },
		"oauth.metadata_url": func(s *server, a *Account) {
			s.metadata, a.Issuer = object{"issuer": s.URL + "/trusted"}, s.URL+"/trusted" // Any server can claim a name.
		},
		"set state_dir": func(_ *server, a *Account) { a.StateDir = "" },
		"cannot reach":  func(s *server, _ *Account) { s.Close() },
	} {
		s, a := newServer(t)
		arrange(s, &a)
		wantError(t, a.SignIn(t.Context(), User{Visit: func(string) { t.Fatalf("%s: the user was sent to sign in", want) }}, nil), want)
	}
}

// pasting is a user whose browser cannot reach this machine.
func pasting(t *testing.T, mistakes *int, lines func(printed, answer string) []string) User {
	pasted := make(chan string, 8)
	return User{Pasted: pasted, Mistyped: func() { *mistakes++ }, Visit: func(address string) {
		elsewhere := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		response, err := elsewhere.Get(address)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		answer := response.Header.Get("Location")
		browser(t).Visit(answer + "-of-another-login") // which must not end the wait
		for _, line := range lines(address, answer) {
			pasted <- line
		}
	}}
}

func TestSignInWithoutABrowser(t *testing.T) {
	_, a := newServer(t)
	mistakes := 0
	err := a.SignIn(t.Context(), pasting(t, &mistakes, func(printed, answer string) []string {
		return []string{"%", printed, answer + "x", " '" + answer + "'\r"}
	}), nil)
	if failed := call(a.Transport()); err != nil || failed != nil || mistakes != 3 {
		t.Errorf("got %v and %v, after %d mistakes", err, failed, mistakes)
	}

	for suffix, want := range map[string]string{"&error=access_denied": "access_denied", "&iss=another": "issuer mismatch"} {
		wantError(t, a.SignIn(t.Context(), pasting(t, &mistakes, func(_, answer string) []string { return []string{answer + suffix} }), nil), want)
	}
	if err := call(a.Transport()); err != nil {
		t.Errorf("a failed login cost the one before it: %v", err)
	}
}

func TestLoginsArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	_, a := newServer(t)
	mustSignIn(t, a)
	seen := 0
	err := filepath.Walk(filepath.Dir(a.path()), func(path string, info fs.FileInfo, err error) error {
		seen++
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	})
	if err != nil || seen != 3 {
		t.Errorf("want a folder, a login and a lock; saw %d files and %v", seen, err)
	}
}

func TestTokenRepliesAsProvidersWriteThem(t *testing.T) {
	for _, test := range [][2]string{
		{"application/json", `{"access_token":"%s","refresh_token":"%s","expires_in":"3600"}`},
		{"text/plain; charset=utf-8", `{"access_token":"%s","refresh_token":"%s","expires_in":3600}`},
		{"application/x-www-form-urlencoded; charset=utf-8", "access_token=%s&refresh_token=%s&expires_in=3600&scope=repo%%2Cgist&token_type=bearer"},
	} {
		s, a := newServer(t)
		s.tokenType, s.tokenFormat = test[0], test[1]
		mustSignIn(t, a)
		if g, _ := a.load(); time.Until(g.Expires).Round(10*time.Minute) != time.Hour {
			t.Errorf("%s: the token expires at %v", test, g.Expires)
		}
		s.with(func() { s.access = "" })
		if err := call(a.Transport()); err != nil {
			t.Errorf("%s: %v", test, err)
		}
	}
}

func TestStepUpKeepsTheEarlierScopes(t *testing.T) {
	s, a := newServer(t)
	for _, step := range [][2]string{{"write", "read write"}, {"admin", "read write admin"}} {
		if err := a.SignIn(t.Context(), browser(t), step[:1]); err != nil || s.asked.Get("scope") != step[1] {
			t.Errorf("asked for %q, want %q: %v", s.asked.Get("scope"), step[1], err)
		}
	}
}
