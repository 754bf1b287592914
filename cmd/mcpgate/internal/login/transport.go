package login

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/outbound"
	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/internal/shell"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	// rereadAfter is how soon a login or logout elsewhere is noticed.
	rereadAfter = time.Second
	// retryAfter spares an authorization server that is failing.
	retryAfter = 5 * time.Second
)

// A Transport adds an account's token to requests. Until there is a login, it
// passes them on as they are.
type Transport struct {
	account Account
	home    url.URL // the only origin that gets the token
	next    http.RoundTripper

	held atomic.Pointer[held]
	turn chan struct{} // taken to replace held
}

// held is what a transport last knew. It is never changed.
type held struct {
	grant
	at       time.Time
	previous string // the access token that calls in flight may still have
	failure  error  // of the last renewal
	unsaved  bool   // it is newer than the file
	redact   redact.Redactor
}

// Transport returns the transport for the account's upstream.
func (a Account) Transport() *Transport {
	t := &Transport{account: a, next: outbound.NewTransport(), turn: make(chan struct{}, 1)}
	if home, err := url.Parse(a.URL); err == nil {
		t.home = *home
	}
	t.store(held{})
	return t
}

// RoundTrip sends a request a second time only if the server refused it unread.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != t.home.Scheme || request.URL.Host != t.home.Host {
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
		if token, err = t.tokenAfter(request.Context(), refused); err != nil {
			return nil, unsentError{err}
		}
		if body, ok := rewind(request); ok && token != refused {
			response, err = t.send(request, token, body)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := t.remedy(response, token); err != nil {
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
func (t *Transport) Redact(text string) string { return t.held.Load().redact(text) }

func (t *Transport) store(h held) {
	h.redact = redact.New(h.AccessToken, h.previous, h.RefreshToken, h.ClientSecret, t.account.ClientSecret)
	t.held.Store(&h)
}

// After an unsentError, the server has certainly not acted.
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

// remedy says what the user can do about a refusal, if it is one of OAuth's.
func (t *Transport) remedy(response *http.Response, token string) error {
	a := t.account
	switch {
	case response.StatusCode == http.StatusUnauthorized && token == "":
		return fmt.Errorf("%w, or put an API key in the upstream's headers", a.needed("the server wants credentials (HTTP 401)"))
	case response.StatusCode == http.StatusUnauthorized:
		return a.needed("the server refuses the login (HTTP 401)")
	case response.StatusCode == http.StatusForbidden && challenge(response, "error") == "insufficient_scope":
		// The user will paste this command, so the server gets no say in its syntax.
		for scope := range strings.FieldsSeq(fmt.Sprintf("%.400s", challenge(response, "scope"))) {
			a.Command += " --scope " + shell.Quote(scope)
		}
		return a.needed("the login lacks a scope (HTTP 403)")
	}
	return nil
}

// token returns the access token to send, or "" if there is no login.
func (t *Transport) token(ctx context.Context) (string, error) {
	if h := t.held.Load(); time.Since(h.at) < rereadAfter && t.suffices(h.grant) {
		return h.AccessToken, nil
	}
	return t.tokenAfter(ctx, "")
}

// tokenAfter consults the file, and does not return the token that was refused.
func (t *Transport) tokenAfter(ctx context.Context, refused string) (string, error) {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	old := *t.held.Load()
	h := t.update(old, refused)
	if h.previous = old.previous; h.AccessToken != old.AccessToken {
		h.previous = old.AccessToken
	}
	t.store(h)
	// A token that is near its end still beats one that could not be renewed.
	if h.failure == nil || h.usable() && h.AccessToken != refused {
		return h.AccessToken, nil
	}
	return "", h.failure
}

// suffices reports whether a grant can be used as it is.
func (t *Transport) suffices(g grant) bool {
	if t.account.Unattended {
		return g.fresh()
	}
	return g.TokenURL == "" || g.fresh() || g.usable() && g.RefreshToken == ""
}

func (t *Transport) update(h held, refused string) held {
	stored, err := t.account.load()
	if h.unsaved && (stored.TokenURL != "" || t.account.Unattended) && stored.Obtained.Before(h.Obtained) {
		stored = h.grant
	} else {
		h.unsaved = false
	}
	switch {
	case err != nil && !t.account.Unattended:
		return held{failure: err}
	case t.suffices(stored) && (refused == "" || refused != stored.AccessToken):
		return held{grant: stored, at: time.Now(), unsaved: h.unsaved}
	case h.failure != nil && stored.AccessToken == h.AccessToken && time.Since(h.at) < retryAfter:
		return h
	}
	renewed, err := t.account.renew(stored)
	if renewed.AccessToken == "" {
		return held{grant: stored, at: time.Now(), failure: err, unsaved: h.unsaved}
	}
	return held{grant: renewed, at: time.Now(), unsaved: err != nil}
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
