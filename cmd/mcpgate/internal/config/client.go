package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/gateway"
)

// clientEntry is an entry under mcpServers, in the spellings of the desktop
// clients. Any other key belongs to the client, and is ignored.
type clientEntry struct {
	upstream
	HTTPURL       template  `key:"httpUrl"`
	ServerURL     template  `key:"serverUrl"`
	ClientEnvFile template  `key:"envFile"`
	Type          template  `key:"type"`
	Transport     template  `key:"transport"`
	Timeout       template  `key:"timeout"`
	Enabled       *bool     `key:"enabled"`
	IncludeTools  *[]string `key:"includeTools"`
	ExcludeTools  []string  `key:"excludeTools"`
	DisabledTools []string  `key:"disabledTools"`
}

// enabledServers leaves out the servers that the client would not start.
func (d *decoder) enabledServers(servers named[clientEntry], tree *yaml.Node, top location) named[clientEntry] {
	var lists struct {
		Allowed  *[]string `key:"allowed"`
		Excluded []string  `key:"excluded"`
	}
	if node := lookUp(tree, "mcp"); node != nil {
		top.line, top.key = node.Line, "mcp"
		d.decode(node, top, &lists)
	}
	return slices.DeleteFunc(servers, func(e entry[clientEntry]) bool {
		return e.value.Disabled ||
			e.value.Enabled != nil && !*e.value.Enabled ||
			lists.Allowed != nil && !slices.Contains(*lists.Allowed, e.name) ||
			slices.Contains(lists.Excluded, e.name)
	})
}

// clientUpstream translates an entry. The file was written for another
// program, so an entry that we cannot use fails alone.
func (d *decoder) clientUpstream(e entry[clientEntry]) gateway.Upstream {
	u := e.value.upstream
	u.URL = cmp.Or(e.value.HTTPURL, e.value.ServerURL, u.URL)
	u.EnvFile = cmp.Or(e.value.ClientEnvFile, u.EnvFile)
	u.Include = cmp.Or(u.Include, e.value.IncludeTools)
	u.Exclude = slices.Concat(u.Exclude, e.value.ExcludeTools, e.value.DisabledTools)
	// A bare number is seconds to some clients and milliseconds to others, and
	// a client applies its own limit anyway.
	_ = u.Timeout.UnmarshalText([]byte(e.value.Timeout))
	if u.URL != "" && (e.value.Type == "sse" || e.value.Transport == "sse") {
		u.Transport = "sse"
	}
	if u.Command == "" {
		u.Args, u.Env, u.Cwd = nil, nil, "" // clients ignore these beside a url
	}
	if e.value.IncludeTools != nil && e.value.Include != nil {
		return u.unusable(e.name, e.at.errorf("has both include and includeTools; keep one of the two"))
	}
	if err := u.check(); err != nil {
		return u.unusable(e.name, e.at.errorf("%v", err))
	}
	return d.resolve(entry[upstream]{e.name, e.at, u}, d.editorVariables())
}

// editorVariables are the ones that editors fill in themselves.
func (d *decoder) editorVariables() map[string]string {
	variables := map[string]string{}
	home, err := os.UserHomeDir()
	if err == nil {
		variables["userHome"] = home
	}
	workspace := d.folder
	if strings.HasPrefix(filepath.Base(workspace), ".") {
		workspace = filepath.Dir(workspace) // as in PROJECT/.cursor/mcp.json
	}
	// A user-wide file belongs to no workspace, and guessing would hand a
	// server the whole home folder.
	if workspace != home {
		variables["workspaceFolder"] = workspace
	}
	return variables
}
