// Package launcher pins the version of a package that npx or uvx runs. Left unpinned,
// the same command runs whatever its author has published since.
package launcher

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Package is one that a command names without an exact version.
type Package struct {
	Name string

	python  bool
	request string   // its name, with any range or tag
	options []string // the launcher's, which decide what the request resolves to
	index   int      // of the argument that names it
	head    string   // that argument once pinned, up to the version
}

var (
	npmSpec    = regexp.MustCompile(`^((?:@[\w.-]+/)?\w[\w.-]*)(?:@([\w.^~<>=*| +-]*))?$`)
	npmExact   = regexp.MustCompile(`^[=v]?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?$`)
	pythonSpec = regexp.MustCompile(`^(\w[\w.-]*)(\[[\w, -]*\])?(?:@latest|((?:[<>]=?|[~!]=|==[\d.]+\*)[\w.,<>=!*]*))?$`)
	localFile  = regexp.MustCompile(`\.(?:tgz|tar|tar\.gz|whl|zip|[cm]?js|py)$`)
	version    = regexp.MustCompile(`^\d[\w.+!-]*$`)
)

// A syntax has a launcher's options. One that is not here might take a value, so
// the package cannot be told and nothing is offered.
type syntax struct{ switches, valued, resolving, naming string }

var syntaxes = map[string]syntax{
	"npx": {
		switches:  "-y --yes -q --quiet -s --silent --prefer-online --prefer-offline --ignore-scripts",
		valued:    "--cache --loglevel",
		resolving: "--registry --userconfig",
		naming:    "-p --package",
	},
	"uvx": {
		switches:  "-q --quiet -n --no-cache --isolated --refresh --native-tls --no-progress",
		valued:    "-w --with --env-file --cache-dir",
		resolving: "-p --python -i --index --index-url --default-index --extra-index-url -f --find-links --prerelease --exclude-newer",
		naming:    "--from",
	},
}

// Unpinned returns the package that a command runs, if it is from a registry and
// has no exact version.
func Unpinned(command string, args []string) (p Package, ok bool) {
	name := strings.ToLower(filepath.Base(command))
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".cmd"), ".exe")
	s, known := syntaxes[name]
	p.python, p.index = name == "uvx", -1
	var spec string
	for i := 0; known && i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			if p.index < 0 {
				p.index = i
				return p.parse(args[i], false)
			}
			break
		}
		option, value, joined := strings.Cut(args[i], "=")
		in := func(list string) bool { return slices.Contains(strings.Fields(list), option) }
		if in(s.switches) || option == "--" {
			continue
		}
		if !joined {
			if i++; i == len(args) {
				return p, false
			}
			value = args[i]
		}
		switch {
		case in(s.naming) && p.index < 0:
			p.index, p.head, spec = i, strings.TrimSuffix(args[i], value), value
		case in(s.resolving):
			p.options = append(p.options, option, value)
		case !in(s.valued):
			return p, false
		}
	}
	return p.parse(spec, true)
}

func (p Package) parse(spec string, inOption bool) (Package, bool) {
	if localFile.MatchString(spec) {
		return p, false
	}
	if m := npmSpec.FindStringSubmatch(spec); !p.python && m != nil && !npmExact.MatchString(m[2]) {
		p.Name, p.request, p.head = m[1], spec, p.head+m[1]+"@"
		return p, true
	}
	if m := pythonSpec.FindStringSubmatch(spec); p.python && m != nil {
		separator := "@"
		if inOption {
			separator = "=="
		}
		p.Name, p.request, p.head = m[1], m[1]+m[3], p.head+m[1]+m[2]+separator
		return p, true
	}
	return p, false
}

// Pin returns the command's arguments with the package at that version.
func (p Package) Pin(args []string, version string) []string {
	args = slices.Clone(args)
	args[p.index] = p.head + version
	return args
}

// Resolve asks npm or uv which version the command gets today, with the server's own
// variables. It runs none of the package's code. The version that a server
// reports of itself will not do, since it is often that of its SDK.
func (p Package) Resolve(ctx context.Context, env map[string]string) (string, error) {
	// Not the server's folder: it may have left a .venv there, whose Python uv would run
	// outside the sandbox.
	dir, err := os.MkdirTemp("", "mcpgate-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	cmd := exec.CommandContext(ctx, "npm", slices.Concat([]string{"view", p.request, "version", "--json"}, p.options)...)
	if p.python {
		cmd = exec.CommandContext(ctx, "uv", slices.Concat(strings.Fields("pip compile - --no-deps --no-build --no-header --no-annotate"), p.options)...)
		cmd.Stdin = strings.NewReader(p.request)
	}
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = dir, os.Environ(), &stderr, time.Second
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	// uv writes name==version. npm writes a version in quotes, or a list of those in a range.
	words := strings.FieldsFunc(string(out), func(c rune) bool { return strings.ContainsRune("\"[],= \r\n", c) })
	if len(words) == 0 || !version.MatchString(words[len(words)-1]) {
		return "", fmt.Errorf("%s found no version of %s", cmd.Args[0], p.request)
	}
	return words[len(words)-1], nil
}
