package login

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/oauth"
	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/internal/shell"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// rereadAfter is how soon a login or logout elsewhere is noticed.
const rereadAfter = time.Second

// A Transport adds an account's token to requests. Until there is a login, it
// passes them on as they are.
type Transport struct {
	account Account
	origin  url.URL // the only origin that gets the token
	next    http.RoundTripper

	state atomic.Pointer[tokenState]
	// updating is the lock for replacing state. It is a channel so that a wait can
	// be cancelled. Lock order: updating, then the file lock of [Account.lock].
	updating chan struct{}
}

// A tokenState is an immutable snapshot of a transport's tokens.
type tokenState struct {
	oauth.Grant
	loadedAt time.Time
	previous string // the access token that calls in flight may still have
	failure  error  // of the last renewal
	unsaved  bool   // it is newer than the file
	redact   redact.Redactor
}

// Transport returns the transport for the account's upstream.
func (a Account) Transport() *Transport {
	t := &Transport{account: a, next: wire.NewHTTPTransport(), updating: make(chan struct{}, 1)}
	if origin, err := url.Parse(a.URL); err == nil {
		t.origin = *origin
	}
	t.store(tokenState{})
	return t
}

// RoundTrip sends a request a second time only if the server refused it unread.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != t.origin.Scheme || request.URL.Host != t.origin.Host {
		return t.next.RoundTrip(request)
	}
	token, err := t.token(request.Context())
	if err != nil {
		return nil, unsentError{err}
	}
	response, err := t.send(request, token, request.Body)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		_ = response.Body.Close()
		refused := token
		if token, err = t.reloadToken(request.Context(), refused); err != nil {
			return nil, unsentError{err}
		}
		if body, ok := rewind(request); ok && token != refused {
			response, err = t.send(request, token, body)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := t.authError(response, token); err != nil {
		_ = response.Body.Close()
		return nil, unsentError{err}
	}
	return response, nil
}

func rewind(request *http.Request) (io.ReadCloser, bool) {
	if request.GetBody == nil {
		return http.NoBody, request.Body == nil || request.Body == http.NoBody
	}
	body, err := request.GetBody()
	return body, err == nil
}

// Redact hides the account's secrets, which some servers echo.
func (t *Transport) Redact(text string) string { return t.state.Load().redact(text) }

func (t *Transport) store(s tokenState) {
	s.redact = redact.New(s.AccessToken, s.previous, s.RefreshToken, s.ClientSecret, t.account.ClientSecret)
	t.state.Store(&s)
}

// An unsentError means that the server has certainly not acted on the request.
type unsentError struct{ cause error }

func (e unsentError) Error() string   { return e.cause.Error() }
func (e unsentError) Unwrap() []error { return []error{upstreams.ErrNotSent, e.cause} }

func (t *Transport) send(request *http.Request, token string, body io.ReadCloser) (*http.Response, error) {
	if token != "" || body != request.Body {
		request = request.Clone(request.Context())
		request.Body = body
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return t.next.RoundTrip(request)
}

// authError says what the user can do about a refusal, if it is one of OAuth's.
func (t *Transport) authError(response *http.Response, token string) error {
	a := t.account
	switch scopes, insufficient := oauth.InsufficientScope(response); {
	case response.StatusCode == http.StatusUnauthorized && token == "" && a.PerCaller:
		return fmt.Errorf("%w, or put a credential of your own in the upstream's list_headers", a.neededError("the server lists nothing without credentials (HTTP 401)"))
	case response.StatusCode == http.StatusUnauthorized && token == "":
		return fmt.Errorf("%w, or put an API key in the upstream's headers", a.neededError("the server wants credentials (HTTP 401)"))
	case response.StatusCode == http.StatusUnauthorized:
		return a.neededError("the server refuses the login (HTTP 401)")
	case insufficient:
		// The user will paste this command, so the server's text is quoted.
		for _, scope := range scopes {
			a.Command += " --scope " + shell.Quote(scope)
		}
		return a.neededError("the login lacks a scope (HTTP 403)")
	}
	return nil
}

// token returns the access token to send, or "" if there is no login.
func (t *Transport) token(ctx context.Context) (string, error) {
	if s := t.state.Load(); time.Since(s.loadedAt) < rereadAfter && t.canUse(s.Grant) {
		return s.AccessToken, nil
	}
	return t.reloadToken(ctx, "")
}

// reloadToken reads the stored login again and renews it if need be. It
// does not return the token that was refused.
func (t *Transport) reloadToken(ctx context.Context, refused string) (string, error) {
	select {
	case t.updating <- struct{}{}:
		defer func() { <-t.updating }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	old := *t.state.Load()
	s := t.update(old, refused)
	s.previous = old.previous
	if s.AccessToken != old.AccessToken {
		s.previous = old.AccessToken
	}
	t.store(s)
	// If renewal failed, a token that has not yet expired is still used.
	if s.failure == nil || s.Usable() && s.AccessToken != refused {
		return s.AccessToken, nil
	}
	return "", s.failure
}

// canUse reports whether a grant can be used as it is.
func (t *Transport) canUse(g oauth.Grant) bool {
	if t.account.Unattended {
		return g.Fresh()
	}
	return g.TokenURL == "" || g.Fresh() || g.Usable() && g.RefreshToken == ""
}

func (t *Transport) update(s tokenState, refused string) tokenState {
	stored, err := t.account.load()
	if s.unsaved && (stored.TokenURL != "" || t.account.Unattended) && stored.Obtained.Before(s.Obtained) {
		stored = s.Grant
	} else {
		s.unsaved = false
	}
	switch {
	case err != nil && !t.account.Unattended:
		return tokenState{failure: err}
	case t.canUse(stored) && (refused == "" || refused != stored.AccessToken):
		return tokenState{Grant: stored, loadedAt: time.Now(), unsaved: s.unsaved}
	case s.failure != nil && stored.AccessToken == s.AccessToken && time.Since(s.loadedAt) < oauth.Pause(s.failure):
		return s
	}
	renewed, err := t.account.renew(stored)
	if renewed.AccessToken == "" {
		return tokenState{Grant: stored, loadedAt: time.Now(), failure: err, unsaved: s.unsaved}
	}
	return tokenState{Grant: renewed, loadedAt: time.Now(), unsaved: err != nil}
}

// Equal tells a reload that the upstream's connection can stay.
func (t *Transport) Equal(other http.RoundTripper) bool {
	o, ok := other.(*Transport)
	return ok && reflect.DeepEqual(t.account, o.account)
}

// CloseIdleConnections is what [http.Client.CloseIdleConnections] looks for.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.next}).CloseIdleConnections()
}
