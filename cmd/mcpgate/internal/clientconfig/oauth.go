package clientconfig

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
)

// readOAuth reads the application that the client signs in as. Tokens are never copied.
func (t *translator) readOAuth(e *config.Entry) {
	node := lookup(t.node, "oauth")
	hasHeader := slices.ContainsFunc(slices.Collect(maps.Keys(e.Headers)), func(name string) bool { return strings.EqualFold(name, "Authorization") })
	if node == nil || e.URL == "" || hasHeader || t.text(lookup(node, "enabled"), "oauth.enabled") == "false" {
		return
	}
	read := []string{"enabled", "scopes"}
	field := func(key string) string {
		read = append(read, key)
		return t.expand(t.text(lookup(node, key), "oauth."+key))
	}
	o := config.OAuthEntry{ClientID: field("client_id"), ClientSecret: field("client_secret"), Issuer: field("issuer"), RedirectURL: field("redirect_url")}
	if scopes := lookup(node, "scopes"); scopes != nil && scopes.Kind == yaml.SequenceNode {
		o.Scopes = strings.Join(t.list(scopes, "oauth.scopes", t.expand), " ")
	} else {
		o.Scopes = field("scopes")
	}
	// The application is registered with the address that the client makes of this port.
	switch port := field("callbackPort"); {
	case port == "" || o.RedirectURL != "":
	case t.client.Name == "opencode":
		o.RedirectURL = "http://127.0.0.1:" + port + "/mcp/oauth/callback"
	default:
		o.RedirectURL = "http://localhost:" + port + "/callback"
	}
	if o == (config.OAuthEntry{}) {
		return
	}
	e.OAuth, t.read = &o, append(t.read, "oauth")
	var left []string
	for key := range members(node) {
		if !slices.Contains(read, key) {
			left = append(left, "oauth."+key)
		}
	}
	if left != nil {
		t.note("not carried over: %s", strings.Join(left, ", "))
	}
	if o.ClientID != "" && o.RedirectURL == "" {
		t.note("if its application is registered with a fixed redirect address, give that as oauth.redirect_url")
	}
}
