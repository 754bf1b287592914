package config

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// NormalizeClientEntry returns a copy of a server's entry in a client's file, with
// the keys of Cline's nested transport at the top, and its OAuth settings under
// oauth in mcpgate's spellings.
func NormalizeClientEntry(node *yaml.Node) *yaml.Node {
	if node.Kind != yaml.MappingNode {
		return node
	}
	entry := *node
	entry.Content = nil
	hasClient := lookUp(node, "oauthClient") != nil // Cline's oauth is then its tokens.
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		switch isMapping := value.Kind == yaml.MappingNode; {
		case key.Value == "transport" && isMapping:
			for inner := range slices.Chunk(value.Content, 2) {
				if lookUp(node, inner[0].Value) == nil {
					entry.Content = append(entry.Content, inner...)
				}
			}
		case key.Value == "oauth" && (hasClient || value.Value == "false"):
		case (key.Value == "oauth" || key.Value == "oauthClient") && isMapping:
			entry.Content = append(entry.Content, renamed(key, "oauth"), normalizeOAuth(value))
		default:
			entry.Content = append(entry.Content, key, value)
		}
	}
	return &entry
}

func normalizeOAuth(node *yaml.Node) *yaml.Node {
	spellings := map[string]string{"clientId": "client_id", "clientSecret": "client_secret", "scope": "scopes", "redirectUri": "redirect_url"}
	settings := *node
	settings.Content = nil
	for pair := range slices.Chunk(node.Content, 2) {
		name := cmp.Or(spellings[pair[0].Value], pair[0].Value)
		if name != pair[0].Value && lookUp(node, name) != nil {
			continue
		}
		settings.Content = append(settings.Content, renamed(pair[0], name), pair[1])
	}
	return &settings
}

func renamed(key *yaml.Node, name string) *yaml.Node {
	other := *key
	other.Value = name
	return &other
}

func (c *clientEntry) decode(d *decoder, node *yaml.Node, at location) {
	d.decodeStruct(NormalizeClientEntry(node), at, c)
}

// An OAuthEntry is the oauth key of an [Entry].
type OAuthEntry struct {
	ClientID     string `yaml:"client_id,omitempty" json:"client_id,omitempty"`
	ClientSecret string `yaml:"client_secret,omitempty" json:"client_secret,omitempty"`
	Scopes       string `yaml:"scopes,omitempty" json:"scopes,omitempty"`
	Issuer       string `yaml:"issuer,omitempty" json:"issuer,omitempty"`
	RedirectURL  string `yaml:"redirect_url,omitempty" json:"redirect_url,omitempty"`
}

// UnmarshalYAML reads nothing: an entry is read back only to see which server it
// reaches, and its scopes may have been rewritten as a list.
func (*OAuthEntry) UnmarshalYAML(*yaml.Node) error { return nil }
