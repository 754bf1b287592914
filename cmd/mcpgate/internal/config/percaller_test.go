package config

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/gateway"
)

func TestCredentialsForEachCaller(t *testing.T) {
	t.Setenv("MINE", "my own")
	t.Setenv("ODD", "${header:X-Other}$")
	t.Setenv("MCPGATE_LOGIN_KEY", "the key")
	cfg := mustLoad(t, `
oidc: {issuer: "https://id.example", audience: gate}
upstreams:
  header:
    url: https://a.example/mcp
    headers: {Authorization: "Bearer ${header:X-Token}", X-Who: "${ODD}${caller:name} $${x}", X-Team: blue}
    list_headers: {Authorization: "Bearer ${MINE}", X-Who: "${NOT_SET}"}
    max_sessions: 5
    idle_timeout: 1m
  exchange: {url: "https://a.example/mcp", oauth: {grant: token_exchange, client_id: gate, audience: tickets}}
  login: {url: "https://a.example/mcp", oauth: {per_caller: true, scopes: read}}
  named: {url: "https://a.example/mcp", headers: {X-Who: "${caller:name}"}}
  robot: {url: "https://a.example/mcp", headers: {X-Who: "${caller:name}"}, oauth: {grant: client_credentials, client_id: a, client_secret: b}}
`)
	served := cfg.Gateway(nil)
	equal(t, served.Ledger.LoginKey, "the key")
	none := map[string]string{}
	for i, want := range []*gateway.PerCaller{
		{Headers: map[string]string{"Authorization": "Bearer ${header:X-Token}", "X-Who": "$${header:X-Other}$$${caller:name} $${x}"}, MaxSessions: 5, IdleTimeout: time.Minute},
		{Headers: none, Grant: "token_exchange", ClientID: "gate", Audience: "tickets"},
		{Headers: none, Grant: "authorization_code", Scopes: []string{"read"}},
	} {
		equal(t, served.Upstreams[i].PerCaller, want)
	}

	// A command lists with the user's own credentials, and a gateway never has them.
	equal(t, cfg.Upstreams[0].Headers, map[string]string{"Authorization": "Bearer my own", "X-Team": "blue"})
	equal(t, served.Upstreams[0].Headers, map[string]string{"X-Team": "blue"})
	for i, u := range served.Upstreams {
		equal(t, cfg.Upstreams[i].RoundTripper != nil, u.Name != "header")
		equal(t, u.RoundTripper != nil, u.Name == "robot")
	}
	needed, _ := cfg.Variables()
	equal(t, needed, []string{"ODD"})
}

func TestMistakesInCredentialsForEachCaller(t *testing.T) {
	for entry, want := range map[string]string{
		`headers: {X-Key: "${header:authorization}"}`:                                          "would pass on the caller's Authorization",
		`headers: {X-Key: "${header:X-Key:-shared}"}`:                                          "with no default",
		`headers: {Authorization: "${header:X}"}, oauth: {per_caller: true}`:                   "keep one of the two",
		`list_headers: {X-Key: mine}`:                                                          "list_headers go with",
		`oauth: {grant: token_exchange}`:                                                       "needs the client_id",
		`oauth: {grant: token_exchange, client_id: x}`:                                         "add an oidc section",
		`oauth: {audience: x}`:                                                                 "goes with the grant token_exchange",
		`oauth: {grant: client_credentials, client_id: x, client_secret: y, per_caller: true}`: "keep it or per_caller",
	} {
		if _, err := load(t, `upstreams: {u: {url: "https://a.example", `+entry+"}}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
	err := mustLoad(t, `upstreams: {u: {command: server, env: {TOKEN: "${header:X-Token:-shared}"}}}`).Upstreams[0].Err
	if err == nil || !strings.Contains(err.Error(), "only in an upstream's headers") {
		t.Errorf("got %v", err)
	}
}
