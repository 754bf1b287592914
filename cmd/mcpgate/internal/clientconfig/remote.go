package clientconfig

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"

	"github.com/mcpgate/mcpgate/internal/loopback"
)

// A Remote is a gateway that someone else runs.
type Remote struct {
	URL string
	// TokenVariable names the variable that holds the caller's token. It is
	// empty if the client is to sign in with the gateway's issuer.
	TokenVariable string
}

var tokenVariable = regexp.MustCompile(`^([A-Z_][A-Z0-9_]*)?$`)

// ConnectTo returns the client's entry for a gateway over HTTP. Of the launch, it uses
// the model, the toolset and WithValues.
func (c Client) ConnectTo(r Remote, l Launch) (Connection, error) {
	address, err := r.address(l)
	switch {
	case err != nil:
		return Connection{}, err
	case !tokenVariable.MatchString(r.TokenVariable):
		return Connection{}, errors.New("--token-var takes the name of a variable in capitals, such as MCPGATE_TOKEN, and not the token")
	case c.Name == "claude-desktop":
		return Connection{}, errors.New("the file of Claude Desktop takes no URL; add the gateway as a custom connector in its settings, which needs the gateway to have oidc")
	}
	var notes []string
	if r.TokenVariable != "" {
		notes = append(notes, fmt.Sprintf("Set %s to your token, which whoever runs the gateway makes with `mcpgate token create NAME`.", r.TokenVariable))
	}
	if c.Name == "codex" {
		return c.connection(codexEntry{URL: address, Token: r.TokenVariable, Required: true}, notes)
	}
	entry := c.remoteEntry(address)
	if r.TokenVariable != "" {
		token, ok := c.reference(r.TokenVariable, l.WithValues)
		if !ok {
			token = "YOUR_TOKEN"
			notes = append(notes, c.title+" cannot read variables. Put the token in the place of YOUR_TOKEN, or pass --with-values to have it written there.")
		}
		entry.Headers = map[string]string{"Authorization": "Bearer " + token}
	}
	return c.connection(entry, notes)
}

// address returns the endpoint's URL, with the model and the toolset in its query.
func (r Remote) address(l Launch) (string, error) {
	u, err := url.Parse(r.URL)
	switch {
	case err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http":
		return "", errors.New("--url takes the gateway's endpoint, with no password, such as https://mcp.example/mcp")
	case u.Scheme == "http" && !loopback.Host(u.Hostname()):
		return "", errors.New("--url must be https, or the token would cross the network in the clear")
	case u.Path == "" || u.Path == "/":
		u.Path = "/mcp"
	}
	query := u.Query()
	for key, value := range map[string]string{"model": l.Model, "toolset": l.Toolset} {
		if value != "" {
			query.Set(key, value)
		}
	}
	u.RawQuery = query.Encode()
	return u.String(), nil
}

func (c Client) remoteEntry(address string) jsonEntry {
	switch c.Name {
	case "claude-code", "vscode":
		return jsonEntry{Type: "http", URL: address}
	case "gemini":
		return jsonEntry{HTTPURL: address}
	case "windsurf":
		return jsonEntry{ServerURL: address}
	case "cline":
		return jsonEntry{Type: "streamableHttp", URL: address}
	case "roo":
		return jsonEntry{Type: "streamable-http", URL: address}
	case "opencode":
		return jsonEntry{Type: "remote", URL: address, Timeout: 30_000}
	}
	return jsonEntry{URL: address}
}
