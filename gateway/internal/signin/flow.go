package signin

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/credential"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/oauth"
)

const (
	// identityCallback is where the OIDC issuer sends a browser back to. Each upstream
	// has another address, so that one server's answer cannot pass for another's.
	identityCallback = "/login/callback"
	// registrationLifetime is short, since a server may forget a client. A login keeps its own copy.
	registrationLifetime = time.Hour
)

var errLinkGone = &pageError{http.StatusGone, "This link has been used, or has expired. Call the tool again for a new one."}

// A pending is a flow whose browser is at an authorization server.
type pending struct {
	Flow oauth.Flow `json:"flow"`
	// LinkID is set while a person proves who they are, unless that is to sign out.
	LinkID string `json:"link_id"`
	// Link is set while they sign in to the upstream.
	Link credential.Link `json:"link"`
}

func (v visit) pendingKey(redirectURL, state string) ledger.SessionKey {
	return ledger.SessionKey{Kind: "login flow " + redirectURL, Owner: v.browser(), ID: state}
}

// identityClient asks the OIDC issuer for just such a token as an MCP client would bring.
func (v visit) identityClient() (oauth.Client, error) {
	oidc := v.gate.OIDC()
	if oidc == nil {
		return oauth.Client{}, &pageError{http.StatusNotFound, "This gateway has no OIDC issuer to sign in with."}
	}
	return oauth.Client{ID: oidc.ClientID, Secret: oidc.ClientSecret, Issuer: oidc.Issuer, Scopes: oidc.RequestScopes, NoOfflineAccess: true}, nil
}

func (v visit) beginIdentifying(linkID string) error {
	if !v.anonymous.Allow() {
		return &pageError{http.StatusTooManyRequests, "Too many people are signing in. Try again in a moment."}
	}
	client, err := v.identityClient()
	if err != nil {
		return err
	}
	server, err := client.FindServer(v.r.Context(), oauth.Resource{ID: v.PublicURL, Servers: []string{client.Issuer}})
	if err != nil {
		return oauthFailed(err)
	}
	if slices.Contains(server.Scopes, "openid") {
		server.Resource.Scopes = []string{"openid"} // Some issuers refuse a request with no scope.
	}
	flow, err := client.NewFlow(server, v.URL(identityCallback))
	if err != nil {
		return oauthFailed(err)
	}
	if client.ID == "" {
		if err := v.register(client, server, &flow); err != nil {
			return oauthFailed(fmt.Errorf("%w; register an application there, and set oidc.client_id", err))
		}
	}
	return v.redirect(client, server, pending{Flow: flow, LinkID: linkID})
}

func (v visit) finishIdentifying() error {
	client, err := v.identityClient()
	if err != nil {
		return err
	}
	p, grant, err := v.finish(client, v.URL(identityCallback))
	switch {
	case err != nil:
		return err
	case p.LinkID == "":
		return v.deleteLogin(grant.AccessToken)
	}
	return v.beginLogin(p.LinkID, grant.AccessToken)
}

// beginLogin uses the link up, and sends the browser to the upstream's
// authorization server, if the token is that of the link's owner.
func (v visit) beginLogin(linkID, token string) error {
	ctx := v.r.Context()
	link, err := v.link(linkID)
	if err != nil {
		return err
	}
	who, err := v.identify(token)
	if err != nil {
		return err
	}
	if who.Owner != link.Owner {
		v.Log.Warn("someone opened a link to sign in that was made for another caller", "caller", link.Caller, "opened_by", who.Name)
		return &pageError{http.StatusForbidden, "This link was made for someone else, who would get the use of your account. Call the tool yourself for a link of your own."}
	}
	server, err := v.Client.Discover(ctx)
	if err != nil {
		return oauthFailed(err)
	}
	flow, err := v.Client.NewFlow(server, v.PageURL("callback"), slices.Concat(v.Scopes(ctx, link.Owner), link.Scopes)...)
	switch {
	case err != nil:
		return oauthFailed(err)
	case v.Client.ID != "":
	// Registering comes first, since a hosted server cannot fetch the document of a gateway on a private network.
	case server.RegistrationURL == "" && server.TakesDocuments && v.secure():
		flow.Use(oauth.Registration{ID: v.PageURL("client.json")})
	default:
		if err := v.register(v.Client, server, &flow); err != nil {
			return oauthFailed(fmt.Errorf("%w; register an application there, and give the upstream its oauth.client_id", err))
		}
	}
	if found, err := v.Vault.Take(ctx, v.LinkKey(linkID), &link); err != nil {
		return err
	} else if !found {
		return errLinkGone
	}
	return v.redirect(v.Client, server, pending{Flow: flow, Link: link})
}

func (v visit) finishLogin() error {
	p, grant, err := v.finish(v.Client, v.PageURL("callback"))
	if err == nil {
		err = v.Save(v.r.Context(), p.Link, grant)
	}
	if err != nil {
		return err
	}
	v.Log.Info("a caller signed in", "caller", p.Link.Caller)
	v.show(http.StatusOK, page{
		Title: "Signed in to " + v.Upstream, Text: "You can close this page, and go back to your client.",
		SignOutURL: v.URL("/logout/" + url.PathEscape(v.Upstream)),
	})
	return nil
}

// register shares one registration among the sign-ins of an hour, since servers limit them.
func (v visit) register(client oauth.Client, server oauth.Server, flow *oauth.Flow) error {
	ctx := v.r.Context()
	key := ledger.SessionKey{Kind: "registration", ID: fmt.Sprintf("%q %q %q %q", server.RegistrationURL, server.TokenURL, flow.RedirectURL, flow.Grant.Scopes)}
	var registration oauth.Registration
	// Whether this can be read or kept only decides how often the server is asked.
	if found, _ := v.Vault.Get(ctx, key, &registration); !found {
		var err error
		if registration, err = client.Register(ctx, server, *flow); err != nil {
			return err
		}
		_ = v.Vault.Put(ctx, key, registration, registrationLifetime)
	}
	flow.Use(registration)
	return nil
}

func (v visit) redirect(client oauth.Client, server oauth.Server, p pending) error {
	state := rand.Text() + "." + v.Upstream
	address, err := client.AuthorizationURL(server, p.Flow, state)
	if err != nil {
		return oauthFailed(err)
	}
	if err := v.Vault.Put(v.r.Context(), v.pendingKey(p.Flow.RedirectURL, state), p, credential.LinkLifetime); err != nil {
		return err
	}
	http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	return nil
}

// finish takes an answer once, and only from the browser that began the flow.
func (v visit) finish(client oauth.Client, redirectURL string) (p pending, grant oauth.Grant, _ error) {
	ctx, answer := v.r.Context(), v.r.URL.Query()
	key := v.pendingKey(redirectURL, answer.Get("state"))
	found, err := v.Vault.Get(ctx, key, &p) // Anyone can come here, and looking first spares the ledger a write.
	if found {
		found, err = v.Vault.Take(ctx, key, &p)
	}
	if err != nil {
		return p, grant, err
	}
	if !found {
		return p, grant, &pageError{http.StatusForbidden, "This sign-in was not begun in this browser, or is over. Call the tool again for a new link."}
	}
	if grant, err = client.Finish(ctx, p.Flow, answer); err != nil {
		return p, grant, oauthFailed(err)
	}
	return p, grant, nil
}

func oauthFailed(err error) error {
	return &pageError{http.StatusBadGateway, "The sign-in failed: " + err.Error() + "."}
}
