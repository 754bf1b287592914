package onboard

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
)

// PlanSandbox works out a sandbox from the paths in a command's arguments and variables:
// a folder may be written, a file read, and a data file's folder written. The notes say
// which paths got less than that.
func PlanSandbox(cfg *config.Config, name string, e config.Entry) (_ *config.SandboxEntry, notes []string, _ error) {
	draft, err := cfg.Draft()
	if err != nil {
		return nil, nil, err
	}
	e.Sandbox = &config.SandboxEntry{} // An empty one, to learn what any sandbox must leave alone.
	u, err := draft.Add(name, e)
	if err != nil {
		return nil, nil, err
	}
	cfg.Confine(u)
	p := planner{cfg: cfg, dir: u.Dir}
	if u.Sandbox != nil { // An entry that cannot be used has none.
		p.protected = u.Sandbox.Protected
	}
	for i, arg := range u.Args {
		p.consider(valueOf(arg), valueOf(e.Args[i]), true)
	}
	for _, variable := range slices.Sorted(maps.Keys(u.Env)) {
		if value := u.Env[variable]; strings.ContainsRune(value, '/') {
			p.consider(value, e.Env[variable], !slices.Contains([]string{"PATH", "NODE_PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "SSL_CERT_DIR"}, variable))
		}
	}
	return &config.SandboxEntry{Read: p.read, Write: p.write, Network: true}, p.notes, nil
}

type planner struct {
	cfg                *config.Config
	dir                string   // the server's working folder
	protected          []string // the files that it must not write
	read, write, notes []string
}

// consider takes a value that may be a path, and how the entry spells it.
func (p *planner) consider(value, spelled string, mayWrite bool) {
	path := value
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.dir, value)
	}
	info, err := os.Stat(path)
	switch ext := strings.ToLower(filepath.Ext(path)); {
	case value == "":
	case err == nil && info.IsDir():
		p.allow(path, spelled, mayWrite)
	case slices.Contains([]string{".db", ".sqlite", ".sqlite3", ".duckdb", ".jsonl", ".log"}, ext), err != nil && ext == ".json":
		// The server creates or replaces such a file, or keeps a journal beside it.
		if _, err := os.Stat(filepath.Dir(path)); err == nil {
			p.allow(filepath.Dir(path), "", true)
		}
	case err == nil && slices.Contains([]string{".js", ".mjs", ".cjs", ".ts", ".py", ".rb"}, ext):
		p.allow(filepath.Dir(path), "", false) // A script imports those beside it.
	case err == nil:
		p.allow(path, spelled, false)
	}
}

func (p *planner) allow(path, spelled string, write bool) {
	if !strings.HasPrefix(spelled, "${") || !filepath.IsAbs(os.ExpandEnv(spelled)) {
		spelled = config.Literal(config.Relative(path, filepath.Dir(p.cfg.Path())))
	}
	if slices.ContainsFunc(p.cfg.StateFolders(), func(state string) bool { return holds(path, filepath.Join(state, "any")) }) {
		p.notes = append(p.notes, fmt.Sprintf("It cannot use %s, since that holds mcpgate's state; name a folder inside it.", path))
		return
	}
	if i := slices.IndexFunc(p.protected, func(file string) bool { return holds(path, file) }); write && i >= 0 {
		p.notes = append(p.notes, fmt.Sprintf("It can only read %s, since that holds %s.", path, filepath.Base(p.protected[i])))
		write = false
	}
	list := &p.read
	if write {
		list = &p.write
	}
	if !slices.Contains(*list, spelled) {
		*list = append(*list, spelled)
	}
}
