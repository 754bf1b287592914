package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpgate/mcpgate/internal/loopback"
)

// A Description is how mcpgate describes itself to an authorization server: in a
// request to register (RFC 7591), or in a client ID metadata document.
type Description struct {
	ClientID      string   `json:"client_id,omitempty"`
	Name          string   `json:"client_name"`
	RedirectURLs  []string `json:"redirect_uris"`
	Type          string   `json:"application_type"`
	AuthMethod    string   `json:"token_endpoint_auth_method"`
	GrantTypes    []string `json:"grant_types"`
	ResponseTypes []string `json:"response_types"`
	Scope         string   `json:"scope,omitempty"`
}

// Describe describes a client that has no secret.
func Describe(redirectURL string) Description {
	d := Description{
		Name: "mcpgate", RedirectURLs: []string{redirectURL}, Type: "web", AuthMethod: "none",
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}
	if u, err := url.Parse(redirectURL); err == nil && loopback.Host(u.Hostname()) {
		d.Type = "native"
	}
	return d
}

// A Registration is what an authorization server knows a client by.
type Registration struct {
	ID         string `json:"client_id"`
	Secret     string `json:"client_secret,omitempty"`
	AuthMethod string `json:"token_endpoint_auth_method,omitempty"`
}

// Register registers a client for a flow's address and scopes.
func (c Client) Register(ctx context.Context, s Server, f Flow) (Registration, error) {
	registration, err := c.register(ctx, s, f)
	if err != nil {
		err = fmt.Errorf("cannot register mcpgate with %.200s: %.300w", cmp.Or(s.Issuer, s.RegistrationURL), err)
	}
	return registration, err
}

func (c Client) register(ctx context.Context, s Server, f Flow) (Registration, error) {
	if s.RegistrationURL == "" {
		return Registration{}, errors.New("it does not let clients register themselves")
	}
	description := Describe(f.RedirectURL)
	description.Scope = strings.Join(f.Grant.Scopes, " ")
	body, _ := json.Marshal(description) // It has only text.
	var answer struct {
		Registration
		Code   string `json:"error"`
		Reason string `json:"error_description"`
	}
	status, err := c.fetchJSON(ctx, http.MethodPost, s.RegistrationURL, string(body), &answer)
	switch {
	case status == 0:
		return Registration{}, err
	case status/100 != 2 || answer.ID == "":
		return Registration{}, fmt.Errorf("it answered HTTP %d %q", status, strings.TrimSpace(answer.Code+" "+answer.Reason))
	}
	return answer.Registration, nil
}
