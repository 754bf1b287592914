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
	Command     any               `json:"command,omitzero"` // opencode's is a list
	Args        []string          `json:"args,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	URL         string            `json:"url,omitzero"`
	HTTPURL     string            `json:"httpUrl,omitzero"`
	ServerURL   string            `json:"serverUrl,omitzero"`
	Headers     map[string]string `json:"headers,omitempty"`
	Timeout     int               `json:"timeout,omitzero"`
}

// codexEntry has the keys of Codex, which writes TOML.
type codexEntry struct {
	Command  string   `toml:"command,omitempty"`
	Args     []string `toml:"args,omitempty"`
	EnvVars  []string `toml:"env_vars,omitempty"`
	URL      string   `toml:"url,omitempty"`
	Token    string   `toml:"bearer_token_env_var,omitempty"`
	Required bool     `toml:"required"`
	Startup  int      `toml:"startup_timeout_sec,omitempty"`
}

// connection writes a [jsonEntry] or a [codexEntry] as it stands in the client's file.
func (c Client) connection(entry any, notes []string) (Connection, error) {
	var text []byte
	var err error
	if c.Name == "codex" {
		text, err = toml.Marshal(entry)
		text = append([]byte("[mcp_servers."+ServerName+"]\n"), text...)
	} else {
		text, err = json.Marshal(map[string]map[string]any{c.section: {ServerName: entry}}, json.Deterministic(true), jsontext.WithIndent("  "))
	}
	files := append(preferred(c.userFiles()), preferred(c.project)...)
	return Connection{Client: c.Name, Files: files, Entry: strings.TrimSpace(string(text)) + "\n", Notes: notes}, err
}

// Connect returns the client's entry for mcpgate.
func (c Client) Connect(l Launch) (Connection, error) {
	args := []string{"serve", "--stdio", "--config", l.Config}
	if l.Model != "" {
		args = append(args, "--model", l.Model)
	}
	if l.Toolset != "" {
		args = append(args, "--toolset", l.Toolset)
	}
	var entry any
	env, notes := c.environment(l)
	switch c.Name {
	case "codex": // It forwards variables by their names.
		entry = codexEntry{Command: l.Program, Args: args, EnvVars: l.Variables, Required: true, Startup: 30}
		notes = []string{"Without `required = true`, Codex waits about a second and goes on without the tools.",
			"`codex exec` cancels a call unless `default_tools_approval_mode` allows it."}
	case "claude-code", "vscode":
		entry = jsonEntry{Type: "stdio", Command: l.Program, Args: args, Env: env}
	case "opencode": // It waits five seconds for the list, unless told.
		entry = jsonEntry{Type: "local", Command: append([]string{l.Program}, args...), Environment: env, Timeout: 30_000}
	default:
		entry = jsonEntry{Command: l.Program, Args: args, Env: env}
	}
	notes = append(notes,
		fmt.Sprintf("Remove the servers that mcpgate now serves from %s, or the model can still reach them directly.", c.title),
		fmt.Sprintf("Tool names change: TOOL of the server NAME becomes NAME__TOOL of the server %s. Update the client's allow-lists and permissions.", ServerName))
	if l.Model == "" && c.Name != "codex" { // Codex names its model in each call.
		notes = append(notes, "Pass --model ID to have `mcpgate stats` count this client's calls under its model.")
	}
	return c.connection(entry, notes)
}

func (c Client) environment(l Launch) (env map[string]string, notes []string) {
	env = map[string]string{}
	if c.Name == "claude-desktop" {
		// Started from the desktop, it lacks the shell's PATH, and so npx and uvx.
		env["PATH"] = os.Getenv("PATH")
	}
	var missing []string
	for _, name := range l.Variables {
		if text, ok := c.reference(name, l.WithValues); ok {
			env[name] = text
		} else {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		notes = append(notes, fmt.Sprintf("%s cannot forward variables, and the configuration needs %s. Put them in the upstream's env_file, or set them and pass --with-values to write them into the entry.",
			c.title, strings.Join(missing, ", ")))
	}
	return env, notes
}

// reference writes a variable as the client reads it. For a client that reads none,
// it is the value, if that was asked for and is set.
func (c Client) reference(name string, withValue bool) (text string, ok bool) {
	switch {
	case c.variables == shellStyle:
		return fmt.Sprintf(string(plainBraces), name), true
	case c.variables != noVariables:
		return fmt.Sprintf(string(c.variables), name), true
	case withValue:
		return os.LookupEnv(name)
	}
	return "", false
}
