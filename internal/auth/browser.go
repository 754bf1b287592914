package auth

import (
	"context"
	"errors"
)

// Identify says whose a credential is, as [Gate.Callers] would. It is for a page
// that must know which caller is at a browser.
func (g *Gate) Identify(ctx context.Context, credential string) (Identity, error) {
	who, refused := g.identify(ctx, credential, "")
	switch {
	case refused != nil:
		return Identity{}, errors.New(refused.reason)
	case who.Owner == "":
		return Identity{}, errors.New("this gateway does not authenticate its callers")
	}
	return who, nil
}

// OIDC returns the issuer's settings with their defaults, or nil if there is no issuer.
func (g *Gate) OIDC() *OIDC {
	if issuer := g.settings.Load().issuer; issuer != nil {
		return new(issuer.OIDC)
	}
	return nil
}
