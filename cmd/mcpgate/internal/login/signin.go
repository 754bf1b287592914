package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"golang.org/x/oauth2"

	"github.com/mcpgate/mcpgate/internal/redact"
)

// A User is the person who signs in.
type User struct {
	// Visit asks them to open an address. Their browser is then sent back to
	// this machine, if it can reach it.
	Visit func(address string)
	// Pasted yields the address that a browser elsewhere was sent back to.
	Pasted <-chan string
	// Mistyped tells them that what they pasted was something else.
	Mistyped func()
}

// SignIn obtains and stores new tokens, with moreScopes beside the usual ones.
// An unattended account asks the user for nothing.
func (a Account) SignIn(ctx context.Context, user User, moreScopes []string) error {
	// If nothing can be stored, fail before the user has signed in.
	unlock, err := a.lock()
	if err != nil {
		return err
	}
	unlock()

	var g grant
	if a.Unattended {
		var d *discovery
		if d, err = a.discover(ctx, "", moreScopes); err == nil {
			g, err = a.requestToken(ctx, d.grant)
		}
	} else {
		g, err = a.codeFlow(ctx, user, moreScopes)
	}
	if err != nil {
		return err
	}
	if unlock, err = a.lock(); err != nil {
		return err
	}
	defer unlock()
	return a.save(g)
}

func (a Account) codeFlow(ctx context.Context, user User, moreScopes []string) (grant, error) {
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	redirect, err := listenForCallback(a.RedirectURL, state)
	if err != nil {
		return grant{}, err
	}
	defer redirect.close()

	d, err := a.discover(ctx, redirect.url, moreScopes)
	if err != nil {
		return grant{}, err
	}
	// Some servers that have PKCE do not list it, so only a list without it counts.
	if methods := d.metadata.CodeChallengeMethodsSupported; methods != nil && !slices.Contains(methods, "S256") {
		return grant{}, errors.New("the authorization server does not offer PKCE with S256, without which a login could be stolen")
	}
	if a.ClientID == "" {
		if err := d.register(ctx); err != nil {
			return grant{}, fmt.Errorf("cannot register mcpgate with %.200s: %.300w; register an application there yourself, and give the upstream its oauth.client_id",
				d.metadata.Issuer, err)
		}
	}
	address, err := d.authorizationURL(ctx, state, verifier)
	if err == nil {
		err = a.checkAddress(address)
	}
	if err != nil {
		return grant{}, err
	}

	user.Visit(address.String())
	answer, err := redirect.wait(ctx, user)
	if err != nil {
		return grant{}, err
	}
	if err := d.handler.ProcessAuthorizationCallback(ctx, answer, verifier); err != nil {
		return grant{}, fmt.Errorf("%.400s", redact.New(d.handler.GetClientSecret(), answer.Get("code"), verifier)(err.Error()))
	}
	token, err := d.tokens.GetToken(ctx)
	if err != nil || token.AccessToken == "" {
		return grant{}, errors.New("the authorization server gave no access token")
	}
	g := d.grant
	g.AccessToken, g.RefreshToken, g.Obtained, g.Expires = token.AccessToken, token.RefreshToken, time.Now(), token.ExpiresAt
	return g, nil
}

func (d *discovery) register(ctx context.Context) error {
	if err := d.handler.RegisterClient(ctx, "mcpgate"); err != nil {
		if refusal, ok := errors.AsType[transport.OAuthError](err); ok {
			return refusal
		}
		return err
	}
	d.grant.ClientID, d.grant.ClientSecret = d.handler.GetClientID(), d.handler.GetClientSecret()
	if method := d.handler.GetTokenEndpointAuthMethod(); method != "" {
		d.grant.BasicAuth = method == "client_secret_basic"
	}
	return nil
}

func (d *discovery) authorizationURL(ctx context.Context, state, verifier string) (*url.URL, error) {
	address, err := d.handler.GetAuthorizationURL(ctx, state, oauth2.S256ChallengeFromVerifier(verifier))
	if err != nil {
		return nil, err
	}
	// mcp-go adds a second "?" to an endpoint that has a query of its own.
	if endpoint := d.metadata.AuthorizationEndpoint; strings.Contains(endpoint, "?") {
		address = strings.Replace(address, endpoint+"?", endpoint+"&", 1)
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return nil, cmp.Or(err, errors.New("the authorization server has no page to sign in on; it may offer only client credentials"))
	}
	return u, nil
}
