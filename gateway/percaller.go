package gateway

import (
	"cmp"
	"maps"
	"net/http"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/credential"
	"github.com/mcpgate/mcpgate/gateway/internal/signin"
	"github.com/mcpgate/mcpgate/internal/oauth"
)

// PerCaller has each caller reach an HTTP upstream with a credential of their own,
// in a session of their own. A caller who has none is refused. A pinned upstream
// is listed from its pin, and any other is asked for its list as no caller.
type PerCaller struct {
	// Headers go with each request. In a value, ${header:NAME} stands for that header
	// of the caller's request, ${caller:name} for [Caller.Name], and $$ for a dollar sign.
	Headers map[string]string

	// Grant, if set, is how each caller's bearer token is obtained. With
	// "token_exchange" it is traded for their JWT (RFC 8693). With "authorization_code"
	// they sign in with a browser, which needs [Auth.PublicURL] and [LedgerConfig.LoginKey].
	Grant string
	// ClientID is empty for a client that registers itself. A token exchange needs one.
	ClientID, ClientSecret string
	// Scopes, if empty, are those that the upstream asks for.
	Scopes []string
	// Issuer, if set, is the only authorization server to deal with. For a token
	// exchange the default is [OIDC.Issuer].
	Issuer string
	// MetadataURL, if set, is where that server's metadata is read, whatever issuer it declares.
	MetadataURL string
	// Audience, if set, names the upstream in a token exchange, in place of its URL.
	Audience string
	// NoOfflineAccess keeps a sign-in from asking for the scope offline_access.
	NoOfflineAccess bool

	// MaxSessions is how many there may be at once. Zero means 1024. At the limit,
	// the one that has been idle longest is closed. [Isolation] takes precedence.
	MaxSessions int
	// IdleTimeout is how long an unused one is kept. Zero means 30 minutes.
	IdleTimeout time.Duration
}

// Validate returns an error for a header that cannot be read, or that would pass
// on the credential with which a caller reached the gateway. A nil PerCaller is valid.
func (p *PerCaller) Validate() error {
	if p == nil {
		return nil
	}
	return credential.CheckHeaders(p.Headers)
}

func (cfg Config) perCaller(u Upstream) *credential.Config {
	p := u.PerCaller
	if p == nil {
		return nil
	}
	c := &credential.Config{
		Headers: maps.Clone(p.Headers), Grant: p.Grant, Audience: p.Audience, MaxSessions: p.MaxSessions, IdleTimeout: p.IdleTimeout,
		Client: oauth.Client{
			URL: u.URL, ID: p.ClientID, Secret: p.ClientSecret, Scopes: p.Scopes,
			Issuer: p.Issuer, MetadataURL: p.MetadataURL, NoOfflineAccess: p.NoOfflineAccess,
		},
	}
	switch {
	case p.Grant == credential.AuthorizationCode:
		c.LoginKey, c.PublicURL = cfg.Ledger.LoginKey, cfg.Auth.PublicURL
	case p.Grant == credential.TokenExchange && cfg.Auth.OIDC != nil:
		c.Client.Issuer = cmp.Or(p.Issuer, cfg.Auth.OIDC.Issuer)
	}
	return c
}

// loginPages serves /login/ and /logout/ for the upstreams that callers sign in to.
func (g *Gateway) loginPages(next http.Handler) http.Handler {
	return signin.Handler(g.gate, func(upstream string) *credential.Logins {
		if u := g.registry.Current().Upstream(upstream); u != nil {
			return u.Backend.Credentials().Logins()
		}
		return nil
	}, next)
}
