package credential

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	// LinkLifetime is how long a link works, and then how long its sign-in may take.
	LinkLifetime = 10 * time.Minute
	// signInWait is how long a call waits for a person who has agreed to open the
	// link. Many clients give a call up after a minute.
	signInWait = 45 * time.Second
	signInPoll = 250 * time.Millisecond
	// loginInput names the question among a result's inputRequests.
	loginInput = "mcpgate_login"
)

// A Link invites one caller to sign in. Its address is only a random id, and
// proves nothing: whoever opens it must show that they are its owner.
type Link struct {
	Owner  string `json:"owner"`
	Caller string `json:"caller"`
	// JWT says that the owner proves who they are at the OIDC issuer, and not with a token.
	JWT bool `json:"jwt"`
	// Scopes are wanted beside the usual ones.
	Scopes []string `json:"scopes"`
}

// LinkKey is where the vault has the link with an id.
func (ls *Logins) LinkKey(id string) ledger.SessionKey {
	return ledger.SessionKey{Kind: "login link", Owner: ls.account, ID: id}
}

// PageURL returns the address of a page below the upstream's /login/NAME.
func (ls *Logins) PageURL(page string) string {
	return ls.URL("/login/" + url.PathEscape(ls.Upstream) + "/" + page)
}

// WithLink adds a link to a refusal that a sign-in would mend. It returns any other error as it is.
func (s *Source) WithLink(ctx context.Context, p *peer.Peer, err error) error {
	refusal, ok := errors.AsType[*refusalError](err)
	if !ok || refusal.rule != ruleLogin || !errors.Is(err, upstreams.ErrNotSent) || s.Logins() == nil {
		return err
	}
	id, link := rand.Text(), Link{Owner: ownerOf(p), Caller: p.Name, JWT: p.Claims != nil, Scopes: refusal.scopes}
	if err := s.logins.Vault.Put(ctx, s.logins.LinkKey(id), link, LinkLifetime); err != nil {
		return s.logins.ledgerFailed(ctx, err)
	}
	linked := *refusal // Other requests may have been given the same one.
	linked.link = s.logins.PageURL(id)
	return &linked
}

// ForCall is [Source.For] for the call that a client made. If its caller must sign
// in, and it takes URL elicitations, it is asked to open the link. A stateless client
// is asked through an input_required result, which is returned in place of a credential.
func (s *Source) ForCall(ctx context.Context, p *peer.Peer) (_ *Credential, inputRequired json.RawMessage, _ error) {
	if s == nil {
		return nil, nil, nil
	}
	c, err := s.For(ctx, p, nil)
	err = s.WithLink(ctx, p, err)
	refusal, ok := errors.AsType[*refusalError](err)
	if !ok || refusal.link == "" {
		return c, nil, err
	}
	in, id := p.Request, wire.Member{Key: "elicitationId", Value: wire.String(rand.Text())}
	question := wire.Object{
		{Key: "mode", Value: wire.String("url")},
		{Key: "message", Value: wire.String(fmt.Sprintf("Sign in to %s, so that mcpgate can use it as you.", s.upstream))},
		{Key: "url", Value: wire.String(refusal.link)},
	}
	var answer json.RawMessage
	switch {
	case !wire.CanAnswer(in.Client.Capabilities, wire.MethodElicit, question.JSON()):
	case !p.Stateless():
		asking, cancel := context.WithTimeout(ctx, LinkLifetime)
		defer cancel()
		answer, _ = in.Ask(asking, wire.MethodElicit, append(question, id).JSON()) // Without one, the result has the link.
	case in.Params.Text("requestState") == peer.LoginState:
		answer = in.Params.Object("inputResponses").Get(loginInput)
	default:
		request := wire.Object{{Key: "method", Value: wire.String(wire.MethodElicit)}, {Key: "params", Value: question.JSON()}}
		return nil, wire.Interim(wire.Object{{Key: loginInput, Value: request.JSON()}}, peer.LoginState), nil
	}
	if fields, _ := wire.ParseObject(answer); fields.Text("action") != "accept" {
		return nil, nil, err
	}
	if c = s.awaitLogin(ctx, p); c == nil {
		return nil, nil, err
	}
	if !p.Stateless() {
		in.Notify(wire.MethodElicitationComplete, wire.Object{id}.JSON())
	}
	return c, nil, nil
}

// awaitLogin returns nil if the caller has not signed in within [signInWait].
func (s *Source) awaitLogin(ctx context.Context, p *peer.Peer) *Credential {
	ctx, cancel := context.WithTimeout(ctx, signInWait)
	defer cancel()
	for {
		if c, err := s.For(ctx, p, nil); err == nil || sleep(ctx, signInPoll) != nil {
			return c
		}
	}
}
