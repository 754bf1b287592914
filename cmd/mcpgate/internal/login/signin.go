package login

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/mcpgate/mcpgate/internal/oauth"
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

// SignIn obtains and stores new tokens, with moreScopes beside the usual ones
// and those of the login that it replaces. An unattended account asks the user for nothing.
func (a Account) SignIn(ctx context.Context, user User, moreScopes []string) error {
	// If nothing can be stored, fail before the user has signed in.
	unlock, err := a.lock()
	if err != nil {
		return err
	}
	unlock()

	server, err := a.client().Discover(ctx)
	if err != nil {
		return err
	}
	g, _ := a.load() // One that is damaged has no scopes to keep.
	if g.TokenURL == server.TokenURL {
		moreScopes = slices.Concat(g.Scopes, moreScopes)
	}
	if a.Unattended {
		g, err = a.requestToken(ctx, a.client().NewGrant(server, moreScopes...))
	} else {
		g, err = a.codeFlow(ctx, server, user, moreScopes)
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

func (a Account) codeFlow(ctx context.Context, server oauth.Server, user User, moreScopes []string) (oauth.Grant, error) {
	client, state := a.client(), rand.Text()
	redirect, err := listenForCallback(a.RedirectURL, state)
	if err != nil {
		return oauth.Grant{}, err
	}
	defer redirect.close()

	flow, err := client.NewFlow(server, redirect.url, moreScopes...)
	if err != nil {
		return oauth.Grant{}, err
	}
	if a.ClientID == "" {
		registration, err := client.Register(ctx, server, flow)
		if err != nil && server.TakesDocuments {
			return oauth.Grant{}, fmt.Errorf("%w; give the upstream an oauth.client_id, which may be the address of a client ID metadata document", err)
		} else if err != nil {
			return oauth.Grant{}, fmt.Errorf("%w; register an application there yourself, and give the upstream its oauth.client_id", err)
		}
		flow.Use(registration)
	}
	address, err := client.AuthorizationURL(server, flow, state)
	if err != nil {
		return oauth.Grant{}, err
	}
	user.Visit(address)
	answer, err := redirect.wait(ctx, user)
	if err != nil {
		return oauth.Grant{}, err
	}
	return client.Finish(ctx, flow, answer)
}
