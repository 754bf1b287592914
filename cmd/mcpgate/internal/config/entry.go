package config

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/edit"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/redact"
)

// An Entry is an upstream to write into the file. Its texts may hold variables.
type Entry struct {
	Command   string            `yaml:"command,omitempty" json:"command,omitempty"`
	Args      []string          `yaml:"args,omitempty,flow" json:"args,omitempty"`
	Cwd       string            `yaml:"cwd,omitempty" json:"cwd,omitempty"`
	Sandbox   *SandboxEntry     `yaml:"sandbox,omitempty,flow" json:"sandbox,omitzero"`
	URL       string            `yaml:"url,omitempty" json:"url,omitempty"`
	Transport string            `yaml:"transport,omitempty" json:"transport,omitempty"`
	EnvFile   string            `yaml:"env_file,omitempty" json:"env_file,omitempty"`
	Env       map[string]string `yaml:"env,omitempty" json:"env,omitempty"`
	Headers   map[string]string `yaml:"headers,omitempty" json:"headers,omitempty"`
	OAuth     *OAuthEntry       `yaml:"oauth,omitempty" json:"oauth,omitzero"`
	Timeout   string            `yaml:"timeout,omitempty" json:"timeout,omitempty"`
	Prefix    *string           `yaml:"prefix,omitempty" json:"prefix,omitzero"`
	Include   *[]string         `yaml:"include,omitempty,flow" json:"include,omitzero"`
	Exclude   []string          `yaml:"exclude,omitempty,flow" json:"exclude,omitempty"`
	OnDrift   string            `yaml:"on_drift,omitempty" json:"on_drift,omitempty"`
	Disabled  bool              `yaml:"disabled,omitempty" json:"disabled,omitzero"`
}

// Literal returns text written so that nothing in it is read as a variable.
func Literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// LoadOrNew is [Load] for a command that creates the file if there is none.
func LoadOrNew(flags *pflag.FlagSet) (*Config, error) {
	return loadWith(flags, func(c *Config) error {
		if _, err := os.Lstat(c.File); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return c.readFile()
	})
}

// A Draft is the text of the file, with changes that are not yet saved.
type Draft struct{ file userfile.File }

// Draft reads the file again, for changes that will not be saved.
func (c *Config) Draft() (*Draft, error) {
	if _, err := os.Lstat(c.Path()); errors.Is(err, fs.ErrNotExist) {
		return &Draft{userfile.File{Name: c.Path()}}, nil
	}
	file, err := userfile.Open(c.Path())
	return &Draft{file}, err
}

// Edit saves what change does to the file, in one step, unless change fails.
// It locks the file against other processes.
func (c *Config) Edit(change func(*Draft) error) error {
	return edit.Update(c.Path(), func(file userfile.File) ([]byte, error) {
		draft := &Draft{file}
		err := change(draft)
		return draft.file.Text, err
	})
}

// find returns the entry of that name, if any, and the section that it is or
// would be in.
func (d *Draft) find(name string) (section string, node *yaml.Node) {
	tree, err := d.file.Tree()
	if err != nil {
		return "upstreams", nil
	}
	for _, section := range []string{"upstreams", "mcpServers"} {
		if entries := lookUp(tree, section); entries != nil && lookUp(unalias(entries), name) != nil {
			return section, lookUp(unalias(entries), name)
		}
	}
	if lookUp(tree, "upstreams") == nil && lookUp(tree, "mcpServers") != nil {
		return "mcpServers", nil
	}
	return "upstreams", nil
}

// Has reports whether the file has an entry of that name, even a disabled one.
func (d *Draft) Has(name string) bool {
	_, node := d.find(name)
	return node != nil
}

// HasServer reports whether the entry of that name reaches the server that e does.
func (d *Draft) HasServer(name string, e Entry) bool {
	var theirs Entry
	if _, node := d.find(name); node == nil || node.Decode(&theirs) != nil {
		return false
	}
	identity := func(e Entry) string {
		text, _ := yaml.Marshal(Entry{Command: e.Command, Args: e.Args, Cwd: e.Cwd, URL: e.URL, EnvFile: e.EnvFile, Env: e.Env, Headers: e.Headers})
		return string(text)
	}
	return identity(theirs) == identity(e)
}

// Add puts an entry last, and returns it as serve would read it. If the file
// would then be refused, the draft stays as it was.
func (d *Draft) Add(name string, e Entry) (gateway.Upstream, error) {
	section, node := d.find(name)
	if node != nil {
		return gateway.Upstream{}, d.file.Errorf(node.Line, "there is an upstream named %q already; choose another name, or remove that one first", name)
	}
	text, err := edit.Insert(d.file, section, name, e)
	if err != nil {
		return gateway.Upstream{}, err
	}
	next := userfile.File{Name: d.file.Name, Text: text}
	cfg, err := parse(next)
	if err != nil {
		return gateway.Upstream{}, err
	}
	upstream, ok := cfg.Upstream(name)
	if !ok && !e.Disabled {
		return upstream, d.file.Errorf(0, "%q would not be served: it starts mcpgate on this same file, or the file switches that name off", name)
	}
	d.file = next
	return upstream, nil
}

// Remove takes an entry out.
func (d *Draft) Remove(name string) error {
	section, _ := d.find(name)
	text, err := edit.Delete(d.file, section, name)
	if err == nil {
		d.file.Text = text
	}
	return err
}

// namesFile matches a variable or a flag that says where a credential is kept. A
// webhook's path is not among them, since it is the credential.
var namesFile = regexp.MustCompile(`(?i)(?:[_-](?:file|dir|directory|folder)|(?:auth|tokens?|keys?|secrets?|credentials?|password|cookies?|file)[_-]?path)$`)

// HoldsSecret reports whether a credential seems to be written out in e.
func (e Entry) HoldsSecret() bool {
	if e.OAuth != nil && e.OAuth.ClientSecret != "" && !strings.Contains(e.OAuth.ClientSecret, "${") {
		return true
	}
	literal := func(all map[string]string) map[string]string {
		all = maps.Clone(all)
		maps.DeleteFunc(all, func(_, value string) bool { return strings.Contains(value, "${") })
		return all
	}
	// Headers are checked like variables, by name and value, so that X-Region is no secret.
	named := map[string]string{}
	for name, value := range literal(e.Env) {
		if namesFile.MatchString(name) {
			name = strconv.Itoa(len(named)) // Only its value can say that it is a secret.
		}
		named[name] = value
	}
	maps.Copy(named, literal(e.Headers))
	bare := func(text string) string { return reference.ReplaceAllString(text, "") }
	var args []string
	for _, arg := range e.Args {
		if flag, value, _ := strings.Cut(arg, "="); strings.HasPrefix(flag, "-") && namesFile.MatchString(flag) {
			arg = value
		}
		args = append(args, bare(arg))
	}
	secrets := slices.Concat(redact.InURL(bare(e.URL)), redact.InEnv(named), redact.InArgs(args))
	text := strings.Join(slices.Concat(args, slices.Collect(maps.Values(named)), []string{bare(e.URL)}), "\n")
	return redact.New(secrets...)(text) != text
}

// Rebase returns how a configuration in folder writes a path that starts from
// the working folder: relative if it lies within folder, and else in full.
func Rebase(path, folder string) string {
	if path == "" || filepath.IsAbs(path) || strings.HasPrefix(path, "~") || strings.HasPrefix(path, "${") {
		return path
	}
	full, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	return Relative(full, folder)
}

// Relative is [Rebase] for an absolute path.
func Relative(full, folder string) string {
	folder, _ = filepath.Abs(folder)
	switch relative, err := filepath.Rel(folder, full); {
	case err != nil || !filepath.IsLocal(relative):
		return full
	case relative == ".":
		return relative
	default:
		return "./" + filepath.ToSlash(relative)
	}
}
