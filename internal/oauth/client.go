// Package oauth is the OAuth client that obtains tokens for upstreams. It stores
// nothing: a [Server], a [Flow] and a [Grant] are plain values, which one process
// can write down and another can go on with.
//
// mcp-go's client is not used. Its flow lives in one process, and it refuses
// token replies that providers really send.
package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/loopback"
)

const (
	// RequestTimeout bounds each request to an authorization server.
	RequestTimeout = 30 * time.Second
	maxBodyBytes   = 1 << 20
)

// A Client is mcpgate as the OAuth client of one protected resource.
type Client struct {
	// URL is the resource's.
	URL string
	// ID is empty for a client that registers itself.
	ID, Secret string
	// Scopes, if empty, are those that the resource asks for.
	Scopes []string
	// Issuer, if set, is the only authorization server to deal with.
	Issuer string
	// MetadataURL, if set, is where the authorization server's metadata is read.
	// The user chose it, so the issuer that it declares is believed.
	MetadataURL string
	// NoOfflineAccess keeps the scope offline_access from being added.
	NoOfflineAccess bool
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

// InsufficientScope reports whether a response asks for more scopes, and which.
func InsufficientScope(response *http.Response) ([]string, bool) {
	if response.StatusCode != http.StatusForbidden || challenge(response, "error") != "insufficient_scope" {
		return nil, false
	}
	return strings.Fields(fmt.Sprintf("%.400s", challenge(response, "scope"))), true
}

func (c Client) fetch(ctx context.Context, method, address, body string) (*http.Response, error) {
	var response *http.Response
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err == nil {
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, text/event-stream")
		response, err = c.httpClient().Do(request)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // Any part of the upstream's URL can be a credential.
	}
	return response, err
}

// fetchJSON decodes the answer, whatever its status. A status of zero means that there was none.
func (c Client) fetchJSON(ctx context.Context, method, address, body string, into any) (status int, _ error) {
	response, err := c.fetch(ctx, method, address, body)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return response.StatusCode, json.NewDecoder(io.LimitReader(response.Body, maxBodyBytes)).Decode(into)
}

// httpClient is for the requests of OAuth itself, whose addresses others choose.
func (c Client) httpClient() *http.Client {
	return &http.Client{
		Timeout: RequestTimeout,
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			// A POST may carry secrets, so it stays with the host that it was for.
			if len(via) > 5 || via[0].Method != http.MethodGet && next.URL.Host != via[0].URL.Host {
				return http.ErrUseLastResponse
			}
			return nil
		},
		Transport: roundTripper(func(request *http.Request) (*http.Response, error) {
			if err := c.checkAddress(request.URL); err != nil {
				return nil, err
			}
			request = request.Clone(request.Context())
			request.Close = true // The next request is most likely minutes away.
			return http.DefaultTransport.RoundTrip(request)
		}),
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// checkAddress allows plain HTTP only as far as the user chose it: to the host of
// a resource, an issuer or metadata that is itself configured on plain HTTP.
func (c Client) checkAddress(address *url.URL) error {
	if address.Scheme == "https" {
		return nil
	}
	for _, configured := range []string{c.URL, c.Issuer, c.MetadataURL} {
		if chosen, err := url.Parse(configured); err == nil && address.Scheme == "http" && chosen.Scheme == "http" &&
			(strings.EqualFold(address.Hostname(), chosen.Hostname()) || loopback.Host(address.Hostname()) && loopback.Host(chosen.Hostname())) {
			return nil
		}
	}
	return fmt.Errorf("OAuth needs https, but the server names %.200q", address.Scheme+"://"+address.Host)
}
