// Package sandbox starts a command that can use only the files that it was given,
// and perhaps no network. It needs Linux with Landlock, and no privileges.
package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A Policy has the fields of upstreams.Sandbox, where they are described.
type Policy struct {
	Read, Write       []string
	NoNetwork         bool
	Home              string
	Protected, Hidden []string
}

// A Sandbox is a policy that has been worked out for one start of a command.
type Sandbox struct {
	read, write []string // These exist, and have no symbolic links in them.
	noNetwork   bool
	temporary   string
}

// New checks a policy, makes the private folders, and points the command's
// environment at them, but for the variables in own.
func New(policy Policy, cmd *exec.Cmd, own map[string]string) (*Sandbox, error) {
	if err := supported(); err != nil {
		return nil, fmt.Errorf("its sandbox cannot be enforced: %w; remove `sandbox`, or run the server in a container", err)
	}
	if err := policy.check(); err != nil {
		return nil, err
	}
	temporary, err := os.MkdirTemp("", "mcpgate-")
	if err != nil {
		return nil, fmt.Errorf("cannot make the sandbox's temporary folder: %w", err)
	}
	s := &Sandbox{noNetwork: policy.NoNetwork, temporary: temporary}
	home := filepath.Join(temporary, "home")
	if policy.Home != "" {
		home = resolve(policy.Home).path
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		s.Close()
		return nil, fmt.Errorf("cannot make the sandbox's home folder: %w", err)
	}
	variables := []string{"HOME=" + home, "XDG_CACHE_HOME=" + filepath.Join(home, ".cache"), "TMPDIR=" + temporary, "TMP=" + temporary, "TEMP=" + temporary}
	if policy.NoNetwork {
		// Otherwise npx and uvx retry their registry for minutes, though the package is in the cache.
		variables = append(variables, "npm_config_offline=true", "UV_OFFLINE=1")
	}
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		if _, set := own[name]; !set {
			cmd.Env = append(cmd.Env, variable)
		}
	}

	s.write = realPaths(slices.Concat(policy.Write, []string{home, temporary}))
	s.read = append(realPaths(policy.Read), policy.implied(slices.Concat(systemPaths(), programPaths(cmd, s.write)), s.write)...)
	return s, nil
}

// Close removes the temporary folder, once the command has ended.
func (s *Sandbox) Close() {
	_ = os.RemoveAll(s.temporary) // What the server made undeletable is left to the system.
}

// check refuses lists that name what is missing, or that give away what they must not.
// Landlock's rules only allow, so a file cannot be excepted from its folder.
func (p Policy) check() error {
	writable := realPaths(append([]string{p.Home}, p.Write...))
	for i, path := range slices.Concat(p.Write, p.Read) {
		list, granted := "read", resolve(path)
		if i < len(p.Write) {
			list = "write"
		}
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("its sandbox's `%s` names what cannot be opened (%w); create it, or take it off the list", list, err)
		}
		for _, file := range p.Protected {
			if list == "write" && resolve(file).dependsOn(granted.path) {
				return fmt.Errorf("its sandbox's `write` names %s, which covers %s; a server that changes that file could get any command run, so give it another folder", path, file)
			}
		}
		for _, folder := range p.Hidden {
			if hidden := resolve(folder); hidden.dependsOn(granted.path) || within(granted.path, hidden.path) {
				return fmt.Errorf("its sandbox's `%s` names %s, which covers mcpgate's state in %s; give it another folder", list, path, folder)
			}
		}
		if link := granted.linkWithin(writable); link != "" {
			return fmt.Errorf("its sandbox's `%s` names %s, and the server could point the link %s anywhere; name the link's target instead", list, path, link)
		}
	}
	return nil
}

// implied returns what may be read of paths that the user did not name. They never
// give away the user's home or the gateway's files, even if those lie under /usr.
func (p Policy) implied(paths, writable []string) (readable []string) {
	home, _ := os.UserHomeDir()
	excepted := realPaths(slices.Concat(p.Protected, p.Hidden, []string{home}))
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		if r := resolve(path); r.linkWithin(writable) == "" {
			readable = append(readable, without(r.path, excepted)...)
		}
	}
	slices.Sort(readable)
	return slices.Compact(readable)
}
