package clientconfig

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"

	"github.com/mcpgate/mcpgate/internal/loopback"
)

// A Remote is a gateway that someone else runs.
type Remote struct {
	URL string
	// TokenVariable names the variable that holds the caller's token. It is
	// empty if the client is to sign in with the gateway's issuer.
	TokenVariable string
}

// remoteEntry has the keys of every client that writes JSON.
type remoteEntry struct {
	Type      string            `json:"type,omitzero"`
	URL       string            `json:"url,omitzero"`
	HTTPURL   string            `json:"httpUrl,omitzero"`
	ServerURL string            `json:"serverUrl,omitzero"`
	Headers   map[string]string `json:"headers,omitempty"`
	Timeout   int               `json:"timeout,omitzero"`
}

var tokenVariable = regexp.MustCompile(`^([A-Z_][A-Z0-9_]*)?$`)

// ConnectTo returns the client's entry for a gateway over HTTP. Of the launch, it uses
// the model, the toolset and WithValues.
func (c Client) ConnectTo(r Remote, l Launch) (Connection, error) {
	out := Connection{Client: c.Name, Files: append(preferred(c.userFiles()), preferred(c.project)...), Notes: []string{}}
	address, err := r.address(l)
	switch {
	case err != nil:
		return out, err
	case !tokenVariable.MatchString(r.TokenVariable):
		return out, errors.New("--token-var takes the name of a variable in capitals, such as MCPGATE_TOKEN, and not the token")
	case c.Name == "claude-desktop":
		return out, errors.New("the file of Claude Desktop takes no URL; add the gateway as a custom connector in its settings, which needs the gateway to have oidc")
	}
	if r.TokenVariable != "" {
		out.Notes = append(out.Notes, fmt.Sprintf("Set %s to your token, which whoever runs the gateway makes with `mcpgate token create NAME`.", r.TokenVariable))
	}
	var text []byte
	if c.Name == "codex" {
		text, err = toml.Marshal(struct {
			URL      string `toml:"url"`
			Token    string `toml:"bearer_token_env_var,omitempty"`
			Required bool   `toml:"required"`
		}{address, r.TokenVariable, true})
		text = append([]byte("[mcp_servers."+ServerName+"]\n"), text...)
	} else {
		entry := c.remoteEntry(address)
		if r.TokenVariable != "" {
			entry.Headers = map[string]string{"Authorization": "Bearer " + c.tokenReference(r.TokenVariable, l.WithValues, &out.Notes)}
		}
		text, err = json.Marshal(map[string]map[string]remoteEntry{c.section: {ServerName: entry}}, json.Deterministic(true), jsontext.WithIndent("  "))
	}
	out.Entry = strings.TrimSpace(string(text)) + "\n"
	return out, err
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

func (c Client) remoteEntry(address string) remoteEntry {
	switch c.Name {
	case "claude-code", "vscode":
		return remoteEntry{Type: "http", URL: address}
	case "gemini":
		return remoteEntry{HTTPURL: address}
	case "windsurf":
		return remoteEntry{ServerURL: address}
	case "cline":
		return remoteEntry{Type: "streamableHttp", URL: address}
	case "roo":
		return remoteEntry{Type: "streamable-http", URL: address}
	case "opencode":
		return remoteEntry{Type: "remote", URL: address, Timeout: 30_000}
	}
	return remoteEntry{URL: address}
}

// tokenReference writes a variable as the client reads it. For a client that reads
// none, it is the value if that was asked for, and otherwise a word to replace.
func (c Client) tokenReference(name string, withValue bool, notes *[]string) string {
	switch value, set := os.LookupEnv(name); {
	case c.variables == shellStyle:
		return fmt.Sprintf(string(plainBraces), name)
	case c.variables != noVariables:
		return fmt.Sprintf(string(c.variables), name)
	case withValue && set:
		return value
	}
	*notes = append(*notes, fmt.Sprintf("%s cannot read variables. Put the token in the place of YOUR_TOKEN, or pass --with-values to have it written there.", c.title))
	return "YOUR_TOKEN"
}
