package sandbox

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// systemPaths returns what any program needs to read. Most of /etc is left out, since
// services keep their secrets there. Landlock itself closes the private files in /proc
// of each process outside the sandbox.
func systemPaths() []string {
	paths := strings.Fields(`
		/usr /bin /sbin /lib /lib32 /lib64 /nix/store /proc
		/sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage
		/etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/alternatives /etc/os-release /etc/debian_version
		/etc/passwd /etc/group /etc/nsswitch.conf /etc/localtime /etc/timezone /etc/locale.alias
		/etc/hosts /etc/host.conf /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols
		/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
		/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf
		/etc/mime.types /etc/fonts /etc/gitconfig`)
	entries, _ := os.ReadDir("/etc")
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "python3") || strings.HasPrefix(name, "java") || strings.HasPrefix(name, "ld-musl") {
			paths = append(paths, "/etc/"+name)
		}
	}
	return paths
}

// interpreter matches the programs whose first operand is the real program.
var interpreter = regexp.MustCompile(`^(node|nodejs|bun|deno|python[\d.]*|ruby|perl|php|java|dotnet|sh|bash)$`)

// programPaths returns the command's own program: the file, its interpreter or its
// script, and the libraries that are installed with each. It follows no link and no
// first line that the server could have written, which would let it choose what it reads.
func programPaths(cmd *exec.Cmd, writable []string) []string {
	isWritable := func(path string) bool { return slices.ContainsFunc(writable, resolve(path).dependsOn) }
	absolute := func(path string) string {
		if !filepath.IsAbs(path) {
			path, _ = filepath.Abs(filepath.Join(cmd.Dir, path))
		}
		return path
	}
	programs := []string{absolute(cmd.Path)}
	if interpreter.MatchString(filepath.Base(cmd.Path)) {
		if i := slices.IndexFunc(cmd.Args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") && arg != "run" }); i >= 0 {
			programs = append(programs, absolute(cmd.Args[1+i]))
		}
	} else if name := interpreterOf(programs[0]); name != "" && (interpreter.MatchString(name) || !isWritable(programs[0])) {
		programs = append(programs, lookPath(name, cmd.Env))
	}
	if filepath.Base(cmd.Path) == "uvx" && !isWritable(programs[0]) { // It only runs the uv beside it.
		programs = append(programs, filepath.Join(filepath.Dir(resolve(programs[0]).path), "uv"))
	}

	var paths []string
	for _, program := range slices.DeleteFunc(programs, func(path string) bool { return !isFile(path) }) {
		if r := resolve(program); r.linkWithin(writable) == "" {
			paths = slices.Concat(paths, []string{r.path}, installedWith(program), installedWith(r.path))
		}
	}
	return paths
}

// installedWith returns the libraries that belong to a program.
func installedWith(program string) (paths []string) {
	home, _ := os.UserHomeDir()
	// A prefix, as nvm, conda and a Python virtual environment make.
	bin := filepath.Dir(program)
	if prefix := filepath.Dir(bin); filepath.Base(bin) == "bin" && prefix != filepath.Clean(home) && exists(filepath.Join(prefix, "lib")) {
		for _, name := range []string{"bin", "lib", "lib64", "libexec", "pyvenv.cfg", "ssl/openssl.cnf", "ssl/cacert.pem", "ssl/cert.pem"} {
			paths = append(paths, filepath.Join(prefix, name))
		}
	}
	// Where Node looks for a script's packages.
	if ext := filepath.Ext(program); slices.Contains([]string{".js", ".mjs", ".cjs", ".ts"}, ext) || strings.Contains(program, "/node_modules/") {
		for below, folder := program, bin; folder != below; below, folder = folder, filepath.Dir(folder) {
			paths = append(paths, filepath.Join(folder, "node_modules"), filepath.Join(folder, "package.json"))
		}
	}
	return paths
}

// interpreterOf returns the program that a script's first line names, or "".
func interpreterOf(script string) string {
	if !isFile(script) {
		return ""
	}
	file, err := os.Open(script)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
	if line, ok := strings.CutPrefix(line, "#!"); ok {
		for word := range strings.FieldsSeq(line) {
			if filepath.Base(word) != "env" && !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
				return word
			}
		}
	}
	return ""
}

// lookPath finds a program as a process with this environment would, or returns "".
func lookPath(name string, env []string) string {
	candidates := []string{name}
	for _, variable := range env {
		if list, ok := strings.CutPrefix(variable, "PATH="); ok && !filepath.IsAbs(name) {
			candidates = nil // The last one counts.
			for _, folder := range filepath.SplitList(list) {
				candidates = append(candidates, filepath.Join(folder, name))
			}
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil && filepath.IsAbs(candidate) {
			return path
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
