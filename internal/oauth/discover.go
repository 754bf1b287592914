package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A Resource is what a server says of how it is protected (RFC 9728).
type Resource struct {
	// ID is empty for an older server, which has no such document.
	ID      string   `json:"resource"`
	Servers []string `json:"authorization_servers"`
	Scopes  []string `json:"scopes_supported"`
}

// Metadata is what an authorization server says of itself (RFC 8414).
type Metadata struct {
	Issuer           string   `json:"issuer"`
	AuthorizationURL string   `json:"authorization_endpoint"`
	TokenURL         string   `json:"token_endpoint"`
	RegistrationURL  string   `json:"registration_endpoint"`
	Scopes           []string `json:"scopes_supported"`
	AuthMethods      []string `json:"token_endpoint_auth_methods_supported"`
	ChallengeMethods []string `json:"code_challenge_methods_supported"`
	SendsIssuer      bool     `json:"authorization_response_iss_parameter_supported"`
	TakesDocuments   bool     `json:"client_id_metadata_document_supported"`
}

// A Server is an authorization server, and the resource that it gives tokens for.
type Server struct {
	Metadata
	Resource Resource
}

// Discover goes from the resource to its authorization server.
func (c Client) Discover(ctx context.Context) (Server, error) {
	resource, err := c.FindResource(ctx)
	if err != nil {
		return Server{}, err
	}
	return c.FindServer(ctx, resource)
}

// FindResource looks where the resource's challenge points, then in the two
// well-known places. An older server has no document, and is its own issuer
// unless another is configured.
func (c Client) FindResource(ctx context.Context) (Resource, error) {
	upstream, err := url.Parse(c.URL)
	if err != nil {
		return Resource{}, errors.New("the upstream's url is malformed")
	}
	response, err := c.fetch(ctx, http.MethodPost, c.URL, `{"jsonrpc":"2.0","id":0,"method":"ping"}`)
	if err != nil {
		return Resource{}, fmt.Errorf("cannot reach the server: %w", err)
	}
	_ = response.Body.Close()

	origin, asked := upstream.Scheme+"://"+upstream.Host, strings.Fields(challenge(response, "scope"))
	root := origin + "/.well-known/oauth-protected-resource"
	for _, address := range []string{challenge(response, "resource_metadata"), root + strings.TrimSuffix(upstream.EscapedPath(), "/"), root} {
		var found Resource
		if status, err := c.fetchJSON(ctx, http.MethodGet, address, "", &found); err != nil || status != http.StatusOK || len(found.Servers) == 0 {
			continue
		}
		// Otherwise a server could have us fetch, and send it, another's token.
		if !covers(found.ID, upstream) {
			return Resource{}, fmt.Errorf("the server's OAuth metadata is for %.200q, which is not the upstream's url", found.ID)
		}
		if len(asked) > 0 {
			found.Scopes = asked
		}
		return found, nil
	}
	return Resource{Servers: []string{cmp.Or(c.Issuer, origin)}, Scopes: asked}, nil
}

// ResourceOf names a server that has no metadata. The user and query of its URL may be secrets.
func ResourceOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}

// covers also takes a resource above the URL, since many servers name their origin.
func covers(id string, upstream *url.URL) bool {
	u, err := url.Parse(id)
	return err == nil && u.Scheme == upstream.Scheme && strings.EqualFold(u.Host, upstream.Host) &&
		strings.HasPrefix(upstream.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

// FindServer reads the metadata of a resource's authorization server.
func (c Client) FindServer(ctx context.Context, resource Resource) (Server, error) {
	named := resource.Servers[max(0, slices.IndexFunc(resource.Servers, func(server string) bool { return sameIssuer(server, c.Issuer) }))]
	issuer, err := url.Parse(named)
	if err != nil || issuer.Host == "" {
		return Server{}, fmt.Errorf("the server names the issuer %.200q, which is not a URL", named)
	}
	origin, path := issuer.Scheme+"://"+issuer.Host, strings.TrimSuffix(issuer.EscapedPath(), "/")
	addresses := slices.Compact([]string{
		origin + "/.well-known/oauth-authorization-server" + path,
		origin + "/.well-known/openid-configuration" + path,
		origin + path + "/.well-known/openid-configuration",
	})
	if c.MetadataURL != "" {
		addresses = []string{c.MetadataURL}
	}
	metadata, foundAt, err := c.readMetadata(ctx, addresses)
	switch {
	case err != nil:
		return Server{}, fmt.Errorf("cannot find the authorization server: %w", err)
	case foundAt == "" && c.MetadataURL != "":
		return Server{}, errors.New("there is no authorization server's metadata at oauth.metadata_url")
	case foundAt == "" && resource.ID == "":
		return Server{}, errors.New("the server publishes no OAuth metadata; if it takes an API key, put that in the upstream's headers")
	case foundAt == "": // These are the defaults of MCP 2025-03-26.
		metadata = Metadata{AuthorizationURL: origin + "/authorize", TokenURL: origin + "/token", RegistrationURL: origin + "/register"}
	// An older server may publish a copy of another's metadata, unless one issuer is insisted on.
	case c.MetadataURL == "" && (resource.ID != "" || c.Issuer != "") && !sameIssuer(metadata.Issuer, named):
		return Server{}, fmt.Errorf("the metadata at %.200q declares issuer %.200q, not %.200q; if you trust that address, make it the upstream's oauth.metadata_url",
			foundAt, metadata.Issuer, named)
	}
	if found := cmp.Or(metadata.Issuer, origin); c.Issuer != "" && !sameIssuer(c.Issuer, found) {
		return Server{}, fmt.Errorf("the server names the issuer %.200q, but oauth.issuer is %q", found, c.Issuer)
	}
	return Server{metadata, resource}, nil
}

// readMetadata returns the first document that there is, and its address. That
// there is none is an error only if a server failed, and so may have one.
func (c Client) readMetadata(ctx context.Context, addresses []string) (_ Metadata, foundAt string, failure error) {
	for _, address := range addresses {
		var metadata Metadata
		switch status, err := c.fetchJSON(ctx, http.MethodGet, address, "", &metadata); {
		case status == 0:
			failure = err
		case status == http.StatusTooManyRequests || status > http.StatusNotImplemented:
			failure = fmt.Errorf("it answered HTTP %d", status)
		case status == http.StatusOK && err == nil && metadata.TokenURL != "":
			return metadata, address, nil
		}
	}
	return Metadata{}, "", failure
}

func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// NewGrant returns a grant that has no tokens yet, for the usual scopes and more.
func (c Client) NewGrant(s Server, moreScopes ...string) Grant {
	scopes := c.Scopes
	if len(scopes) == 0 {
		scopes = s.Resource.Scopes
	}
	return Grant{
		TokenURL: s.TokenURL, Resource: s.Resource.ID, Scopes: union(scopes, moreScopes...), ClientID: c.ID,
		// With no list, this is RFC 8414's default.
		BasicAuth: s.AuthMethods == nil || slices.Contains(s.AuthMethods, "client_secret_basic") && !slices.Contains(s.AuthMethods, "client_secret_post"),
	}
}

func union(scopes []string, more ...string) []string {
	scopes = slices.Clone(scopes)
	for _, scope := range more {
		if !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}
