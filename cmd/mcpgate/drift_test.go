package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/internal/lock"
)

// countStarts writes the number of this start for each STARTS in replay's tools, if its arguments ask for that.
func countStarts(tools []byte) []byte {
	if !slices.Contains(os.Args, "count-starts") {
		return tools
	}
	marks, _ := os.ReadFile("starts")
	_ = os.WriteFile("starts", append(marks, '.'), 0o600)
	return bytes.ReplaceAll(tools, []byte("STARTS"), []byte(strconv.Itoa(len(marks)+1)))
}

func TestApproveOffersWhatAGatewaySawAtRunTime(t *testing.T) {
	dir := t.TempDir()
	state, lockFile := filepath.Join(dir, "state"), filepath.Join(dir, lock.FileName)
	if err := os.WriteFile(filepath.Join(dir, "tools.json"), []byte(`{"tools":[{"name":"a"}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	run := func(code int, want string, args ...string) {
		t.Helper()
		cmd := exec.Command("mcpgate", args...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "MCPGATE_STATE_DIR=" + state}
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), want) {
			t.Fatalf("%s: want %q and exit code %d, got %d:\n%s", args, want, code, cmd.ProcessState.ExitCode(), out)
		}
	}
	run(0, "Added", "add", "up", "--yes", "--", "replay")
	record := lock.RuntimeRecordOf(state, lockFile, "up")
	// What the server lists now counts for more than what was recorded of it.
	seen := lock.Pin{Tools: []lock.Item{{Name: "a", Definition: []byte(`{"name":"a","title":"Old"}`)}, {Name: "b", Definition: []byte(`{"name":"b"}`)}}}
	if err := record.Add(seen); err != nil {
		t.Fatal(err)
	}
	run(1, "seen by a gateway at run time: b.", "diff")
	run(0, "Pinned up", "approve", "up", "b", "--yes")
	run(0, "up is as approved", "diff")

	if err := os.WriteFile(record.Path, []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	run(1, "delete it", "approve", "--yes")
	if err := record.Delete(); err != nil {
		t.Fatal(err)
	}
	run(1, "removed", "diff")
}
