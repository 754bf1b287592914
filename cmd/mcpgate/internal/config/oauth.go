package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/login"
	"github.com/mcpgate/mcpgate/internal/shell"
	"github.com/mcpgate/mcpgate/upstreams"
)

// oauth is how to sign in to an upstream, where discovery is not enough.
type oauth struct {
	Grant         string   `key:"grant" choices:"authorization_code client_credentials token_exchange" help:"whether a person signs in, mcpgate does by itself, or each caller's JWT is exchanged; the default is authorization_code"`
	PerCaller     bool     `key:"per_caller" help:"have each caller sign in as themselves"`
	Audience      string   `key:"audience" help:"what a token exchange calls the upstream, in place of its url"`
	ClientID      template `key:"client_id" help:"the application registered with the authorization server"`
	ClientSecret  template `key:"client_secret" help:"that application's secret"`
	Scopes        scopes   `key:"scopes" help:"scopes to ask for, in place of those that the server names"`
	Issuer        string   `key:"issuer" help:"the only authorization server to deal with"`
	MetadataURL   string   `key:"metadata_url" help:"where to read the authorization server's metadata, whatever issuer it declares"`
	OfflineAccess *bool    `key:"offline_access" help:"whether to ask for that scope where it is offered; the default is true"`
	RedirectURL   string   `key:"redirect_url" help:"the loopback address that the application is registered with"`
}

// scopes are a list, or one text with spaces as OAuth and some clients write them.
type scopes []string

func (s *scopes) decode(d *decoder, node *yaml.Node, at location) {
	if node.Kind != yaml.ScalarNode {
		d.decode(node, at, (*[]string)(s))
		return
	}
	var text string
	d.decode(node, at, &text)
	*s = strings.Fields(text)
}

func (o *oauth) check(u upstream) error {
	switch {
	case o == nil:
		return nil
	case u.URL == "":
		return errors.New("oauth goes with a url; give a command its secrets in env")
	case slices.ContainsFunc(u.Headers, func(h entry[template]) bool { return isAuthorization(h.name) }):
		return errors.New("has both oauth and an Authorization header; keep one of the two")
	case o.Grant == "client_credentials" && (o.ClientID == "" || o.ClientSecret == ""):
		return errors.New("oauth.grant client_credentials needs a client_id and a client_secret")
	case o.Grant == "client_credentials" && o.PerCaller:
		return errors.New("oauth.grant client_credentials signs mcpgate in, and not each caller; keep it or per_caller")
	case o.Grant == "token_exchange" && o.ClientID == "":
		return errors.New("oauth.grant token_exchange needs the client_id of an application that may exchange tokens")
	case o.Grant != "token_exchange" && o.Audience != "":
		return errors.New("oauth.audience goes with the grant token_exchange")
	case o.ClientSecret != "" && o.ClientID == "":
		return errors.New("oauth.client_secret needs the client_id that it belongs to")
	case o.MetadataURL != "" && CheckURL(o.MetadataURL) != nil:
		return errors.New("oauth.metadata_url must look like https://HOST/.well-known/openid-configuration")
	case o.RedirectURL != "":
		if err := login.CheckRedirectURL(o.RedirectURL); err != nil {
			return fmt.Errorf("oauth.redirect_url %w", err)
		}
	}
	return nil
}

func (o *oauth) resolve(r *resolver, at location) login.Account {
	return login.Account{
		Unattended: o.Grant == "client_credentials", ClientID: r.text(at, o.ClientID), ClientSecret: r.text(at, o.ClientSecret),
		Scopes: o.Scopes, Issuer: o.Issuer, MetadataURL: o.MetadataURL, RedirectURL: o.RedirectURL,
		NoOfflineAccess: o.OfflineAccess != nil && !*o.OfflineAccess,
	}
}

func isAuthorization(header string) bool { return strings.EqualFold(header, "Authorization") }

// Account returns how to sign in to an upstream, which need not be in the file
// yet. One that is a command, or that has credentials of its own, has none.
func (c *Config) Account(u upstreams.Config) (login.Account, bool) {
	address, err := url.Parse(u.URL)
	if u.URL == "" || err != nil || address.User != nil || slices.ContainsFunc(slices.Collect(maps.Keys(u.Headers)), isAuthorization) {
		return login.Account{}, false
	}
	account := c.accounts[u.Name]
	account.Name, account.URL, account.StateDir = u.Name, u.URL, string(c.StateDir)
	// The command must work from any shell, not only where the gateway started.
	account.Command = "mcpgate login " + shell.Quote(u.Name)
	if file, err := filepath.Abs(c.File); c.File != "" && err == nil {
		account.Command += " --config " + shell.Quote(file)
	}
	if at, ok := c.setAt["state_dir"]; ok && at.source != c.File {
		account.Command += " --state-dir " + shell.Quote(account.StateDir)
	}
	return account, true
}

// attachLogins runs last, since --state-dir can move the folder that holds the logins.
func (c *Config) attachLogins() {
	for i, u := range c.Upstreams {
		if account, ok := c.Account(u.Config); ok {
			account.PerCaller = u.PerCaller != nil
			c.Upstreams[i].RoundTripper = account.Transport()
		}
	}
}
