package auth

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"strings"
)

const metadataPath = "/.well-known/oauth-protected-resource"

// A refusal is the answer to a request that may not pass. Its reason never quotes the
// credential or anything in it.
type refusal struct {
	status int
	code   string // of RFC 6750, or "" if no credential was looked at
	reason string
}

func invalid(reason string) *refusal {
	return &refusal{http.StatusUnauthorized, "invalid_token", reason}
}

// unavailable is not a 401, on which a client would throw a good token away.
func unavailable(reason string) *refusal { return &refusal{http.StatusServiceUnavailable, "", reason} }

// refuse answers with the challenge that tells an MCP client how to authenticate.
func (g *Gate) refuse(w http.ResponseWriter, r *http.Request, refused *refusal) {
	g.logRefusal(r, refused)
	code := cmp.Or(refused.code, "invalid_token")
	if refused.status == http.StatusServiceUnavailable {
		code = "temporarily_unavailable"
		w.Header().Set("Retry-After", "1")
	} else {
		w.Header().Set("WWW-Authenticate", g.settings.Load().challenge(r, refused))
		w.Header().Add("Access-Control-Expose-Headers", "WWW-Authenticate")
	}
	writeJSON(w, refused.status, struct {
		Code   string `json:"error"`
		Reason string `json:"error_description"`
	}{code, refused.reason})
}

func (s *settings) challenge(r *http.Request, refused *refusal) string {
	challenge := `Bearer realm="mcpgate"`
	if refused.code != "" {
		challenge += fmt.Sprintf(", error=%q, error_description=%q", refused.code, refused.reason)
	}
	if s.issuer == nil {
		return challenge
	}
	if len(s.issuer.RequestScopes) > 0 {
		challenge += fmt.Sprintf(", scope=%q", strings.Join(s.issuer.RequestScopes, " "))
	}
	return challenge + fmt.Sprintf(", resource_metadata=%q", wellKnown(s.resource(r), metadataPath))
}

func (g *Gate) logRefusal(r *http.Request, refused *refusal) {
	// A sign-in starts with no token, and an outage is logged where it happens.
	level := slog.LevelDebug
	if refused.code != "" {
		level = slog.LevelWarn
	}
	g.log.Log(r.Context(), level, "refused a request", "from", r.RemoteAddr, "reason", refused.reason)
}

// resource names the endpoint as the client knows it, or the client will not
// trust the metadata. Tokens are held to the configured audience, never to this.
func (s *settings) resource(r *http.Request) string {
	switch {
	case s.publicURL != "":
		return s.publicURL + upstreamPath(r)
	case r.TLS != nil:
		return "https://" + r.Host + "/mcp" + upstreamPath(r)
	}
	return "http://" + r.Host + "/mcp" + upstreamPath(r)
}

// upstreamPath returns the /NAME of one upstream's endpoint, /mcp/NAME, for a request
// to it or for its metadata. Each is a resource of its own, since strict clients
// take only metadata that names the very URL that they were given.
func upstreamPath(r *http.Request) string {
	if folder, name := path.Split(r.URL.EscapedPath()); strings.HasSuffix(folder, "/mcp/") && name != "" {
		return "/" + name
	}
	return ""
}

// ServeMetadata serves the protected resource metadata of RFC 9728, to anyone.
// Mount it at /.well-known/: for every other path that they try there, clients
// must get "not found", and not be asked for a password.
func (g *Gate) ServeMetadata(w http.ResponseWriter, r *http.Request) {
	switch s := g.settings.Load(); {
	case s.issuer == nil:
		http.Error(w, "this gateway has no OIDC issuer to sign in with", http.StatusNotFound)
	case !strings.HasPrefix(r.URL.Path+"/", metadataPath+"/"):
		http.NotFound(w, r)
	case r.Method == http.MethodOptions:
		w.WriteHeader(http.StatusNoContent)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD, OPTIONS")
		http.Error(w, "read this with GET", http.StatusMethodNotAllowed)
	default:
		writeJSON(w, http.StatusOK, struct {
			Resource string   `json:"resource"`
			Name     string   `json:"resource_name"`
			Servers  []string `json:"authorization_servers"`
			Methods  []string `json:"bearer_methods_supported"`
			Scopes   []string `json:"scopes_supported,omitempty"`
		}{s.resource(r), "mcpgate", []string{s.issuer.Issuer}, []string{"header"}, s.issuer.RequestScopes})
	}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // If the client has gone, there is nobody to tell.
}
