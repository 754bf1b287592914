package auth

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/internal/auth/authtest"
)

func TestScopesMayBeAskedForByOtherNames(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	g := newGate(t, nil, Config{OIDC: &OIDC{
		Issuer: issuer.URL, Audience: authtest.Audience, Scopes: []string{"mcp"}, RequestScopes: []string{"api://gate/mcp"},
	}})
	want(t, request(g, issuer.Sign(authtest.Claims{"scp": "mcp"})), http.StatusOK, "")
	refused := request(g, issuer.Sign(authtest.Claims{"scp": "other"}))
	want(t, refused, http.StatusForbidden, "needs the scopes mcp")
	if challenge := refused.Header().Get("WWW-Authenticate"); !strings.Contains(challenge, `scope="api://gate/mcp"`) {
		t.Errorf("the challenge is %s", challenge)
	}
	metadata := httptest.NewRecorder()
	g.ServeMetadata(metadata, httptest.NewRequest(http.MethodGet, metadataPath, nil))
	want(t, metadata, http.StatusOK, `"scopes_supported":["api://gate/mcp"]`)
}
