package config

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/login"
	"github.com/mcpgate/mcpgate/internal/shell"
)

func TestWhichUpstreamsHaveALogin(t *testing.T) {
	cfg := mustLoad(t, `
upstreams:
  my robot:
    url: https://a.example/mcp
    env_file: .env
    oauth: {grant: client_credentials, client_id: robot, client_secret: "${SECRET}", scopes: read write}
  plain: {url: https://a.example/mcp}
  keyed: {url: https://a.example/mcp, headers: {authorization: Bearer x}}
  basic: {url: "https://me:x@a.example/mcp"}
  local: {command: server}
-- .env --
SECRET=hunter2
`, "--state-dir", "elsewhere")
	for i, u := range cfg.Upstreams {
		equal(t, u.RoundTripper != nil, i < 2)
	}
	file, _ := filepath.Abs("mcpgate.yaml")
	account, _ := cfg.Account(cfg.Upstreams[0].Config)
	equal(t, account, login.Account{
		Name: "my robot", URL: "https://a.example/mcp", StateDir: string(cfg.StateDir),
		Command:    "mcpgate login 'my robot' --config " + shell.Quote(file) + " --state-dir " + shell.Quote(string(cfg.StateDir)),
		Unattended: true, ClientID: "robot", ClientSecret: "hunter2", Scopes: []string{"read", "write"},
	})
}

func TestOAuthMistakes(t *testing.T) {
	for entry, want := range map[string]string{
		`command: x, oauth: {}`: "oauth goes with a url",
		`url: "https://a.example", oauth: {}, headers: {Authorization: x}`:           "keep one of the two",
		`url: "https://a.example", oauth: {grant: client_credentials, client_id: x}`: "needs a client_id and a client_secret",
		`url: "https://a.example", oauth: {client_secret: x}`:                        "needs the client_id",
		`url: "https://a.example", oauth: {redirect_url: "http://a.example:1/back"}`: "must be on loopback",
	} {
		if _, err := load(t, "upstreams: {u: {"+entry+"}}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}
