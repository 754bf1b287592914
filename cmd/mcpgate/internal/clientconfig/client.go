// Package clientconfig knows the files in which MCP clients keep their servers:
// where they are, how each reads, and what entry points a client at mcpgate.
package clientconfig

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// A Client describes the configuration file of one MCP client.
type Client struct {
	Name  string
	title string
	// pathHints are words in the name of a file, or of its folder, that identify the client.
	pathHints []string
	// These are its usual files. Those in user start with the name of a folder; see [locate].
	user, project []string

	section     string // the key that holds the servers
	variables   syntax
	timeoutUnit time.Duration
}

// A syntax is how a client writes a variable.
type syntax string

const (
	noVariables   syntax = ""
	plainBraces   syntax = "${%s}"
	editorBraces  syntax = "${env:%s}"
	shellStyle    syntax = "$%s" // and ${NAME}
	bracesOnly    syntax = "{env:%s}"
	commonSection        = "mcpServers"
)

// clients lists the known clients. Claude Code, Codex, Gemini CLI and opencode are run
// in interop/clients. Cline's files follow its source, and the others follow their
// clients' documentation and public reports.
func clients() []Client {
	const ms, s = time.Millisecond, time.Second
	return []Client{
		{"claude-desktop", "Claude Desktop", []string{"claude_desktop", "claude-desktop"}, []string{"CLAUDE_PACKAGE/Claude/claude_desktop_config.json", "SETTINGS/Claude/claude_desktop_config.json"}, nil, commonSection, noVariables, ms},
		{"claude-code", "Claude Code", []string{".claude.json", "claude-code"}, []string{"CLAUDE_CONFIG_DIR/.claude.json"}, []string{".mcp.json"}, commonSection, plainBraces, ms},
		{"cursor", "Cursor", []string{"cursor"}, []string{"HOME/.cursor/mcp.json"}, []string{".cursor/mcp.json"}, commonSection, editorBraces, ms},
		{"vscode", "VS Code", nil, []string{"SETTINGS/Code/User/mcp.json"}, []string{".vscode/mcp.json"}, "servers", editorBraces, ms},
		{"codex", "Codex", nil, []string{"CODEX_HOME/config.toml"}, []string{".codex/config.toml"}, "mcp_servers", noVariables, s},
		{"gemini", "Gemini CLI", []string{"gemini"}, []string{"GEMINI_CLI_HOME/.gemini/settings.json"}, []string{".gemini/settings.json"}, commonSection, shellStyle, ms},
		{"zed", "Zed", nil, []string{"HOME/.config/zed/settings.json", "SETTINGS/Zed/settings.json"}, []string{".zed/settings.json"}, "context_servers", noVariables, ms},
		{"windsurf", "Windsurf", []string{"windsurf"}, []string{"HOME/.codeium/windsurf/mcp_config.json"}, nil, commonSection, editorBraces, ms},
		{"cline", "Cline", []string{"cline"}, []string{"CLINE_MCP_SETTINGS_PATH", "SETTINGS/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"}, nil, commonSection, editorBraces, s},
		{"roo", "Roo Code", []string{".roo", "mcp_settings.json"}, []string{"SETTINGS/Code/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json"}, []string{".roo/mcp.json"}, commonSection, editorBraces, s},
		{"opencode", "opencode", nil, []string{"XDG_CONFIG_HOME/opencode/opencode.json", "XDG_CONFIG_HOME/opencode/opencode.jsonc"}, []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"}, "mcp", bracesOnly, ms},
	}
}

// Names lists the known clients.
func Names() []string {
	var names []string
	for _, c := range clients() {
		names = append(names, c.Name)
	}
	return names
}

// Named finds a client, however its name is cased or hyphenated.
func Named(name string) (Client, error) {
	for _, c := range clients() {
		if suggest.Fold(name) == suggest.Fold(c.Name) || suggest.Fold(name) == suggest.Fold(c.title) {
			return c, nil
		}
	}
	return Client{}, usage.Errorf("unknown client %q; %s", name, usage.Choices(name, Names()))
}

func builtin(name string) Client {
	c, _ := Named(name)
	return c
}

func (c Client) userFiles() []string {
	var paths []string
	for _, path := range c.user {
		if path = locate(path); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// UsualFiles returns those of the client's usual files that exist: the working
// folder's, then the user's. The zero Client stands for all.
func (c Client) UsualFiles() []string {
	var project, user []string
	for _, each := range clients() {
		if c.Name == "" || c.Name == each.Name {
			project, user = append(project, each.project...), append(user, each.userFiles()...)
		}
	}
	var found []string
	for _, path := range slices.Concat(project, user) {
		if exists(path) && !slices.ContainsFunc(found, func(other string) bool { return userfile.Same(path, other) }) {
			found = append(found, filepath.FromSlash(path))
		}
	}
	return found
}

// workspaceOf returns the folder in which the client starts the servers of the
// file at path, which is absolute. A user's own file belongs to none.
func (c Client) workspaceOf(path string) string {
	folder := filepath.Dir(path)
	if slices.ContainsFunc(c.project, func(usual string) bool { return filepath.Dir(usual) == filepath.Base(folder) }) {
		folder = filepath.Dir(folder)
	}
	inUserFolder := slices.ContainsFunc(c.userFiles(), func(usual string) bool { return filepath.Dir(usual) == filepath.Dir(path) })
	if home, _ := os.UserHomeDir(); c.project == nil || folder == home || inUserFolder {
		return ""
	}
	return folder
}
