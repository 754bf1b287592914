package credential

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/oauth"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// A subject is the JWT with which a caller came.
type subject struct {
	token   string
	expires time.Time
	// rights tells apart one person's JWTs that an issuer could exchange differently.
	rights string
}

func subjectOf(p *peer.Peer) (subject, error) {
	claims, _ := wire.ParseObject(p.Claims)
	if claims == nil || ownerOf(p) == "" {
		return subject{}, refuse(ruleMissing, "The upstream's token is exchanged for the caller's JWT, and this caller came without one. The client must sign in to mcpgate through its OIDC issuer.")
	}
	expires, _ := strconv.ParseFloat(string(claims.Get("exp")), 64) // The gate has checked it.
	rights := fmt.Appendf(nil, "%q", p.Groups)
	for _, name := range []string{"scope", "scp", "roles", "azp", "client_id", "appid", "cid", "act", "acr", "tid", "org_id"} {
		rights = fmt.Appendf(rights, " %q", claims.Get(name))
	}
	return subject{auth.Bearer(p.Request.Header), time.Unix(int64(expires), 0), string(rights)}, nil
}

// An exchanger trades callers' JWTs for tokens (RFC 8693).
type exchanger struct {
	client   oauth.Client
	audience string
	// template is the grant without tokens, once it has been discovered.
	template atomic.Pointer[oauth.Grant]
	pause    atomic.Pointer[pause] // the last that the server asked for
}

type pause struct {
	until time.Time
	cause error
}

func newExchanger(cfg Config) (*exchanger, error) {
	if cfg.Client.Issuer == "" || cfg.Client.ID == "" {
		return nil, errors.New("a token exchange needs oauth.client_id, and callers who sign in through oidc")
	}
	return &exchanger{client: cfg.Client, audience: cfg.Audience}, nil
}

// discover never asks the upstream for its authorization server: that would let
// it say where callers' JWTs go.
func (e *exchanger) discover(ctx context.Context) (oauth.Grant, error) {
	if known := e.template.Load(); known != nil {
		return *known, nil
	}
	resource, err := e.client.FindResource(ctx)
	if err != nil {
		return oauth.Grant{}, err
	}
	resource.Servers = []string{e.client.Issuer}
	server, err := e.client.FindServer(ctx, resource)
	if err != nil {
		return oauth.Grant{}, err
	}
	g := e.client.NewGrant(server)
	if g.Resource == "" {
		g.Resource = oauth.ResourceOf(e.client.URL)
	}
	e.template.Store(&g)
	return g, nil
}

func (e *exchanger) exchange(ctx context.Context, s subject) (oauth.Grant, error) {
	if p := e.pause.Load(); p != nil && time.Now().Before(p.until) {
		return oauth.Grant{}, p.cause
	}
	if time.Now().After(s.expires) {
		return oauth.Grant{}, unavailable("the caller's JWT expired before it could be exchanged")
	}
	g, err := e.discover(ctx)
	if err == nil {
		g, err = e.client.Exchange(ctx, g, s.token, e.audience)
	}
	switch answer, _ := errors.AsType[*oauth.Error](err); {
	case oauth.Refusal(err) != nil:
		return g, refuse(ruleRefused, "The caller's JWT could not be exchanged: %v.", err)
	case err != nil:
		err = unavailable("cannot exchange the caller's JWT: %w", err)
		if answer != nil && answer.RetryAfter > 0 {
			e.pause.Store(&pause{time.Now().Add(answer.RetryAfter), err})
		}
		return g, err
	case g.AccessToken == s.token:
		return oauth.Grant{}, refuse(ruleRefused, "The authorization server gave back the caller's JWT for mcpgate, which is never passed on.")
	case g.Expires.IsZero():
		g.Expires = s.expires
	}
	return g, nil
}
