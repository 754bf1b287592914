package gateway

import (
	"context"
	"net/url"
	"slices"

	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// Auth says who may call over HTTP. Whatever it says, the tokens in the ledger
// work, and from the first of them on every caller needs a credential.
type Auth struct {
	// Required asks for a credential even if the ledger has never had a token.
	// Set it when the handler can be reached from another machine.
	Required bool
	// PublicURL is the MCP endpoint as clients write it, such as
	// https://mcp.example/mcp. Its origin is allowed.
	PublicURL string
	// OIDC, if set, accepts an issuer's JWTs, and implies Required.
	OIDC *OIDC
}

// OIDC says whose JWTs are accepted, and how they are read.
type OIDC struct {
	// Issuer is exactly as its tokens name it. It must be HTTPS, or on loopback.
	Issuer string
	// Audience must be among a token's. The default is [Auth.PublicURL], and one
	// of the two is needed.
	Audience string
	// Scopes are those that every token must have.
	Scopes []string
	// RequestScopes are those that clients are told to ask for. The default is
	// Scopes. Entra is asked for "api://ID/mcp", and its tokens then say "mcp".
	RequestScopes []string
	// NameClaim and GroupsClaim give [Caller.Name] and [Caller.Groups]. They
	// default to "sub" and "groups". A name with dots may reach into objects.
	NameClaim, GroupsClaim string
	// OperatorGroup is the group that may see the console and the metrics.
	OperatorGroup string
	// ClientID and ClientSecret are the gateway's own at the issuer. With them it
	// finds out who has opened a link to sign in to an upstream; see [PerCaller].
	// Without them it registers itself.
	ClientID, ClientSecret string
}

func (a Auth) internal() auth.Config {
	return auth.Config{OIDC: (*auth.OIDC)(a.OIDC), PublicURL: a.PublicURL, Required: a.Required}
}

func (g *Gateway) newGate(a Auth) (*auth.Gate, error) {
	return auth.New(a.internal(), func(ctx context.Context) ([]ledger.Token, error) {
		if g.audit.Ledger == nil {
			return nil, nil
		}
		return g.audit.Ledger.Tokens.List(ctx)
	}, g.log)
}

// origins returns the allowed origins, with the gateway's own.
func (cfg Config) origins() []string {
	if u, err := url.Parse(cfg.Auth.PublicURL); err == nil && u.Host != "" {
		return append(slices.Clip(cfg.AllowedOrigins), u.Scheme+"://"+u.Host)
	}
	return cfg.AllowedOrigins
}
