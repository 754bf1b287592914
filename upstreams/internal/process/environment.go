package process

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// inherited names what a program needs in order to run at all. The rest of the
// gateway's environment holds other servers' credentials.
const inherited = `
	PATH HOME USER LOGNAME SHELL TERM TMPDIR TZ LANG LC_ALL LC_CTYPE
	APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE
	PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432
	SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE WINDIR`

func environment(own map[string]string) []string {
	env := []string{} // To exec, nil means everything.
	for name := range strings.FieldsSeq(inherited) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		env = append(env, name+"="+own[name])
	}
	return env
}

// path searches the command's own PATH first, as desktop clients do. Package exec
// would only search the gateway's.
func (c Command) path() string {
	if filepath.Base(c.Name) != c.Name {
		return c.Name
	}
	for _, dir := range filepath.SplitList(c.Env["PATH"]) {
		if path, err := exec.LookPath(filepath.Join(dir, c.Name)); err == nil && filepath.IsAbs(dir) {
			return path
		}
	}
	return c.Name
}
