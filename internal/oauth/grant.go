package oauth

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/mcpgate/mcpgate/internal/redact"
)

const (
	// minPause and maxPause bound the wait before a failing server is asked again.
	minPause = 5 * time.Second
	maxPause = time.Hour
)

// A Grant is a set of tokens, with all that is needed to renew them. It names the
// token endpoint, so that secrets keep going there whatever the resource comes to
// say. Its JSON is stored.
type Grant struct {
	TokenURL string   `json:"token_url"`
	Resource string   `json:"resource,omitempty"`
	Scopes   []string `json:"scopes,omitempty"` // as they were asked for

	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret,omitempty"` // only one that registration gave
	BasicAuth    bool   `json:"basic_auth,omitempty"`

	AccessToken  string    `json:"access_token,omitempty"`
	RefreshToken string    `json:"refresh_token,omitempty"`
	Obtained     time.Time `json:"obtained,omitzero"`
	Expires      time.Time `json:"expires,omitzero"`
}

// Usable reports whether there is an access token that has not expired.
func (g Grant) Usable() bool {
	return g.AccessToken != "" && (g.Expires.IsZero() || time.Now().Before(g.Expires))
}

// Fresh is [Grant.Usable] with a margin, so that a token does not expire on its way.
func (g Grant) Fresh() bool {
	margin := min(30*time.Second, g.Expires.Sub(g.Obtained)/4)
	return g.Usable() && (g.Expires.IsZero() || time.Until(g.Expires) > margin)
}

// Refresh spends a grant's refresh token.
func (c Client) Refresh(ctx context.Context, g Grant) (Grant, error) {
	return c.requestToken(ctx, g, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}})
}

// ClientCredentials obtains a token for the client itself.
func (c Client) ClientCredentials(ctx context.Context, g Grant) (Grant, error) {
	return c.requestToken(ctx, g, g.withScope(url.Values{}))
}

// Exchange trades someone's access token for one that is meant for the grant's
// resource, or for audience if that is set (RFC 8693).
func (c Client) Exchange(ctx context.Context, g Grant, subjectToken, audience string) (Grant, error) {
	const accessToken = "urn:ietf:params:oauth:token-type:access_token" //nolint:gosec // It names a kind of token.
	params := url.Values{
		"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "subject_token": {subjectToken},
		"subject_token_type": {accessToken}, "requested_token_type": {accessToken},
	}
	if audience != "" {
		g.Resource, params["audience"] = "", []string{audience}
	}
	return c.requestToken(ctx, g, g.withScope(params))
}

func (g Grant) withScope(params url.Values) url.Values {
	if len(g.Scopes) > 0 {
		params.Set("scope", strings.Join(g.Scopes, " "))
	}
	return params
}

// requestToken runs any grant type. They are the same request but for its
// parameters, and oauth2's own refresh cannot name the resource, which MCP requires.
func (c Client) requestToken(ctx context.Context, g Grant, params url.Values) (Grant, error) {
	request := clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: cmp.Or(g.ClientSecret, c.Secret),
		TokenURL: g.TokenURL, AuthStyle: oauth2.AuthStyleInParams, EndpointParams: params,
	}
	if g.BasicAuth && request.ClientSecret != "" {
		request.AuthStyle = oauth2.AuthStyleInHeader
	}
	if g.Resource != "" {
		params.Set("resource", g.Resource)
	}
	client := c.httpClient()
	client.Transport = preferJSON(client.Transport)
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Some servers echo the secrets that they were sent.
		hide := redact.New(request.ClientSecret, g.RefreshToken, params.Get("code"), params.Get("code_verifier"), params.Get("subject_token"))
		return Grant{}, &Error{
			Status: answer.Response.StatusCode, Code: hide(answer.ErrorCode), description: hide(answer.ErrorDescription),
			RetryAfter: retryAfter(answer.Response.Header.Get("Retry-After")),
		}
	}
	if err != nil {
		return Grant{}, err
	}
	g.AccessToken, g.RefreshToken = token.AccessToken, cmp.Or(token.RefreshToken, g.RefreshToken)
	g.Obtained, g.Expires = time.Now(), token.Expiry
	return g, nil
}

// preferJSON asks for JSON, and labels it as such where a server calls it
// text/plain, which oauth2 would read as a form.
func preferJSON(next http.RoundTripper) roundTripper {
	return func(request *http.Request) (*http.Response, error) {
		request = request.Clone(request.Context())
		request.Header.Set("Accept", "application/json")
		response, err := next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		body := bufio.NewReader(response.Body)
		if start, _ := body.Peek(16); bytes.HasPrefix(bytes.TrimSpace(start), []byte("{")) {
			response.Header.Set("Content-Type", "application/json")
		}
		response.Body = struct {
			io.Reader
			io.Closer
		}{body, response.Body}
		return response, nil
	}
}

// An Error is a token endpoint's refusal.
type Error struct {
	Status int
	// Code is one of RFC 6749's, or empty.
	Code string
	// RetryAfter is how long the server asked to be left alone, or zero.
	RetryAfter  time.Duration
	description string
}

func (e *Error) Error() string {
	return fmt.Sprintf("the authorization server answered HTTP %d %.200q", e.Status, strings.TrimSpace(e.Code+" "+e.description))
}

// Refusal returns the refusal in err if asking again will not change it, and otherwise nil.
func Refusal(err error) *Error {
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Code == "" || e.Code == "temporarily_unavailable" || e.Code == "server_error" ||
		e.Status == http.StatusTooManyRequests || e.Status >= http.StatusInternalServerError {
		return nil
	}
	return e
}

// Pause returns how long to wait after a failure before the server is asked again.
func Pause(err error) time.Duration {
	if e, ok := errors.AsType[*Error](err); ok && e.RetryAfter > 0 {
		return e.RetryAfter
	}
	return minPause
}

// retryAfter reads a number of seconds or a date.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxPause) //nolint:gosec // It has 32 bits.
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(time.Until(date), 0), maxPause)
	}
	return 0
}
