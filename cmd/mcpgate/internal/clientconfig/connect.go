package clientconfig

import (
	"fmt"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
)

// ServerName is mcpgate's name in a client's file. It is short because clients
// put it before each tool's name, and then truncate the whole.
const ServerName = "gate"

// The longest tool names that these clients keep whole.
const (
	MaxNameInGemini = 63 - len("mcp_"+ServerName+"_")
	MaxNameInCursor = 60 - len(ServerName)
)

// A Launch is how a client is to start mcpgate.
type Launch struct {
	Program, Config string   // absolute
	Variables       []string // that the configuration reads from the environment
	Model           string   // that the client runs, or ""
	Toolset         string   // that the client is held to, or ""
	// WithValues writes the variables out, for a client that cannot forward them.
	WithValues bool
}

// A Connection is the entry that points a client at mcpgate, with advice for the user.
type Connection struct {
	Client string   `json:"client"`
	Files  []string `json:"files"` // where it may go
	Entry  string   `json:"entry"`
	Notes  []string `json:"notes"`
}

// jsonEntry has the keys of every client that writes JSON.
type jsonEntry struct {
	Type        string            `json:"type,omitzero"`
	Command     any               `json:"command"` // opencode's is a list
	Args        []string          `json:"args,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	Timeout     int               `json:"timeout,omitzero"`
}

// Connect returns the client's entry for mcpgate.
func (c Client) Connect(l Launch) (Connection, error) {
	out := Connection{Client: c.Name, Files: append(preferred(c.userFiles()), preferred(c.project)...)}
	args := []string{"serve", "--stdio", "--config", l.Config}
	if l.Model != "" {
		args = append(args, "--model", l.Model)
	}
	if l.Toolset != "" {
		args = append(args, "--toolset", l.Toolset)
	}
	var text []byte
	var err error
	if c.Name == "codex" {
		text, err = codexEntry(l, args)
		out.Notes = append(out.Notes, "Without `required = true`, Codex waits about a second and goes on without the tools.",
			"`codex exec` cancels a call unless `default_tools_approval_mode` allows it.")
	} else {
		entry := jsonEntry{Command: l.Program, Args: args, Env: c.environment(l, &out.Notes)}
		switch c.Name {
		case "claude-code", "vscode":
			entry.Type = "stdio"
		case "opencode": // It waits five seconds for the list, unless told.
			entry = jsonEntry{Type: "local", Command: append([]string{l.Program}, args...), Environment: entry.Env, Timeout: 30_000}
		}
		text, err = json.Marshal(map[string]map[string]jsonEntry{c.section: {ServerName: entry}}, json.Deterministic(true), jsontext.WithIndent("  "))
	}
	out.Entry = strings.TrimSpace(string(text)) + "\n"
	out.Notes = append(out.Notes,
		fmt.Sprintf("Remove the servers that mcpgate now serves from %s, or the model can still reach them directly.", c.title),
		fmt.Sprintf("Tool names change: TOOL of the server NAME becomes NAME__TOOL of the server %s. Update the client's allow-lists and permissions.", ServerName))
	if l.Model == "" && c.Name != "codex" { // Codex names its model in each call.
		out.Notes = append(out.Notes, "Pass --model ID to have `mcpgate stats` count this client's calls under its model.")
	}
	return out, err
}

func codexEntry(l Launch, args []string) ([]byte, error) {
	text, err := toml.Marshal(struct {
		Command  string   `toml:"command"`
		Args     []string `toml:"args"`
		EnvVars  []string `toml:"env_vars,omitempty"`
		Required bool     `toml:"required"`
		Startup  int      `toml:"startup_timeout_sec"`
	}{l.Program, args, l.Variables, true, 30})
	return append([]byte("[mcp_servers."+ServerName+"]\n"), text...), err
}

func (c Client) environment(l Launch, notes *[]string) map[string]string {
	env := map[string]string{}
	if c.Name == "claude-desktop" {
		// Started from the desktop, it lacks the shell's PATH, and so npx and uvx.
		env["PATH"] = os.Getenv("PATH")
	}
	var missing []string
	for _, name := range l.Variables {
		switch value, set := os.LookupEnv(name); {
		case c.variables == shellStyle:
			env[name] = fmt.Sprintf(string(plainBraces), name)
		case c.variables != noVariables:
			env[name] = fmt.Sprintf(string(c.variables), name)
		case l.WithValues && set:
			env[name] = value
		default:
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		*notes = append(*notes, fmt.Sprintf("%s cannot forward variables, and the configuration needs %s. Put them in the upstream's env_file, or set them and pass --with-values to write them into the entry.",
			c.title, strings.Join(missing, ", ")))
	}
	return env
}
