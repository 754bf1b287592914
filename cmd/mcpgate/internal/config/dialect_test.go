package config

import (
	"testing"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
)

func TestAClientsTransportAndApplicationAreServedAsTheyAre(t *testing.T) {
	cfg := &Config{Settings: defaults(), File: "client.json", setAt: map[string]location{}}
	err := cfg.read(userfile.File{Name: cfg.File, Text: []byte(`{"mcpServers": {
		"nested": {"transport": {"type": "sse", "url": "https://a.invalid"}, "oauthClient": {"clientId": "a"}, "oauth": {"tokens": {}}},
		"flat": {"url": "https://b.invalid", "oauth": {"clientId": "b"}},
		"off": {"url": "https://c.invalid", "oauth": false}}}`)})
	if err != nil || len(cfg.Upstreams) != 3 {
		t.Fatalf("got %+v, %v", cfg.Upstreams, err)
	}
	for i, want := range []string{"a", "b", ""} {
		u := cfg.Upstreams[i]
		if account, ok := cfg.Account(u.Config); u.Err != nil || !ok || account.ClientID != want || u.SSE != (i == 0) {
			t.Errorf("got %+v with %+v", u, account)
		}
	}
}

func TestAClientSecretThatIsWrittenOutIsASecret(t *testing.T) {
	for secret, want := range map[string]bool{"hunter2": true, "${SECRET}": false, "": false} {
		if got := (Entry{URL: "https://a.invalid", OAuth: &OAuthEntry{ClientID: "i", ClientSecret: secret}}).HoldsSecret(); got != want {
			t.Errorf("%q: got %v", secret, got)
		}
	}
}
