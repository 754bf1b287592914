package config

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/statedir"
	"github.com/mcpgate/mcpgate/upstreams"
)

// workFolders is the folder, beside the configuration, of the servers' own working folders.
const workFolders = ".mcpgate"

// OwnFolder returns the cwd that gives an upstream a working folder of its own.
func OwnFolder(name string) string {
	return "./" + workFolders + "/" + strings.ReplaceAll(url.QueryEscape(name), ".", "%2E")
}

// isOwnFolder reports whether dir is such a folder. It is made when the server starts,
// since a copy of the configuration comes without it.
func (d *decoder) isOwnFolder(dir string) bool {
	return filepath.Dir(dir) == filepath.Join(d.folder, workFolders)
}

// sandbox is true, false, or the keys below.
type sandbox struct {
	Read    []template `key:"read" help:"files and folders that the server may read"`
	Write   []template `key:"write" help:"files and folders that it may read and change"`
	Network *bool      `key:"network" needs:"true or false" help:"whether it may use the network; the default is true"`

	on bool
}

func (s *sandbox) decode(d *decoder, node *yaml.Node, at location) {
	at.inClientFile = false // The key is ours, and a mistyped one must not leave the network open.
	if node.Kind == yaml.ScalarNode {
		d.decodeScalar(node, at, &s.on, nil)
		return
	}
	s.on = true
	d.decodeStruct(node, at, s)
}

func (s *sandbox) schema() jsontree.Value {
	return jsontree.Obj("anyOf", jsontree.List(orVariable(ofType("boolean")), structSchema(s)))
}

// resolve returns the sandbox of a command, which [Config.Confine] completes.
func (s *sandbox) resolve(d *decoder, r *resolver, at location, command upstreams.Config) *upstreams.Sandbox {
	if !s.on {
		return nil
	}
	paths := func(templates []template) (all []string) {
		for _, t := range templates {
			if path := d.path(r.text(at, t)); path != "" {
				all = append(all, path)
			}
		}
		return all
	}
	resolved := &upstreams.Sandbox{Read: paths(s.Read), Write: paths(s.Write), NoNetwork: s.Network != nil && !*s.Network}
	if command.MakeDir {
		resolved.Write = append(resolved.Write, command.Dir)
	}
	return resolved
}

// protectEnvFiles keeps each sandbox from writing any upstream's env_file. A variable such
// as NODE_OPTIONS runs code, and the file's values are expanded in the entry itself.
func (d *decoder) protectEnvFiles(all []gateway.Upstream) {
	for _, u := range all {
		if u.Sandbox != nil {
			u.Sandbox.Protected = slices.Clone(d.envFiles)
		}
	}
}

// Confine gives an upstream's sandbox, if it has one, a home folder, and puts this
// configuration's own files out of its reach.
func (c *Config) Confine(u gateway.Upstream) {
	if u.Sandbox == nil {
		return
	}
	u.Sandbox.Protected = append([]string{c.Path(), c.LockFile()}, u.Sandbox.Protected...)
	u.Sandbox.Hidden = c.StateFolders()
	u.Sandbox.Home = statedir.SandboxHome(string(c.StateDir), c.LockFile(), u.Name)
}

// StateFolders returns this configuration's state folder, and the usual one, which
// has the logins of the user's other projects.
func (c *Config) StateFolders() []string {
	return slices.DeleteFunc([]string{string(c.StateDir), string(defaultStateDir())}, func(dir string) bool { return dir == "" })
}

// A SandboxEntry is a sandbox to write into the file.
type SandboxEntry struct {
	Read    []string `yaml:"read,omitempty" json:"read,omitempty"`
	Write   []string `yaml:"write,omitempty" json:"write,omitempty"`
	Network bool     `yaml:"network" json:"network"`
}

// UnmarshalYAML accepts any sandbox. An entry is read back only to see which server it reaches.
func (*SandboxEntry) UnmarshalYAML(*yaml.Node) error { return nil }
