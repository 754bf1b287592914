package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"
)

const offlineAccess = "offline_access"

// A Flow is an authorization code flow that is under way. It holds secrets.
type Flow struct {
	Grant       Grant  `json:"grant"` // without tokens
	RedirectURL string `json:"redirect_url"`
	Verifier    string `json:"verifier"`
	// Issuer is what the answer's iss must be (RFC 9207). It is empty for a server without metadata.
	Issuer      string `json:"issuer"`
	SendsIssuer bool   `json:"sends_issuer"`
}

// NewFlow begins a flow for the usual scopes and more. Unless the client has an
// ID, [Flow.Use] must follow.
func (c Client) NewFlow(s Server, redirectURL string, moreScopes ...string) (Flow, error) {
	// Some servers that have PKCE do not list it, so only a list without it counts.
	if s.ChallengeMethods != nil && !slices.Contains(s.ChallengeMethods, "S256") {
		return Flow{}, errors.New("the authorization server does not offer PKCE with S256, without which a login could be stolen")
	}
	g := c.NewGrant(s, moreScopes...)
	if s.AuthMethods == nil {
		g.BasicAuth = false // Servers that publish no list, such as GitHub's, document the secret in the body.
	}
	// Asked for alone, it would take the place of the server's default scopes.
	if c.wantsOfflineAccess(s) && len(g.Scopes) > 0 {
		g.Scopes = union(g.Scopes, offlineAccess)
	}
	return Flow{Grant: g, RedirectURL: redirectURL, Verifier: oauth2.GenerateVerifier(), Issuer: s.Issuer, SendsIssuer: s.SendsIssuer}, nil
}

func (c Client) wantsOfflineAccess(s Server) bool {
	return !c.NoOfflineAccess && slices.Contains(s.Scopes, offlineAccess)
}

// Use makes the flow that of a registered client.
func (f *Flow) Use(r Registration) {
	f.Grant.ClientID, f.Grant.ClientSecret = r.ID, r.Secret
	if r.AuthMethod != "" {
		f.Grant.BasicAuth = r.AuthMethod == "client_secret_basic"
	}
}

// AuthorizationURL returns the address at which a person signs in.
func (c Client) AuthorizationURL(s Server, f Flow, state string) (string, error) {
	endpoint, err := url.Parse(s.AuthorizationURL)
	if err != nil || endpoint.Host == "" {
		return "", errors.New("the authorization server has no page to sign in on; it may offer only client credentials")
	}
	if err := c.checkAddress(endpoint); err != nil {
		return "", err
	}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(f.Verifier)}
	if f.Grant.Resource != "" {
		options = append(options, oauth2.SetAuthURLParam("resource", f.Grant.Resource))
	}
	// OpenID Connect has a server ignore offline_access without this.
	if c.wantsOfflineAccess(s) && slices.Contains(f.Grant.Scopes, offlineAccess) {
		options = append(options, oauth2.ApprovalForce)
	}
	request := oauth2.Config{ClientID: f.Grant.ClientID, RedirectURL: f.RedirectURL, Scopes: f.Grant.Scopes, Endpoint: oauth2.Endpoint{AuthURL: s.AuthorizationURL}}
	return request.AuthCodeURL(state, options...), nil
}

// Finish trades the answer that a browser brought back for tokens. Its state must have been checked.
func (c Client) Finish(ctx context.Context, f Flow, answer url.Values) (Grant, error) {
	switch iss := answer.Get("iss"); {
	case slices.ContainsFunc([]string{"code", "state", "iss", "error"}, func(name string) bool { return len(answer[name]) > 1 }):
		return Grant{}, errors.New("the answer repeats a parameter")
	case f.Issuer != "" && iss != f.Issuer && (iss != "" || f.SendsIssuer):
		return Grant{}, fmt.Errorf("issuer mismatch: the answer is from %.200q, and the request went to %.200q", iss, f.Issuer)
	case answer.Get("error") != "":
		return Grant{}, fmt.Errorf("the authorization server answered %.300q", strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description")))
	case answer.Get("code") == "":
		return Grant{}, errors.New("the answer has no code")
	}
	return c.requestToken(ctx, f.Grant, url.Values{
		"grant_type": {"authorization_code"}, "code": {answer.Get("code")}, "code_verifier": {f.Verifier}, "redirect_uri": {f.RedirectURL},
	})
}
