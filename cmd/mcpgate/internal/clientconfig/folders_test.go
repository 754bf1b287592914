package clientconfig

import (
	"path/filepath"
	"testing"
)

func TestUsersFilesAreWhereTheClientsLook(t *testing.T) {
	for _, tt := range []struct{ client, variable, value, file string }{
		{"cline", "", "", "home/.cline/data/settings/cline_mcp_settings.json"},
		{"cline", "CLINE_DIR", "c", "c/data/settings/cline_mcp_settings.json"},
		{"cline", "CLINE_DATA_DIR", "d", "d/settings/cline_mcp_settings.json"},
		{"cline", "CLINE_MCP_SETTINGS_PATH", "servers.json", "servers.json"},
		{"codex", "CODEX_HOME", "c", "c/config.toml"},
		{"gemini", "GEMINI_CLI_HOME", "g", "g/.gemini/settings.json"},
		{"claude-code", "CLAUDE_CONFIG_DIR", "c", "c/.claude.json"},
		{"opencode", "XDG_CONFIG_HOME", "x", "x/opencode/opencode.jsonc"},
		{"claude-desktop", "LOCALAPPDATA", "l", "l/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json"},
	} {
		t.Run(tt.client+" "+tt.variable, func(t *testing.T) {
			root := scratch(t)
			if tt.variable != "" {
				t.Setenv(tt.variable, filepath.Join(root, tt.value))
			}
			path, client := filepath.Join(root, tt.file), builtin(tt.client)
			connection, _ := client.Connect(Launch{Program: "x"})
			write(t, path, connection.Entry)
			wantLines(t, Client{}.UsualFiles(), []string{path})
			if file, err := Read(path, Client{}, "."); err != nil || file.Client.Name != tt.client || file.Servers[0].Entry.Cwd != "" {
				t.Errorf("read as %+v, %v", file, err)
			}
			connection, _ = client.Connect(Launch{})
			wantLines(t, connection.Files[:1], []string{path})
		})
	}
}

func TestTransportsAndApplications(t *testing.T) {
	const redirect = "if its application is registered with a fixed redirect address, give that as oauth.redirect_url"
	for _, tt := range []struct{ path, text, want string }{
		{"c.json", `{"mcpServers": {"a": {"transport": {"type": "stdio", "command": "x", "args": ["z"]}, "timeout": 60}}}`, `a {command: x, args: [z], timeout: 1m0s}`},
		{"c.json", `{"mcpServers": {"a": {"transport": {"type": "sse", "url": "https://a.invalid"}, "oauthClient": {"clientId": "i"}, "oauth": {"tokens": {"access_token": "t"}}}}}`,
			`a {url: https://a.invalid, transport: sse, oauth: {client_id: i}} [` + redirect + `]`},
		{"gemini.json", `{"mcpServers": {"a": {"url": "https://a.invalid/v1"}}}`, `a {url: https://a.invalid/v1}`},
		{"gemini.json", `{"mcpServers": {"a": {"url": "https://a.invalid", "oauth": {"clientId": "i", "clientSecret": "$S", "scopes": ["r", "w"], "redirectUri": "http://localhost:7777/cb", "audiences": ["x"]}}}}`,
			`a {url: https://a.invalid, oauth: {client_id: i, client_secret: ${S}, scopes: r w, redirect_url: http://localhost:7777/cb}} [not carried over: oauth.audiences]`},
		{".mcp.json", `{"mcpServers": {"a": {"url": "https://a.invalid", "oauth": {"clientId": "i", "callbackPort": 3118}}}}`,
			`a {url: https://a.invalid, oauth: {client_id: i, redirect_url: http://localhost:3118/callback}}`},
		{"opencode.jsonc", `{"mcp": {"a": {"type": "remote", "url": "https://a.invalid", "oauth": {"scope": "r w"}}, /* last */}}`, `a {url: https://a.invalid, oauth: {scopes: r w}}`},
		{"opencode.json", `{"mcp": {"a": {"type": "remote", "url": "https://a.invalid", "oauth": false}}}`, `a {url: https://a.invalid}`},
	} {
		t.Run(tt.path, func(t *testing.T) { wantLines(t, translated(t, tt.path, tt.text), []string{tt.want}) })
	}
}
