package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcpgate/mcpgate/internal/mcptest"
)

const repository = "../.."

func TestMain(m *testing.M) {
	mcptest.Main()
	testscript.Main(m, map[string]func(){
		"mcpgate": main,
		"replay":  replay,
		"npx":     replay, // so that the README's configuration runs with only Go
	})
}

func TestScripts(t *testing.T) {
	params := scriptParams(t)
	params.Dir = "testdata"
	testscript.Run(t, params)
}

// scriptParams has the variables and commands that scripts can use.
func scriptParams(t *testing.T) testscript.Params {
	fixtures, err := filepath.Abs(filepath.Join(repository, "testdata", "thirdparty"))
	if err != nil {
		t.Fatal(err)
	}
	readme := readFile(t, repository+"/README.md")
	manual := readFile(t, repository+"/docs/reference/lint.md")
	return testscript.Params{
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("MCPGATE_DRAIN_TIMEOUT", "1m") // Scripts end stdin at once, and upstreams take time to start.
			env.Setenv("FIXTURES", fixtures)
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("README_CONFIG", regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(readme)[1])
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"documented": func(ts *testscript.TestScript, _ bool, args []string) {
				if !strings.Contains(manual, ts.ReadFile(args[0])) {
					ts.Fatalf("docs/reference/lint.md does not show this %s", args[0])
				}
			},
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
			},
			"eventually": eventually,
			"exits":      exits,
			"get":        get,
			"post":       post,
			"start":      start,
			"write": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(args[1]), 0o600))
			},
		},
	}
}

func TestReadmeCommandsAreScripted(t *testing.T) {
	script := readFile(t, "testdata/readme.txtar")
	blocks := regexp.MustCompile("(?s)```sh\n.*?```").FindAllString(readFile(t, repository+"/README.md"), -1)
	commands := regexp.MustCompile(`(?m)^(?:go run \./cmd/)?(mcpgate [^#\n]*)`).FindAllStringSubmatch(strings.Join(blocks, "\n"), -1)
	if len(commands) == 0 {
		t.Fatal("found no commands in the README")
	}
	for _, command := range commands {
		if line := strings.TrimSpace(command[1]); !strings.Contains(script, " "+line+"\n") {
			t.Errorf("testdata/readme.txtar does not run %q", line)
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// exits CODE COMMAND... is exec for a command that must fail with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

// eventually TEXT COMMAND... runs a command until its output has the text.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		ts.Check(ts.Exec(args[1], args[2:]...))
		if strings.Contains(ts.ReadFile("stdout"), args[0]) {
			return
		}
	}
	ts.Fatalf("the output never had %q", args[0])
}

// start COMMAND... runs a command until the script ends, when SIGTERM must stop
// it cleanly. It waits for the endpoint's address, and sets $URL and $ADDRESS.
func start(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = ts.MkAbs(".")
	cmd.Env = []string{"PATH=" + ts.Getenv("PATH"), "HOME=" + ts.Getenv("HOME"), "MCPGATE_LISTEN=127.0.0.1:0"}
	output, err := cmd.StdoutPipe()
	ts.Check(err)
	cmd.Stderr = cmd.Stdout
	ts.Check(cmd.Start())
	ts.Defer(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // if it has gone, Wait says why
		rest, _ := io.ReadAll(output)
		if err := cmd.Wait(); err != nil {
			ts.Fatalf("%s: %v\n%s", args, err, rest)
		}
	})
	announcement := regexp.MustCompile(`(?:listening url=|serving at )(http://(\S+)/mcp)`)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		ts.Logf("%s", lines.Text())
		if match := announcement.FindStringSubmatch(lines.Text()); match != nil {
			ts.Setenv("URL", match[1])
			ts.Setenv("ADDRESS", match[2])
			return
		}
	}
	ts.Fatalf("%s ended without serving", args)
}

// replay is a stdio server that lists the tools in its folder's tools.json. It
// answers a call with the call's arguments, its own, and its environment.
func replay() {
	file, err := os.ReadFile("tools.json")
	// add starts a server in an empty folder. A test's own folder is its home, or has that in it.
	for _, folder := range []string{os.Getenv("HOME"), filepath.Dir(os.Getenv("HOME"))} {
		here, _ := os.Getwd()
		if moved, missing := os.ReadFile(filepath.Join(folder, "tools.json")); err != nil && missing == nil && filepath.Base(filepath.Dir(here)) == ".mcpgate" {
			file, err = moved, nil
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
	out := json.NewEncoder(os.Stdout)
	for in := json.NewDecoder(os.Stdin); ; {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct{ Arguments json.RawMessage }
		}
		if in.Decode(&request) != nil {
			return
		}
		reply := map[string]any{"jsonrpc": "2.0", "id": request.ID}
		switch request.Method {
		case "initialize":
			reply["result"] = json.RawMessage(`{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"replay","version":"1"}}`)
		case "tools/list":
			reply["result"] = json.RawMessage(countStarts(file))
		case "tools/call":
			text := fmt.Sprintf("args %s env %s", os.Args[1:], os.Environ())
			reply["result"] = map[string]any{"content": []any{map[string]any{"type": "text", "text": text}}, "structuredContent": request.Params.Arguments}
		default:
			reply["error"] = map[string]any{"code": -32601, "message": "method not found"}
		}
		if request.ID != nil && out.Encode(reply) != nil {
			return
		}
	}
}
