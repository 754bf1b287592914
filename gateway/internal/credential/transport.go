package credential

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/oauth"
	"github.com/mcpgate/mcpgate/internal/redact"
)

// rememberFailure spares the authorization server the requests that wait behind a failed one.
const rememberFailure = time.Second

// A Transport sends the requests of one upstream session, always as the same
// [Credential.ID]. It keeps that credential's token for as long as it lives.
type Transport struct {
	source *Source
	// renewing is the lock for obtaining a token. It is a channel so that a wait
	// can be cancelled, and is taken before mu.
	renewing chan struct{}
	failure  error // of the last attempt, under renewing
	failedAt time.Time

	mu         sync.Mutex
	credential *Credential
	grant      oauth.Grant
	previous   string // the access token that requests in flight may still have
}

// Transport returns a new transport for the credential.
func (c *Credential) Transport() *Transport {
	return &Transport{source: c.source, renewing: make(chan struct{}, 1), credential: c, grant: c.login.Grant}
}

// Use takes the JWT or the tokens of a credential with the transport's ID, if they are newer.
func (t *Transport) Use(c *Credential) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.subject.expires.After(t.credential.subject.expires) {
		t.credential = c
	}
	if c.login.Obtained.After(t.grant.Obtained) {
		t.setGrant(c.login.Grant)
	}
}

// setGrant needs t.mu.
func (t *Transport) setGrant(g oauth.Grant) {
	if g.AccessToken != t.grant.AccessToken {
		t.previous = t.grant.AccessToken
	}
	t.grant = g
}

func (t *Transport) current() (*Credential, oauth.Grant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.credential, t.grant
}

// Redact hides the credential's secrets, which some servers echo.
func (t *Transport) Redact(text string) string {
	t.mu.Lock()
	secrets := slices.Concat(secretsIn(t.credential.inbound), []string{t.grant.AccessToken, t.previous})
	t.mu.Unlock()
	if shared, ok := t.source.next.(interface{ Redact(string) string }); ok {
		text = shared.Redact(text)
	}
	return redact.New(secrets...)(text)
}

// RedactAnswer hides the credential's tokens in a result or an error object that is to be stored.
func (t *Transport) RedactAnswer(answer json.RawMessage) json.RawMessage {
	t.mu.Lock()
	c, access, previous := t.credential, t.grant.AccessToken, t.previous
	t.mu.Unlock()
	hide := redact.New(append(c.tokens(), access, previous)...)
	if text := string(answer); hide(text) == text {
		return answer
	}
	return hide.JSON(answer)
}

// RoundTrip sends a request a second time only if the server refused it unread.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if origin := t.source.origin; request.URL.Scheme != origin.Scheme || request.URL.Host != origin.Host {
		return nil, unavailable("a caller's credential goes only to the host in the upstream's url")
	}
	token, err := t.token(request.Context(), "")
	if err != nil {
		return nil, err
	}
	response, err := t.send(request, token)
	if err == nil && response.StatusCode == http.StatusUnauthorized && token != "" && request.GetBody != nil {
		_ = response.Body.Close()
		if token, err = t.token(request.Context(), token); err != nil {
			return nil, err
		}
		again := *request
		if again.Body, err = request.GetBody(); err != nil {
			return nil, unavailable("cannot send the request again: %w", err)
		}
		response, err = t.send(&again, token)
	}
	if err != nil {
		return nil, err
	}
	if refusal := t.refusalIn(response); refusal != nil {
		_ = response.Body.Close()
		return nil, refusal
	}
	return response, nil
}

func (t *Transport) send(request *http.Request, token string) (*http.Response, error) {
	c, _ := t.current()
	request = request.Clone(request.Context())
	maps.Copy(request.Header, c.header)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return t.source.next.RoundTrip(request)
}

func (t *Transport) refusalIn(response *http.Response) *refusalError {
	rule := ruleRefused
	if t.source.logins != nil {
		rule = ruleLogin
	}
	if scopes, insufficient := oauth.InsufficientScope(response); insufficient {
		refusal := refuse(rule, "The upstream %q wants more scopes of the caller's credential: %s.", t.source.upstream, t.Redact(fmt.Sprintf("%q", scopes)))
		refusal.scopes = scopes
		return refusal
	}
	if response.StatusCode == http.StatusUnauthorized {
		return refuse(rule, "The upstream %q refuses the caller's credential (HTTP 401).", t.source.upstream)
	}
	return nil
}

// token returns an access token other than the refused one, or "" if the upstream takes only headers.
func (t *Transport) token(ctx context.Context, refused string) (string, error) {
	if t.source.exchanger == nil && t.source.logins == nil {
		return "", nil
	}
	if _, g := t.current(); g.Fresh() && g.AccessToken != refused {
		return g.AccessToken, nil
	}
	select {
	case t.renewing <- struct{}{}:
		defer func() { <-t.renewing }()
	case <-ctx.Done():
		return "", unavailable("%w", context.Cause(ctx))
	}
	c, g := t.current()
	if g.Fresh() && g.AccessToken != refused {
		return g.AccessToken, nil
	}
	err := t.failure
	if err == nil || time.Since(t.failedAt) > rememberFailure {
		var renewed oauth.Grant
		if renewed, err = t.obtain(ctx, c, refused); err == nil {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.setGrant(renewed)
			return renewed.AccessToken, nil
		}
		// Neither of these says anything of the next request, which may bring a new JWT.
		if ctx.Err() == nil && (t.source.exchanger == nil || time.Now().Before(c.subject.expires)) {
			t.failure, t.failedAt = err, time.Now()
		}
	}
	// While the authorization server is away, a token that has not yet expired will do.
	if !IsRefusal(err) && g.Usable() && g.AccessToken != refused {
		return g.AccessToken, nil
	}
	return "", err
}

func (t *Transport) obtain(ctx context.Context, c *Credential, refused string) (oauth.Grant, error) {
	if t.source.exchanger != nil {
		return t.source.exchanger.exchange(ctx, c.subject)
	}
	l, err := t.source.logins.current(ctx, c.login.Owner, refused)
	if err == nil && l.ID != c.login.ID { // It may be another account's.
		return oauth.Grant{}, unavailable("the caller signed in anew while the request was waiting")
	}
	return l.Grant, err
}
