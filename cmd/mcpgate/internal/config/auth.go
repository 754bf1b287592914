package config

import (
	"errors"
	"net/url"
	"strings"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/loopback"
)

// oidc is the section of that name.
type oidc struct {
	Issuer        string `key:"issuer" help:"the issuer whose JWTs are accepted, exactly as its tokens name it"`
	Audience      string `key:"audience" help:"what a token's aud must hold; the default is public_url"`
	Scopes        scopes `key:"scopes" help:"scopes that every token must have"`
	RequestScopes scopes `key:"request_scopes" help:"scopes that clients are told to ask for, if a token names them otherwise; the default is scopes"`
	NameClaim     string `key:"name_claim" help:"the claim that names the caller; the default is sub"`
	GroupsClaim   string `key:"groups_claim" help:"the claim that lists the caller's groups; the default is groups"`
	OperatorGroup string `key:"operator_group" help:"the group whose members may see the console and /metrics"`
	ClientID      string `key:"client_id" help:"mcpgate's own application at the issuer, with which it finds out who opened a link to sign in"`
	ClientSecret  string `key:"client_secret" help:"that application's secret"`
}

// checkOIDC runs after the flags are applied, since --public-url can supply the audience.
func (c *Config) checkOIDC() error {
	if _, written := c.setAt["oidc"]; !written {
		for _, u := range c.Upstreams {
			if u.PerCaller != nil && u.PerCaller.Grant == "token_exchange" {
				return c.Errorf("upstreams", "%s exchanges each caller's JWT, so callers must bring one; add an oidc section", u.Name)
			}
		}
		return nil
	}
	// An empty section is an error, since ignoring it would turn authentication off.
	if c.oidc == nil || c.oidc.Issuer == "" {
		return c.Errorf("oidc", "needs an issuer, such as https://id.example")
	}
	if err := auth.CheckSecure(c.oidc.Issuer); err != nil {
		return c.Errorf("oidc", "the issuer %v", err)
	}
	if c.oidc.Audience == "" && c.PublicURL == "" {
		return c.Errorf("oidc", "needs an audience, or public_url to stand for it; without one, tokens meant for other services would get in")
	}
	return nil
}

// Auth returns who may call over HTTP.
func (c *Config) Auth() gateway.Auth {
	a := gateway.Auth{PublicURL: string(c.PublicURL)}
	// A proxy can expose a gateway that listens on loopback.
	a.Required = !c.Listen.IsLoopback() || c.PublicURL != "" && !c.PublicURL.isLoopback()
	if o := c.oidc; o != nil {
		a.OIDC = &gateway.OIDC{
			Issuer: o.Issuer, Audience: o.Audience, Scopes: o.Scopes, RequestScopes: o.RequestScopes,
			NameClaim: o.NameClaim, GroupsClaim: o.GroupsClaim, OperatorGroup: o.OperatorGroup,
			ClientID: o.ClientID, ClientSecret: o.ClientSecret,
		}
	}
	return a
}

// EndpointURL is the address of the MCP endpoint.
type EndpointURL string

// UnmarshalText adds /mcp to an address that has no path.
func (e *EndpointURL) UnmarshalText(text []byte) error {
	address := strings.TrimSuffix(string(text), "/")
	u, err := url.Parse(address)
	switch {
	case address == "":
	case err != nil || CheckURL(address) != nil || u.User != nil || strings.ContainsAny(address, "?#*"):
		return errors.New("must look like https://HOST/mcp, with no user, query or wildcard")
	case u.Path == "":
		address += "/mcp"
	}
	*e = EndpointURL(address)
	return nil
}

func (e EndpointURL) isLoopback() bool {
	u, err := url.Parse(string(e))
	return err == nil && loopback.Host(u.Hostname())
}
