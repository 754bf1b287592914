package process

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A report is what the test binary prints when it is run as a child.
type report struct{ Args, Env []string }

func init() {
	if os.Getenv("REPORT") != "" {
		_ = json.NewEncoder(os.Stdout).Encode(report{os.Args[1:], os.Environ()})
		os.Exit(0)
	}
}

// batchCommand is like npx.cmd: on PATH, in a folder with a space, and passing its arguments on.
func batchCommand(t *testing.T, args ...string) Command {
	self, err := os.Executable()
	dir := filepath.Join(t.TempDir(), "Program Files")
	if err == nil {
		err = os.Mkdir(dir, 0o700)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "npx.cmd"), []byte("@\""+self+"\" %*\r\n"), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return Command{Name: "npx", Args: args, Env: map[string]string{"PATH": dir, "REPORT": "1"}}
}

func reportOf(t *testing.T, command Command) (r report) {
	child, err := Start(command)
	if err != nil {
		t.Fatal(err)
	}
	defer child.Stdout.Close()
	output, _ := io.ReadAll(child.Stdout)
	<-child.exited
	if err := json.Unmarshal(output, &r); err != nil {
		t.Fatalf("the child printed %q: %v", output, err)
	}
	return r
}

func TestABatchFilePassesArgumentsOnWhole(t *testing.T) {
	for name, arg := range map[string]string{
		"plain": "@scope/server", "empty": "", "spaces": `C:\My Notes\`, "url": "https://a.invalid/?a=1&b=2", "operators": "a|b<c>d(e)",
		"caret": "server@^1.2", "bang": "!PATH!", "quotes": `{"a":"b"}`, "percent": "a%20b%20c", "variable": "%PATH%",
	} {
		t.Run(name, func(t *testing.T) {
			want := []string{"-y", "a b", arg}
			if got := reportOf(t, batchCommand(t, want...)).Args; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestAChildFindsTheFoldersOfWindows(t *testing.T) {
	names := []string{"PROGRAMDATA", "PROGRAMFILES(X86)", "PROGRAMW6432", "WINDIR"}
	self, _ := os.Executable()
	env := reportOf(t, Command{Name: self, Env: map[string]string{"REPORT": "1"}}).Env
	for _, name := range names {
		if want := name + "=" + os.Getenv(name); !slices.ContainsFunc(env, func(got string) bool { return strings.EqualFold(got, want) }) {
			t.Errorf("the child lacks %s", want)
		}
	}
}
