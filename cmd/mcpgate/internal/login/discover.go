package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/mcpgate/mcpgate/internal/loopback"
)

const (
	requestTimeout = 30 * time.Second
	maxBodyBytes   = 1 << 20
)

// A resource is what an upstream says of how it is protected (RFC 9728).
//
// mcp-go reads the same document, but drops its scopes, does not look for it at
// the root, and refuses the many that name their origin as the resource.
type resource struct {
	ID      string   `json:"resource"`
	Servers []string `json:"authorization_servers"`
	Scopes  []string `json:"scopes_supported"`
	foundAt string
}

// A discovery is an authorization server, ready to be asked for tokens.
type discovery struct {
	grant    grant // without tokens
	metadata *transport.AuthServerMetadata
	handler  *transport.OAuthHandler
	tokens   transport.TokenStore
}

// discover goes from the upstream to its authorization server.
func (a Account) discover(ctx context.Context, redirectURL string, moreScopes []string) (*discovery, error) {
	upstream, err := url.Parse(a.URL)
	if err != nil {
		return nil, errors.New("the upstream's url is malformed")
	}
	found, err := a.findResource(ctx, upstream)
	if err != nil {
		return nil, err
	}
	scopes := slices.Clone(a.Scopes)
	if len(scopes) == 0 {
		scopes = found.Scopes
	}
	for _, scope := range moreScopes {
		if !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}

	d := &discovery{tokens: transport.NewMemoryTokenStore()}
	d.handler = transport.NewOAuthHandler(transport.OAuthConfig{
		ClientID: a.ClientID, ClientSecret: a.ClientSecret, RedirectURI: redirectURL, Scopes: scopes, PKCEEnabled: true,
		ProtectedResourceMetadataURL: found.foundAt, TokenStore: d.tokens, HTTPClient: a.client(),
	})
	d.handler.SetBaseURL(found.ID)
	if d.metadata, err = d.handler.GetServerMetadata(ctx); err != nil {
		return nil, fmt.Errorf("cannot find the authorization server: %w", err)
	}
	if found.foundAt == "" && d.metadata.ResponseTypesSupported == nil { // mcp-go has guessed
		return nil, errors.New("the server publishes no OAuth metadata; if it takes an API key, put that in the upstream's headers")
	}
	if a.Issuer != "" && strings.TrimSuffix(a.Issuer, "/") != strings.TrimSuffix(d.metadata.Issuer, "/") {
		return nil, fmt.Errorf("the server names the issuer %.200q, but oauth.issuer is %q", d.metadata.Issuer, a.Issuer)
	}
	methods := d.metadata.TokenEndpointAuthMethodsSupported
	d.grant = grant{
		TokenURL: d.metadata.TokenEndpoint, Scopes: scopes, ClientID: a.ClientID,
		BasicAuth: slices.Contains(methods, "client_secret_basic") && !slices.Contains(methods, "client_secret_post"),
	}
	if a.Unattended && methods == nil {
		d.grant.BasicAuth = true // RFC 8414's default
	}
	if found.foundAt != "" {
		d.grant.Resource = found.ID
	}
	return d, nil
}

// findResource looks where the upstream's challenge points, then in the two
// well-known places. An older server has no document, and is its own issuer.
func (a Account) findResource(ctx context.Context, upstream *url.URL) (resource, error) {
	response, err := a.fetch(ctx, http.MethodPost, a.URL, `{"jsonrpc":"2.0","id":0,"method":"ping"}`)
	if err != nil {
		return resource{}, fmt.Errorf("cannot reach the server: %w", err)
	}
	_ = response.Body.Close()

	origin := upstream.Scheme + "://" + upstream.Host
	root := origin + "/.well-known/oauth-protected-resource"
	for _, address := range []string{challenge(response, "resource_metadata"), root + strings.TrimSuffix(upstream.EscapedPath(), "/"), root} {
		found, ok := a.readResource(ctx, address)
		if !ok {
			continue
		}
		// Otherwise a server could have us fetch, and send it, another's token.
		if !covers(found.ID, upstream) {
			return resource{}, fmt.Errorf("the server's OAuth metadata is for %.200q, which is not the upstream's url", found.ID)
		}
		if asked := strings.Fields(challenge(response, "scope")); len(asked) > 0 {
			found.Scopes = asked
		}
		return found, nil
	}
	return resource{ID: origin, Scopes: strings.Fields(challenge(response, "scope"))}, nil
}

func (a Account) readResource(ctx context.Context, address string) (resource, bool) {
	response, err := a.fetch(ctx, http.MethodGet, address, "")
	if err != nil {
		return resource{}, false
	}
	defer response.Body.Close()
	found := resource{foundAt: address}
	err = json.NewDecoder(io.LimitReader(response.Body, maxBodyBytes)).Decode(&found)
	return found, err == nil && response.StatusCode == http.StatusOK && len(found.Servers) > 0
}

func covers(id string, upstream *url.URL) bool {
	u, err := url.Parse(id)
	return err == nil && u.Scheme == upstream.Scheme && strings.EqualFold(u.Host, upstream.Host) &&
		strings.HasPrefix(upstream.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

var challengeParameter = regexp.MustCompile(`([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`)

// challenge returns a parameter of a response's WWW-Authenticate header.
func challenge(response *http.Response, name string) string {
	header := strings.Join(response.Header.Values("WWW-Authenticate"), ", ")
	for _, match := range challengeParameter.FindAllStringSubmatch(header, -1) {
		if strings.EqualFold(match[1], name) {
			return match[2] + match[3]
		}
	}
	return ""
}

func (a Account) fetch(ctx context.Context, method, address, body string) (*http.Response, error) {
	var response *http.Response
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err == nil {
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, text/event-stream")
		response, err = a.client().Do(request)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // Any part of the upstream's URL can be a credential.
	}
	return response, err
}

// client is for the requests of OAuth itself, whose addresses others choose.
func (a Account) client() *http.Client {
	return &http.Client{
		Timeout: requestTimeout,
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			// A POST may carry secrets, so it stays with the host that it was for.
			if len(via) > 5 || via[0].Method != http.MethodGet && next.URL.Host != via[0].URL.Host {
				return http.ErrUseLastResponse
			}
			return nil
		},
		Transport: roundTripper(func(request *http.Request) (*http.Response, error) {
			if err := a.checkAddress(request.URL); err != nil {
				return nil, err
			}
			request = request.Clone(request.Context())
			request.Close = true // The next request is most likely an hour away.
			return http.DefaultTransport.RoundTrip(request)
		}),
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// checkAddress allows plain HTTP only as far as the user chose it: to the host
// of an upstream that is itself on plain HTTP.
func (a Account) checkAddress(address *url.URL) error {
	upstream, err := url.Parse(a.URL)
	sameHost := err == nil && (strings.EqualFold(address.Hostname(), upstream.Hostname()) || loopback.Host(address.Hostname()) && loopback.Host(upstream.Hostname()))
	if address.Scheme == "https" || address.Scheme == "http" && sameHost && upstream.Scheme == "http" {
		return nil
	}
	return fmt.Errorf("OAuth needs https, but the server names %.200q", address.Scheme+"://"+address.Host)
}
