// Package config turns a file, MCPGATE_* variables and flags into what the
// gateway is started with.
//
// To add a key, add a tagged field: to [Settings] if a flag and a variable
// should set it too, otherwise to document or upstream. Its help tag is what
// editors and docs/reference/settings.md show, and ends in "; the default is …"
// if the default is applied outside this package.
package config

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/login"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
)

// Config is a configuration with its variables and paths resolved.
type Config struct {
	Settings
	File      string             // "" if none was named or found
	Upstreams []gateway.Upstream // in the file's order
	Toolsets  map[string][]string
	Warnings  []error // problems that are logged, but are not fatal

	accounts map[string]login.Account     // by upstream, from its oauth
	shared   map[string]sharedCredentials // by upstream, where callers also have their own
	setAt    map[string]location
	oidc     *oidc
	policy   *policy.Policy
	models   []modelRow
	model    string // from --model
	toolset  string // from --toolset
}

// document is the shape of the file.
type document struct {
	Settings
	Schema     template           `key:"$schema" help:"where an editor finds the output of mcpgate schema"`
	Models     []modelRow         `key:"models" help:"rows that give some models or clients their own settings"`
	Toolsets   named[[]string]    `key:"toolsets" help:"named subsets of the tools, each a list of globs for listed names"`
	OIDC       *oidc              `key:"oidc" help:"an issuer whose JWTs identify callers"`
	Policy     *policySection     `key:"policy" help:"who may see and use what; with none, everything is allowed"`
	Upstreams  named[upstream]    `key:"upstreams" help:"the servers, each with a command or a url; tools are listed in this order"`
	MCPServers named[clientEntry] `key:"mcpServers" help:"more servers, as a desktop client writes them"`
}

// Load reads the configuration that flags point to; see [AddFlags]. Its error
// joins a [userfile.Error] for each mistake.
func Load(flags *pflag.FlagSet) (*Config, error) { return loadWith(flags, (*Config).readFile) }

func loadWith(flags *pflag.FlagSet, read func(*Config) error) (*Config, error) {
	overrides, err := newOverrides(flags)
	if err != nil {
		return nil, err
	}
	cfg := &Config{Settings: defaults(), setAt: map[string]location{}}
	if flags.Lookup("config") != nil {
		cfg.File = cmp.Or(overrides.GetString("config"), findIn("."))
	}
	cfg.model, _ = flags.GetString("model") // Not every command has the flag.
	if cfg.File != "" {
		if err := read(cfg); err != nil {
			return nil, err
		}
	}
	if err := cfg.override(overrides, flags); err != nil {
		return nil, err
	}
	if err := cfg.checkOIDC(); err != nil {
		return nil, err
	}
	if err := cfg.pickToolset(flags); err != nil {
		return nil, err
	}
	cfg.attachLogins()
	for _, u := range cfg.Upstreams {
		cfg.Confine(u)
	}
	return cfg, nil
}

// findIn returns the file that is read in folder when none is named, or "".
func findIn(folder string) string {
	for _, name := range []string{"mcpgate.yaml", "mcpgate.yml", "mcpgate.json"} {
		path := filepath.Join(folder, name)
		if _, err := os.Lstat(path); err == nil {
			return path
		}
	}
	return ""
}

func (c *Config) readFile() error {
	file, err := userfile.Open(c.File)
	if err != nil {
		return err
	}
	return c.read(file)
}

func (c *Config) read(file userfile.File) error {
	tree, err := file.Tree()
	if err != nil {
		return err
	}
	path, err := filepath.Abs(c.File)
	if err != nil {
		return err
	}

	c.accounts, c.shared = map[string]login.Account{}, map[string]sharedCredentials{}
	d := &decoder{file: path, folder: filepath.Dir(path), accounts: c.accounts, shared: c.shared}
	top := location{source: c.File, line: tree.Line}
	// A client's file holds the client's own settings too.
	top.inClientFile = lookUp(tree, "mcpServers") != nil && lookUp(tree, "upstreams") == nil
	doc := document{Settings: c.Settings}
	d.decode(tree, top, &doc)
	if len(d.errs) > 0 {
		return errors.Join(d.errs...)
	}
	for _, member := range d.members(tree, top) {
		c.setAt[member.name] = member.at
	}

	for _, e := range doc.Upstreams {
		if !e.value.Disabled {
			c.add(d, e.at, d.ownUpstream(e))
		}
	}
	for _, e := range d.enabledServers(doc.MCPServers, tree, top) {
		c.add(d, e.at, d.clientUpstream(e))
	}
	d.protectEnvFiles(c.Upstreams)
	c.policy = d.policy(doc.Policy, tree, top, c.Upstreams)
	c.Toolsets = d.toolsets(doc.Toolsets)
	c.Settings, c.Warnings = doc.Settings, d.warnings
	c.models, c.oidc = doc.Models, doc.OIDC
	return errors.Join(d.errs...)
}

func (c *Config) add(d *decoder, at location, u gateway.Upstream) {
	switch _, taken := c.Upstream(u.Name); {
	case u.Name == "":
		d.errorf(at, "an upstream needs a name")
	case taken:
		d.errorf(at, "the name is also under upstreams; rename one of the two")
	case servesFile(u.Config, d.file):
		d.warnf(at, "left out, since it would start mcpgate on this same file without end")
	default:
		c.Upstreams = append(c.Upstreams, u)
	}
}

// Path returns the file that was read, or else the one to create.
func (c *Config) Path() string { return cmp.Or(c.File, "mcpgate.yaml") }

// LockFile returns where the configuration's lock is, or would be.
func (c *Config) LockFile() string { return filepath.Join(filepath.Dir(c.Path()), lock.FileName) }

// RuntimeRecord returns where gateways record the tools that an upstream lists only at run time.
func (c *Config) RuntimeRecord(upstream string) lock.RuntimeRecord {
	return lock.RuntimeRecordOf(string(c.StateDir), c.LockFile(), upstream)
}

// Upstream finds an upstream by its name in the file.
func (c *Config) Upstream(name string) (gateway.Upstream, bool) {
	i := slices.IndexFunc(c.Upstreams, func(u gateway.Upstream) bool { return u.Name == name })
	if i < 0 {
		return gateway.Upstream{}, false
	}
	return c.Upstreams[i], true
}

// Errorf describes an error in a setting that only a command can check, at the
// line, variable or flag that set it.
func (c *Config) Errorf(key, format string, args ...any) error {
	return cmp.Or(c.setAt[key], location{source: key}).errorf(format, args...)
}

// SealOptions returns the settings that shape a contract.
func (c *Config) SealOptions() seal.Options {
	return seal.Options{Profile: c.Profile, AssertFormats: c.Formats == "assert"}
}

// Gateway returns the configuration in the gateway's own terms.
func (c *Config) Gateway(log *slog.Logger) gateway.Config {
	cfg := gateway.Config{
		Upstreams:      c.served(),
		Policy:         c.policy,
		AssertFormats:  c.SealOptions().AssertFormats,
		StateDir:       string(c.StateDir),
		ListWait:       cmp.Or(c.ListWait, -1), // to the gateway, zero means its default
		DrainTimeout:   c.DrainTimeout,
		SessionTimeout: c.SessionTimeout,
		LockFile:       c.LockFile(),
		RequireLock:    c.RequireLock,
		Ledger:         c.ledger(),
		Auth:           c.Auth(),
		Toolsets:       c.Toolsets,
		Toolset:        c.toolset,
		Logger:         log,
	}
	c.setModels(&cfg)
	for _, origin := range c.AllowedOrigins {
		cfg.AllowedOrigins = append(cfg.AllowedOrigins, string(origin))
	}
	return cfg
}
