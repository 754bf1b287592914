package config

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/spf13/pflag"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// load runs Load in a new home folder. The archive's first section is
// mcpgate.yaml, and any others are named files.
func load(t *testing.T, archive string, args ...string) (*Config, error) {
	t.Helper()
	home := t.TempDir()
	t.Chdir(home)
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	files := txtar.Parse([]byte(archive))
	for _, f := range append(files.Files, txtar.File{Name: "mcpgate.yaml", Data: files.Comment}) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(f.Name), 0o700), os.WriteFile(f.Name, f.Data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	AddFlags(flags, "listen", "allowed_origins", "state_dir", "list_wait", "profile", "formats", "log_level")
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return Load(flags)
}

func mustLoad(t *testing.T, archive string, args ...string) *Config {
	t.Helper()
	cfg, err := load(t, archive, args...)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func inHome(path string) string { return filepath.Join(os.Getenv("HOME"), path) }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func contains(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("\n got %v\nwant %s, and no password", err, want)
	}
}

func TestFlagsBeatVariablesBeatTheFile(t *testing.T) {
	t.Setenv("MCPGATE_PROFILE", "gemini")
	t.Setenv("MCPGATE_LIST_WAIT", "2s")
	t.Setenv("MCPGATE_ALLOWED_ORIGINS", "https://a.example/, http://b.example:81")
	t.Setenv("MCPGATE_CONFIG", "sub/c.yaml")
	t.Setenv("PORT", "9000")
	cfg := mustLoad(t, `
-- sub/c.yaml --
listen: localhost:${PORT}
profile: openai
list_wait: 1s
formats: assert
state_dir: ./state
log_level:
`, "--profile", "exact")
	equal(t, cfg.Settings, Settings{
		LogFormat:      "text",
		SessionTimeout: 8 * time.Hour,
		LedgerSettings: ledgerDefaults(),
		Listen:         "localhost:9000",
		AllowedOrigins: []Origin{"https://a.example", "http://b.example:81"},
		StateDir:       Path(inHome("sub/state")),
		ListWait:       2 * time.Second,
		Profile:        seal.Exact,
		Formats:        "assert",
		LogLevel:       slog.LevelInfo,
	})
	equal(t, cfg.SealOptions(), seal.Options{Profile: seal.Exact, AssertFormats: true})
}

func TestNoWaitIsNotTheDefaultWait(t *testing.T) {
	if wait := mustLoad(t, "list_wait: 0").Gateway(nil).ListWait; wait >= 0 {
		t.Errorf("the gateway is told to wait %v", wait)
	}
}

func TestStateFolderDependsOnHomeAlone(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	if dir := string(mustLoad(t, "").StateDir); !strings.HasPrefix(dir, inHome("")) {
		t.Errorf("the state folder is %s", dir)
	}
}

func TestValuesAndKeysStayAsTyped(t *testing.T) {
	for name, text := range map[string]string{
		"c.yaml": `upstreams: {z.B: {command: x, args: [010, true, 1.10, ~], env: {a.b: 9007199254740993, A.b: "🙂/"}, prefix: ""}, a: {command: y}}`,
		"c.json": "{\n\t" + `"upstreams": {"z.B": {"command": "x", "args": ["010", true, 1.10, "~"], // note
			"env": {"a.b": 9007199254740993, "A.b": "\ud83d\ude42\/",}, "prefix": ""}, "a": {"command": "y"}}}`,
	} {
		cfg := mustLoad(t, "-- "+name+" --\n"+text, "--config", name)
		equal(t, cfg.Upstreams[0].Config, upstreams.Config{
			Name: "z.B", Command: "x", Dir: inHome(""),
			Args: []string{"010", "true", "1.10", "~"},
			Env:  map[string]string{"a.b": "9007199254740993", "A.b": "🙂/"},
		})
		equal(t, cfg.Upstreams[0].Prefix, new(""))
		equal(t, cfg.Upstreams[1].Prefix, nil)
	}
}

func TestVariablesAndPaths(t *testing.T) {
	t.Setenv("TOKEN", "from the shell")
	t.Setenv("TEAM", "${north}")
	t.Setenv("EMPTY", "")
	cfg := mustLoad(t, `
-- sub/c.yaml --
upstreams:
  local: &local
    command: ./bin/server
    args: ["${TEAM}", "${UNSET:-a:-b}", "${EMPTY:-c}", "${EMPTY}", "$${TEAM}", "$TEAM $$"]
    env_file: secrets.env
    env: {MODE: own}
  moved:
    <<: *local
    cwd: ~/work
    command: other
  remote:
    url: https://${HOST:-tickets.example}/mcp
    env_file: secrets.env
    headers: {X-Api.Key: "Bearer ${TOKEN}"}
-- sub/secrets.env --
TOKEN=pa$S
MODE=file
`, "--config", "sub/c.yaml")
	want := upstreams.Config{
		Name: "local", Command: inHome("sub/bin/server"), Dir: inHome("sub"),
		Args: []string{"${north}", "a:-b", "c", "", "${TEAM}", "$TEAM $$"},
		Env:  map[string]string{"TOKEN": "pa$S", "MODE": "own"},
	}
	equal(t, cfg.Upstreams[0].Config, want)
	want.Name, want.Command, want.Dir = "moved", "other", inHome("work")
	equal(t, cfg.Upstreams[1].Config, want)
	cfg.Upstreams[2].RoundTripper = nil // its login, which has tests of its own
	equal(t, cfg.Upstreams[2].Config, upstreams.Config{
		Name: "remote", URL: "https://tickets.example/mcp", Headers: map[string]string{"X-Api.Key": "Bearer pa$S"},
	})
}

func TestFaultsThatCostOneUpstream(t *testing.T) {
	t.Setenv("NO_SCHEME", "hunter2.example")
	for _, tt := range []struct{ section, entry, want string }{
		{"upstreams", `{command: x, env: {A: "hunter2${UNSET_A}${UNSET_B}"}}`, "mcpgate.yaml:2: upstreams.bad.env.A: the variable UNSET_A is not set, and the variable UNSET_B is not set"},
		{"upstreams", `{command: x, args: ["${hunter2"]}`, "must hold one name and end with }"},
		{"upstreams", `{command: x, args: ["${A:-${HOME}}"]}`, "must hold one name and end with }"},
		{"upstreams", `{command: x, env_file: none.env}`, "cannot read its env_file"},
		{"upstreams", `{url: "${NO_SCHEME}"}`, "must look like https://"},
		{"upstreams", `{command: "${UNSET:-}"}`, "is empty"},
		{"upstreams", `{command: bridge --token hunter2}`, "whole command line"},
		{"mcpServers", `{settings: {}}`, "needs a command"},
		{"mcpServers", `{url: "https://a.example", max_concurrent: 0}`, "no call could run"},
		{"mcpServers", `{command: x, includeTools: [a], include: [b]}`, "keep one of the two"},
		{"upstreams", `{command: x, overrides: {a: {fix: {key: "${UNSET}"}}}}`, "upstreams.bad.overrides.a.fix.key: the variable UNSET is not set"},
		{"mcpServers", `{command: x, args: ["${input:token}"]}`, "input:token is not set"},
		{"mcpServers", `{command: x, args: ["${workspaceFolder}"]}`, "workspaceFolder is not set"},
	} {
		cfg := mustLoad(t, tt.section+":\n  bad: "+tt.entry+"\n  good: {command: x}")
		contains(t, cfg.Upstreams[0].Err, tt.want)
		equal(t, cfg.Upstreams[1].Err, nil)
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"profile: strict\nlistWait: 4s":             `mcpgate.yaml:2: listWait: unknown key; did you mean "list_wait"?`,
		"upstreams:\n  a:\n    comand:":             `mcpgate.yaml:3: upstreams.a.comand: unknown key; did you mean "command"?`,
		"colour: red":                               "unknown key; the keys here are listen, ",
		"profile: a\nprofile: b":                    "mcpgate.yaml:2: profile: already given on line 1",
		"profile: antropic":                         "anthropic",
		"formats: asert":                            `did you mean "assert"?`,
		"log_level: loud":                           "choose from debug, info, warn, error",
		"list_wait: 4":                              "write it with a unit",
		"list_wait: -1s":                            "not a length of time",
		"listen: 8742":                              "not a host and a port",
		"state_dir: ${UNSET}":                       "state_dir: the variable UNSET is not set",
		"allowed_origins:\n- https://a.example/mcp": "mcpgate.yaml:2: allowed_origins[0]: ",
		"just words":                                "mcpgate.yaml:1: expected keys and values",
		"upstreams: [a]":                            "upstreams: expected keys and values",
		"upstreams: {a: {args: hunter2}}":           "upstreams.a.args: expected a list",
		"upstreams: {a: {env: [A=hunter2]}}":        "upstreams.a.env: expected keys and values",
		"upstreams: {a: {command: [x, y]}}":         "upstreams.a.command: expected one value",
		"upstreams: {a: {}}":                        "upstreams.a: needs a command",
		"upstreams: &u {a: &a {<<: *a, env: *u}}":   "upstreams.a.env.a: expected one value",
		`upstreams: {"": {command: x}}`:             "needs a name",
		"upstreams: {a: {command: x, url: y}}":      "keep one of the two",
		"upstreams: {a: {url: hunter2}}":            "must look like https://",
		"upstreams: {a: {url: x, env: {A: b}}}":     "go with a command",
		"mcpServers: {a: {disabled: maybe}}":        "neither true nor false",

		"upstreams: {a: {command: x, headers: {A: b}}}":               "go with a url",
		"upstreams: {a: {command: x}}\nmcpServers: {a: {command: x}}": "mcpgate.yaml:2: mcpServers.a: the name is also under upstreams",
	} {
		_, err := load(t, text)
		contains(t, err, want)
		if _, ok := errors.AsType[*userfile.Error](err); !ok {
			t.Errorf("%q: %v is not marked as the user's", text, err)
		}
	}
}

func TestMistakesNameTheirFlagOrVariable(t *testing.T) {
	t.Setenv("MCPGATE_FORMATS", "always")
	_, err := load(t, "", "--list-wait", "soon")
	contains(t, err, `MCPGATE_FORMATS: unknown value "always"`)
	contains(t, err, `--list-wait: "soon" is not`)
}

func TestClientFile(t *testing.T) {
	t.Setenv("TOKEN", "t")
	cfg := mustLoad(t, `
-- project/.editor/mcp.json --
{
  "theme": "dark",
  "profile": "exact",
  "mcp": {"excluded": ["parked"]},
  "mcpServers": {
    "My Notes": {"type": "stdio", "command": "notes", "args": ["${workspaceFolder}", "$draft"], "env": null, "timeout": 15000, "arg": []},
    "tickets": {"httpUrl": "https://tickets.example/mcp", "args": [], "headers": {"Authorization": "${env:TOKEN}", "X-None": null}},
    "parked": {"command": "x"},
    "off": {"command": "x", "disabled": true},
    "also off": {"command": "x", "enabled": false},
    "gateway": {"command": "/bin/mcpgate", "args": ["serve", "--stdio", "--config", "mcp.json"]},
    "other gateway": {"command": "mcpgate", "args": ["serve", "--config=../../mcpgate.yaml"]}
  }
}`, "--config", "project/.editor/mcp.json")

	var names []string
	for _, u := range cfg.Upstreams {
		names = append(names, u.Name)
		equal(t, u.Err, nil)
	}
	equal(t, names, []string{"My Notes", "tickets", "other gateway"})
	equal(t, cfg.Profile, seal.Exact)
	equal(t, cfg.Upstreams[0].Args, []string{inHome("project"), "$draft"})
	equal(t, cfg.Upstreams[1].Config, upstreams.Config{
		Name: "tickets", URL: "https://tickets.example/mcp", Headers: map[string]string{"Authorization": "t"},
	})
	contains(t, errors.Join(cfg.Warnings...), `mcp.json:6: mcpServers.My Notes.arg: ignored; did you mean "args"?`)
	contains(t, errors.Join(cfg.Warnings...), "mcpServers.gateway: left out")
}

func TestLoopback(t *testing.T) {
	for address, want := range map[Address]bool{
		"127.0.0.1:1": true, "[::1]:1": true, "localhost:1": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false, "localhost.example:1": false,
	} {
		if address.IsLoopback() != want {
			t.Errorf("%s: want %v", address, want)
		}
	}
}
