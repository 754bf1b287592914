package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mcpgate/mcpgate/internal/oauth"
)

// renew replaces a stale grant, unless another process already has.
// A server may take a refresh token only once, and revoke the whole login if it
// sees one twice, so the file is read again under the lock.
//
// It has no context: to give up midway would lose the new refresh token. With
// an error, a grant that is not zero is good but could not be stored.
func (a Account) renew(stale oauth.Grant) (oauth.Grant, error) {
	unlock, err := a.lock()
	if err == nil {
		defer unlock()
	} else if !a.Unattended {
		// Client credentials go on without the lock: they have no refresh token to
		// lose, and may run on a read-only disk.
		return oauth.Grant{}, err
	}
	g, err := a.load()
	switch {
	case g.Obtained.After(stale.Obtained) && g.Usable():
		return g, nil
	case (g.TokenURL != "" || a.Unattended) && g.Obtained.Before(stale.Obtained):
		g = stale // It is newer than the file, so it could not be stored.
	}

	ctx, cancel := context.WithTimeout(context.Background(), oauth.RequestTimeout)
	defer cancel()
	switch {
	case a.Unattended && g.TokenURL == "":
		server, err := a.client().Discover(ctx)
		if err != nil {
			return oauth.Grant{}, err
		}
		g = a.client().NewGrant(server)
	case a.Unattended:
	case err != nil:
		return oauth.Grant{}, err
	case g.RefreshToken == "":
		return oauth.Grant{}, a.expired()
	}

	renewed, err := a.requestToken(ctx, g)
	if _, refused := errors.AsType[*refusedError](err); refused && !a.Unattended {
		// The tokens are cleared, so that no other call or process tries them again.
		g.AccessToken, g.RefreshToken = "", ""
		return oauth.Grant{}, cmp.Or(a.save(g), a.expired())
	}
	if err != nil {
		return oauth.Grant{}, err
	}
	return renewed, a.save(renewed)
}

func (a Account) expired() error { return a.neededError("the login has expired") }

// A refusedError is a refusal by the authorization server that a retry will not change.
type refusedError struct{ error }

// requestToken runs the refresh or the client credentials grant.
func (a Account) requestToken(ctx context.Context, g oauth.Grant) (oauth.Grant, error) {
	request := a.client().Refresh
	if a.Unattended {
		request = a.client().ClientCredentials
	}
	g, err := request(ctx, g)
	switch refusal := oauth.Refusal(err); {
	case err == nil:
		return g, nil
	case refusal == nil:
		return oauth.Grant{}, fmt.Errorf("cannot renew the login: %w", err)
	case a.Unattended:
		return oauth.Grant{}, fmt.Errorf("%w; check the upstream's client_id, client_secret and scopes", err)
	case refusal.Code == "invalid_client" && a.ClientSecret != "":
		return oauth.Grant{}, fmt.Errorf("%w; check the upstream's client_secret", err) // The login itself may be good.
	}
	return oauth.Grant{}, &refusedError{err}
}
