package clientconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// scratch moves to a new project folder, with a new home beside it.
func scratch(t *testing.T) string {
	root := t.TempDir()
	for _, variable := range []string{"HOME", "USERPROFILE", "APPDATA", "XDG_CONFIG_HOME"} {
		t.Setenv(variable, filepath.Join(root, "home"))
	}
	for _, variable := range []string{"LOCALAPPDATA", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME", "CLINE_DIR", "CLINE_DATA_DIR", "CLINE_MCP_SETTINGS_PATH"} {
		t.Setenv(variable, "")
	}
	write(t, filepath.Join(root, "project", "README"), "")
	t.Chdir(filepath.Join(root, "project"))
	return root
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// translated gives a line for each server of a file.
func translated(t *testing.T, path, text string) []string {
	t.Helper()
	root := scratch(t)
	write(t, path, text)
	file, err := Read(path, Client{}, ".")
	if err != nil {
		return []string{err.Error()}
	}
	var lines []string
	for _, s := range file.Servers {
		var node yaml.Node
		if err := node.Encode(s.Entry); err != nil {
			t.Fatal(err)
		}
		node.Style = yaml.FlowStyle
		entry, _ := yaml.Marshal(&node)
		line := fmt.Sprint(s.Name, " ", strings.TrimSpace(string(entry)), " ", s.Notes)
		if s.Err != nil {
			line = fmt.Sprint(s.Name, " fails: ", s.Err)
		} else if s.Skip != "" {
			line = s.Name + " is skipped"
		}
		lines = append(lines, strings.NewReplacer(root, "", "'", "", " []", "").Replace(line))
	}
	return lines
}

func wantLines(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestSamples(t *testing.T) {
	const tickets = `tickets {url: https://tickets.invalid/mcp, headers: {Authorization: Bearer ${DEMO_TOKEN}`
	for name, want := range map[string][]string{
		"claude-desktop.json": {
			`My Notes {command: C:\Program Files\Demo\demo-notes.exe, args: [--root, D:\Demo Notes], env: {NOTES_MODE: read, NOTES_PREFIX: $draft, notesLocale: fi}, prefix: My_Notes__}`,
			`tickets {command: cmd, args: [/c, demo-bridge, https://tickets.invalid/mcp]}`,
		},
		"claude-code.mcp.json": {
			`notes {command: demo-notes, args: [--root, ${DEMO_ROOT:-./notes}], env: {NOTES_MODE: upper, notes_mode: lower}}`,
			`tickets {url: ${DEMO_BASE:-https://tickets.invalid}/mcp, headers: {Authorization: Bearer ${DEMO_TOKEN}}}`,
			`legacy {url: https://legacy.invalid/sse, transport: sse, disabled: true}`,
		},
		"cursor.mcp.json": {
			`notes {command: demo-notes, args: [--root, /project/notes, --cache, /home/.demo], env_file: /project/demo.env}`,
			`one-line {command: demo-bridge, args: [--quiet, https://wiki.invalid/mcp]} [its command was a whole command line, and is split into command and args]`,
			tickets + `}}`,
		},
		"vscode.mcp.json": {
			`notes {command: demo-notes, args: [--glob, docs/**/*.md, --root, /project], env: {NOTES_MODE: ${DEMO_MODE}}}`,
			tickets + `}} [${input:demo-token} needs a value from you: set the variable DEMO_TOKEN]`,
		},
		"codex.config.toml": {
			`notes {command: demo-notes, args: [--root, D:\Demo Notes, --template, $${title}], env: {DEMO_MODE: ${DEMO_MODE}, NOTES_MODE: read}, timeout: 1m30.5s, include: [read_note]} [not carried over: startup_timeout_sec]`,
			tickets + `, X-Region: north, X-Team: ${DEMO_TEAM}}, exclude: [delete_ticket]}`,
			`old.wiki {command: demo-wiki, env: {WIKI_LANG: fi}, prefix: old_wiki__, disabled: true}`,
		},
		"gemini.settings.json": {
			`notes {command: demo-notes, cwd: ./notes, env: {NOTES_MODE: ${DEMO_MODE}}, timeout: 15s, include: [read_note, delete_note], exclude: [delete_note]}`,
			tickets + `}}`,
			`legacy {url: https://legacy.invalid/sse, transport: sse}`,
			`wiki {url: https://wiki.invalid/mcp}`,
			`parked {command: demo-parked, disabled: true}`,
		},
		"zed.settings.json": {
			`notes {command: demo-notes}`,
			`older {command: demo-wiki, args: [--lang, fi], env: {WIKI_MODE: read}}`,
			`tickets {url: https://tickets.invalid/mcp, headers: {X-Region: north}}`,
			`from-extension is skipped`,
			`parked {command: demo-parked, disabled: true}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join("testdata", name))
			if err != nil {
				t.Fatal(err)
			}
			wantLines(t, translated(t, name, string(text)), want)
		})
	}
}

func TestDialectsAndMistakes(t *testing.T) {
	for _, tt := range []struct {
		path, text string
		want       []string
	}{
		{"opencode.json", `{"mcp": {"a": {"type": "local", "command": ["x", "${y}"], "environment": {"K": "{env:K}"}}}}`,
			[]string{`a {command: x, args: [$${y}], env: {K: ${K}}}`}},
		{"c.json", `{"mcpServers": {"a": {"serverUrl": "https://a.invalid", "transport": "streamable-http", "timeout": 60, "disabledTools": ["b"], "autoApprove": ["c"]}}}`,
			[]string{`a {url: https://a.invalid, timeout: 1m0s, exclude: [b]} [not carried over: autoApprove]`}},
		{"sub/.cursor/mcp.json", `{"mcpServers": {"a": {"command": "./bin/x"}, "b": {"command": "/opt/My Server/x"}, "c": {"command": "\"/opt/My Server/x\" 'a b'"}}}`,
			[]string{
				`a {command: /project/sub/bin/x, cwd: /project/sub}`, `b {command: /opt/My Server/x, cwd: /project/sub}`,
				`c {command: /opt/My Server/x, args: [a b], cwd: /project/sub} [its command was a whole command line, and is split into command and args]`,
			}},
		{"../home/.cursor/mcp.json", `{"mcpServers": {"a": {"command": "x", "args": ["${workspaceFolder}"]}}}`,
			[]string{`a {command: x, args: [${WORKSPACEFOLDER}]} [${workspaceFolder} needs a value from you: set the variable WORKSPACEFOLDER]`}},
		{"../home/.claude.json", `{"projects": {".": {"mcpServers": {"a": {"command": "x"}}, "disabledMcpServers": ["a"]}, "/elsewhere": {"mcpServers": {"b": {"command": "x"}}}}}`,
			[]string{`a {command: x, cwd: ., disabled: true}`}},
		{"c.json", `{"mcpServers": {"a": 7,
			"b": {"command": "x", "args": "hunter2"}, "c": {"url": "hunter2"}, "d": {"type": "ws", "url": "https://a.invalid"}, "e": {},
			"f": {"command": "cd x && y"}, "g": {"command": "/bin/mcpgate", "args": ["serve"]}, "h": {"command": "x"}}}`,
			[]string{
				`a fails: c.json:1: a server needs a name, and keys such as command or url`, `b fails: c.json:2: args must be a list`,
				`c fails: c.json:2: the url must look like https://HOST/PATH or http://HOST/PATH`,
				`d fails: c.json:2: mcpgate has no transport "ws"; it speaks stdio, http and sse`, `e fails: c.json:2: it has neither a command nor a url`,
				`f fails: c.json:3: its command is a line for a shell; give the program as command, and the rest as args and env`, `g is skipped`, `h {command: x}`,
			}},
		{"c.toml", "[mcp_servers.z]\ncommand = 'x'\n[mcp_servers.a]\nenabled = 'maybe'", []string{`z {command: x}`, `a fails: c.toml:3: enabled must be true or false`}},
	} {
		t.Run(tt.path, func(t *testing.T) { wantLines(t, translated(t, tt.path, tt.text), tt.want) })
	}
}

// What connect prints for a client must read, in that client's dialect, as mcpgate with its variable.
func TestConnectIsReadBack(t *testing.T) {
	scratch(t)
	t.Setenv("TOKEN", "hunter2")
	for _, client := range clients() {
		for _, withValues := range []bool{false, true} {
			connection, err := client.Connect(Launch{Program: `C:\My Bin\mcpgate`, Config: "/a b/c.yaml", Variables: []string{"TOKEN"}, WithValues: withValues})
			if err != nil {
				t.Fatal(err)
			}
			write(t, "entry", connection.Entry)
			file, err := Read("entry", client, ".")
			if err != nil || len(file.Servers) != 1 {
				t.Fatalf("%s: %+v, %v", client.Name, file, err)
			}
			want := "${TOKEN}"
			if cannotForward := client.Name == "zed" || client.Name == "claude-desktop"; cannotForward && withValues {
				want = "hunter2"
			} else if cannotForward && strings.Contains(connection.Notes[0], "TOKEN") {
				want = ""
			}
			if e := file.Servers[0].Entry; e.Command != `C:\My Bin\mcpgate` || e.Env["TOKEN"] != want || !slices.Equal(e.Args, []string{"serve", "--stdio", "--config", "/a b/c.yaml"}) {
				t.Errorf("%s: %s", client.Name, connection.Entry)
			}
		}
	}
}
