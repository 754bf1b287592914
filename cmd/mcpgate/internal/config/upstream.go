package config

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/upstreams"
)

// upstream is an entry under upstreams, as written.
type upstream struct {
	Command     template        `key:"command" help:"a stdio server: a name on PATH, or a path; no shell is involved"`
	Args        []template      `key:"args" help:"the command's arguments"`
	Env         named[template] `key:"env" help:"variables for the command"`
	EnvFile     template        `key:"env_file" help:"a file of NAME=value lines"`
	Cwd         template        `key:"cwd" help:"the command's working folder; the default is the file's folder"`
	Sandbox     sandbox         `key:"sandbox" needs:"true, false, or read, write and network indented below it" help:"confines the command: true, or what it may read and write, and whether it has the network"`
	URL         template        `key:"url" help:"an HTTP server's address"`
	Headers     named[template] `key:"headers" help:"sent with each request to the url"`
	ListHeaders named[template] `key:"list_headers" help:"your own credential, with which approve and diff list an upstream whose callers each have theirs"`
	OAuth       *oauth          `key:"oauth" help:"how to sign in to a url, where discovery is not enough"`
	Prefix      *string         `key:"prefix" help:"goes before each tool's name; the default is NAME__"`
	Editor      *editor         `key:"editor" help:"filesystem, or which of its tools work on files; lets each model edit in its own shape"`
	Disabled    bool            `key:"disabled" help:"keep the entry, but do not start it"`
	curation
	connection
}

// check finds what is wrong on any machine. That stops the program, while
// what resolve finds disables only this upstream.
func (u upstream) check() error {
	perCaller, err := u.checkPerCaller()
	if err := cmp.Or(err, u.connection.check(u.URL != "", perCaller)); err != nil {
		return err
	}
	switch {
	case u.Command == "" && u.URL == "":
		return errors.New("needs a command to start or a url to connect to")
	case u.Command != "" && u.URL != "":
		return errors.New("has both a command and a url; keep one of the two")
	case u.Command != "" && len(u.Headers) > 0:
		return errors.New("headers go with a url; give a command its secrets in env")
	case u.URL != "" && u.Sandbox.on:
		return errors.New("sandbox goes with a command; a server at a url runs out of mcpgate's reach")
	case u.URL != "" && (len(u.Args) > 0 || len(u.Env) > 0 || u.Cwd != ""):
		return errors.New("args, env and cwd go with a command; give a url its secrets in headers")
	case u.URL != "" && !strings.Contains(string(u.URL), "${"):
		return cmp.Or(CheckURL(string(u.URL)), u.OAuth.check(u))
	}
	return u.OAuth.check(u)
}

// CheckURL refuses what cannot be an upstream's address. Its error does not
// repeat the address, which may hold a token.
func CheckURL(address string) error {
	if u, err := url.Parse(address); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("the url must look like https://HOST/PATH or http://HOST/PATH")
	}
	return nil
}

func (d *decoder) ownUpstream(e entry[upstream]) gateway.Upstream {
	if err := e.value.check(); err != nil {
		d.errorf(e.at, "%v", err)
	}
	return d.resolve(e, nil)
}

// resolve expands an upstream's variables and makes its paths absolute. A variable
// comes from the upstream's env_file, the environment, or builtin, in that order.
func (d *decoder) resolve(e entry[upstream], builtin map[string]string) gateway.Upstream {
	u := e.value
	r := resolver{builtin: builtin}
	if path := r.text(e.at, u.EnvFile); path != "" {
		d.envFiles = append(d.envFiles, d.path(path))
		var err error
		if r.fromFile, err = readEnvFile(d.path(path)); err != nil {
			return u.unusable(e.name, e.at.errorf("cannot read its env_file: %v", err))
		}
	}

	cfg := upstreams.Config{Name: e.name}
	var perCaller *gateway.PerCaller
	if u.URL != "" {
		cfg.URL, cfg.Headers = r.text(e.at, u.URL), r.texts(u.sharedHeaders())
		perCaller = d.resolvePerCaller(e, &r, &cfg)
		if u.OAuth != nil {
			d.accounts[e.name] = u.OAuth.resolve(&r, e.at)
		}
	} else {
		cfg.Command, cfg.Env = strings.TrimSpace(r.text(e.at, u.Command)), map[string]string{}
		if strings.ContainsRune(filepath.ToSlash(cfg.Command), '/') {
			cfg.Command = d.path(cfg.Command)
		}
		for _, arg := range u.Args {
			cfg.Args = append(cfg.Args, r.text(e.at, arg))
		}
		maps.Copy(cfg.Env, r.fromFile)
		maps.Copy(cfg.Env, r.texts(u.Env))
		cfg.Dir = cmp.Or(d.path(r.text(e.at, u.Cwd)), d.folder)
		cfg.MakeDir = d.isOwnFolder(cfg.Dir)
		cfg.Sandbox = u.Sandbox.resolve(d, &r, e.at, cfg)
	}
	curated := u.curate(&r)
	cfg.Secrets = r.secrets
	if len(r.errs) > 0 {
		return u.unusable(e.name, errors.Join(r.errs...))
	}
	if err := checkResolved(cfg); err != nil {
		return u.unusable(e.name, e.at.errorf("%v", err))
	}
	return u.apply(gateway.Upstream{Config: cfg, PerCaller: perCaller, Prefix: u.Prefix, Curation: curated, Editor: u.Editor.resolve()})
}

func checkResolved(cfg upstreams.Config) error {
	switch {
	case cfg.URL != "":
		return CheckURL(cfg.URL)
	case cfg.Command == "":
		return errors.New("its command or url is empty once variables are filled in")
	case len(cfg.Args) == 0 && strings.Contains(cfg.Command, " "):
		if _, err := exec.LookPath(cfg.Command); err != nil {
			return errors.New("no program has the name in command; if that is a whole command line, move all but the program to args")
		}
	}
	return nil
}

// unusable is an upstream that cannot start. Its pinned tools keep their names
// and stay hidden, and it is still the editor, so that no other upstream gets its edits.
func (u upstream) unusable(name string, why error) gateway.Upstream {
	return gateway.Upstream{Config: upstreams.Config{Name: name}, Err: why, Prefix: u.Prefix, Curation: u.curate(&resolver{}), Editor: u.Editor.resolve()}
}

func readEnvFile(path string) (map[string]string, error) {
	file, err := userfile.Open(path)
	if err != nil {
		return nil, err
	}
	return file.Env()
}

// A resolver expands one upstream's templates, and keeps every error so that
// all unset variables are named at once.
type resolver struct {
	fromFile, builtin map[string]string
	errs              []error
	secrets           []string // the values of variables that look like secrets
}

func (r *resolver) lookup(name string) (string, bool) {
	if value, ok := r.fromFile[name]; ok {
		return value, true
	}
	if value, ok := os.LookupEnv(name); ok {
		return value, true
	}
	value, ok := r.builtin[name]
	return value, ok
}

func (r *resolver) text(at location, t template) string {
	text, err := t.expand(func(name string) (string, bool) {
		value, ok := r.lookup(name)
		if redact.IsSecretVariable(name, value) {
			r.secrets = append(r.secrets, value)
		}
		return value, ok
	})
	if err != nil {
		r.errs = append(r.errs, at.errorf("%v; variables come from the upstream's env_file or mcpgate's environment", err))
	}
	return text
}

func (r *resolver) texts(templates named[template]) map[string]string {
	texts := make(map[string]string, len(templates))
	for _, e := range templates {
		texts[e.name] = r.text(e.at, e.value)
	}
	return texts
}

// servesFile reports whether cfg runs `mcpgate serve` on file, as happens when
// mcpgate is added to the client's file that it also serves.
func servesFile(cfg upstreams.Config, file string) bool {
	isGateway := func(word string) bool { return strings.HasPrefix(filepath.Base(word), "mcpgate") }
	serve := slices.Index(cfg.Args, "serve")
	if serve < 0 || !isGateway(cfg.Command) && !slices.ContainsFunc(cfg.Args[:serve], isGateway) {
		return false
	}
	theirs := cmp.Or(cfg.Env["MCPGATE_CONFIG"], findIn(cfg.Dir))
	for i, arg := range cfg.Args {
		if path, ok := strings.CutPrefix(arg, "--config="); ok {
			theirs = path
		} else if i > 0 && cfg.Args[i-1] == "--config" {
			theirs = arg
		}
	}
	if !filepath.IsAbs(theirs) {
		theirs = filepath.Join(cfg.Dir, theirs)
	}
	return userfile.Same(theirs, file)
}
