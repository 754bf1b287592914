package clientconfig

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
)

// A File is a client's servers, in mcpgate's terms.
type File struct {
	Client  Client
	Servers []Server
	Notes   []string
}

// A Server is one entry of a client's file.
type Server struct {
	Name  string
	Entry config.Entry
	Notes []string // what the user should know of its translation
	Skip  string   // why there is nothing to import, though nothing is wrong
	Err   error    // why it cannot be imported
}

// Read translates the file at path for a configuration in folder. The zero
// Client means that the client is detected from the file.
func Read(path string, client Client, folder string) (File, error) {
	file, err := userfile.Open(path)
	if err != nil {
		return File{}, err
	}
	top, err := parse(file)
	if err != nil {
		return File{}, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return File{}, err
	}
	if client.Name == "" {
		client = recognize(path, top)
	}
	if folder, err = filepath.Abs(folder); err != nil {
		return File{}, err
	}

	f := File{Client: client}
	section := lookup(top, client.section)
	if client.Name == "vscode" && section == nil {
		section = lookup(top, "mcp", "servers") // as settings.json has them
	}
	if section != nil && section.Kind != yaml.MappingNode {
		return f, file.Errorf(section.Line, "%s must hold each server under its name", client.section)
	}
	t := translator{client: client, file: file, folder: folder, workspace: client.workspaceOf(path)}
	allowed, excluded := lookup(top, "mcp", "allowed"), lookup(top, "mcp", "excluded")
	for name, node := range members(section) {
		server := t.translate(name, node)
		server.Entry.Disabled = server.Entry.Disabled || contains(excluded, name) || allowed != nil && !contains(allowed, name)
		f.Servers = append(f.Servers, server)
	}
	f.readProjects(t, lookup(top, "projects"))
	return f, nil
}

// readProjects takes the servers that Claude Code keeps for the working folder.
func (f *File) readProjects(t translator, projects *yaml.Node) {
	for folder, project := range members(projects) {
		servers := lookup(project, commonSection)
		if servers == nil || len(servers.Content) == 0 {
			continue
		}
		if !userfile.Same(".", folder) {
			f.Notes = append(f.Notes, fmt.Sprintf("the project %s has servers of its own; run import there to get them", folder))
			continue
		}
		t.workspace = folder
		for name, node := range members(servers) {
			f.Servers = append(f.Servers, t.translate(name, node))
		}
		for i := range f.Servers {
			if contains(lookup(project, "disabledMcpServers"), f.Servers[i].Name) {
				f.Servers[i].Entry.Disabled = true
			}
		}
	}
}

// recognize detects the client by the key that holds the servers. Many share one
// key, but differ in how they read a "$", so it then tries the path, and last the
// keys that only one client writes.
func recognize(path string, top *yaml.Node) Client {
	if lookup(top, commonSection) == nil {
		if lookup(top, "mcp", "servers") != nil {
			return builtin("vscode")
		}
		for _, c := range clients() {
			if lookup(top, c.section) != nil && lookup(top, "mcp", "excluded") == nil && lookup(top, "mcp", "allowed") == nil {
				return c
			}
		}
	}
	for _, c := range clients() {
		if slices.Contains(c.userFiles(), path) {
			return c
		}
	}
	for _, part := range []string{filepath.Base(path), filepath.Base(filepath.Dir(path))} {
		for _, c := range clients() {
			if slices.ContainsFunc(c.pathHints, func(mark string) bool { return strings.Contains(strings.ToLower(part), mark) }) {
				return c
			}
		}
	}
	for _, server := range members(lookup(top, commonSection)) {
		if lookup(server, "transport", "type") != nil {
			return builtin("cline")
		}
		for key := range members(server) {
			switch key {
			case "httpUrl", "includeTools", "excludeTools", "trust":
				return builtin("gemini")
			case "autoApprove", "alwaysAllow":
				return builtin("cline")
			}
		}
	}
	return builtin("claude-code")
}

func parse(file userfile.File) (*yaml.Node, error) {
	isJSON := strings.HasPrefix(strings.ToLower(filepath.Ext(file.Name)), ".json")
	if strings.EqualFold(filepath.Ext(file.Name), ".toml") || !isJSON && bytes.Contains(file.Text, []byte("[mcp_servers")) {
		return parseTOML(file)
	}
	return file.Tree()
}

// parseTOML gives the tree that the same settings would have in JSON.
func parseTOML(file userfile.File) (*yaml.Node, error) {
	var settings any
	if err := toml.Unmarshal(file.Text, &settings); err != nil {
		line := 0
		if invalid, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = invalid.Position()
		}
		return nil, file.Errorf(line, "not valid TOML: %s", strings.TrimPrefix(err.Error(), "toml: "))
	}
	top := &yaml.Node{}
	if err := top.Encode(settings); err != nil {
		return nil, file.Errorf(0, "%v", err)
	}
	servers := lookup(top, "mcp_servers")
	if servers == nil || servers.Kind != yaml.MappingNode {
		return top, nil
	}

	// Decoding loses the servers' order, which decides clashes of names, and their lines.
	lines := map[string]int{}
	var parser unstable.Parser
	for parser.Reset(file.Text); parser.NextExpression(); {
		if keys := parser.Expression().Key(); keys.Next() && string(keys.Node().Data) == "mcp_servers" && keys.Next() && lines[string(keys.Node().Data)] == 0 {
			lines[string(keys.Node().Data)] = parser.Shape(keys.Node().Raw).Start.Line
		}
	}
	pairs := slices.Collect(slices.Chunk(servers.Content, 2))
	for _, pair := range pairs {
		pair[1].Line = lines[pair[0].Value]
	}
	slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return a[1].Line - b[1].Line })
	servers.Content = slices.Concat(pairs...)
	return top, nil
}

// members yields a mapping's keys and values, and nothing for any other node.
func members(node *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		for i := 0; node != nil && node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
			if !yield(node.Content[i].Value, node.Content[i+1]) {
				return
			}
		}
	}
}

// lookup follows keys down from node. It returns nil for what is absent or null. Of
// a repeated key the last counts, as it does for the clients.
func lookup(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		var found *yaml.Node
		for name, value := range members(node) {
			if name == key {
				found = value
			}
		}
		if node = found; node == nil || userfile.IsNull(node) {
			return nil
		}
	}
	return node
}

func contains(list *yaml.Node, name string) bool {
	return list != nil && slices.ContainsFunc(list.Content, func(item *yaml.Node) bool { return item.Value == name })
}
