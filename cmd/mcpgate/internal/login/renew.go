package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/mcpgate/mcpgate/internal/redact"
)

// renew replaces a stale grant, unless another process already has.
// A server may take a refresh token only once, and revoke the whole login if it
// sees one twice, so the file is read again under the lock.
//
// It has no context: to give up midway would lose the new refresh token. With
// an error, a grant that is not zero is good but could not be stored.
func (a Account) renew(stale grant) (grant, error) {
	unlock, err := a.lock()
	if err == nil {
		defer unlock()
	} else if !a.Unattended {
		// Client credentials go on without the lock: they have no refresh token to
		// lose, and may run on a read-only disk.
		return grant{}, err
	}
	g, err := a.load()
	switch {
	case g.Obtained.After(stale.Obtained) && g.usable():
		return g, nil
	case (g.TokenURL != "" || a.Unattended) && g.Obtained.Before(stale.Obtained):
		g = stale // It is newer than the file, so it could not be stored.
	}

	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	switch {
	case a.Unattended && g.TokenURL == "":
		d, err := a.discover(ctx, "", nil)
		if err != nil {
			return grant{}, err
		}
		g = d.grant
	case a.Unattended:
	case err != nil:
		return grant{}, err
	case g.RefreshToken == "":
		return grant{}, a.expired()
	}

	renewed, err := a.requestToken(ctx, g)
	if _, refused := errors.AsType[*refusedError](err); refused && !a.Unattended {
		// The tokens are cleared, so that no other call or process tries them again.
		g.AccessToken, g.RefreshToken = "", ""
		return grant{}, cmp.Or(a.save(g), a.expired())
	}
	if err != nil {
		return grant{}, err
	}
	return renewed, a.save(renewed)
}

func (a Account) expired() error { return a.neededError("the login has expired") }

// A refusedError is a refusal by the authorization server that a retry will not change.
type refusedError struct{ error }

// requestToken runs the refresh or the client credentials grant. They are the
// same request but for its parameters, and oauth2's own refresh cannot name the
// resource, which MCP requires.
func (a Account) requestToken(ctx context.Context, g grant) (grant, error) {
	request := clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: cmp.Or(g.ClientSecret, a.ClientSecret),
		TokenURL: g.TokenURL, AuthStyle: oauth2.AuthStyleInParams, EndpointParams: url.Values{},
	}
	if g.BasicAuth && request.ClientSecret != "" {
		request.AuthStyle = oauth2.AuthStyleInHeader
	}
	if g.Resource != "" {
		request.EndpointParams.Set("resource", g.Resource)
	}
	if a.Unattended {
		request.Scopes = g.Scopes
	} else {
		request.EndpointParams.Set("grant_type", "refresh_token")
		request.EndpointParams.Set("refresh_token", g.RefreshToken)
	}

	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, a.client()))
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := answer.Response.StatusCode
		// Some servers echo the secrets that they were sent.
		why := redact.New(request.ClientSecret, g.RefreshToken)(strings.TrimSpace(answer.ErrorCode + " " + answer.ErrorDescription))
		err = fmt.Errorf("the authorization server answered HTTP %d %.200q", status, why)
		transient := answer.ErrorCode == "" || answer.ErrorCode == "temporarily_unavailable" || answer.ErrorCode == "server_error" ||
			status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
		switch {
		case transient:
		case a.Unattended:
			return grant{}, fmt.Errorf("%w; check the upstream's client_id, client_secret and scopes", err)
		case answer.ErrorCode == "invalid_client" && a.ClientSecret != "":
			return grant{}, fmt.Errorf("%w; check the upstream's client_secret", err) // The login itself may be good.
		default:
			return grant{}, &refusedError{err}
		}
	}
	if err != nil {
		return grant{}, fmt.Errorf("cannot renew the login: %w", err)
	}
	g.AccessToken, g.RefreshToken = token.AccessToken, cmp.Or(token.RefreshToken, g.RefreshToken)
	g.Obtained, g.Expires = time.Now(), token.Expiry
	return g, nil
}
