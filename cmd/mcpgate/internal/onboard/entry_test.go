package onboard

import (
	"os"
	"testing"
)

func TestArgumentExposing(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("notes", 0o700); err != nil {
		t.Fatal(err)
	}
	for arg, want := range map[string]bool{".": true, "--root=..": true, "notes/..": true, "notes": false, "-y": false, "--name=": false} {
		if got := ArgumentExposing([]string{"server", arg}, "mcpgate.yaml"); (got == arg) != want {
			t.Errorf("%s gave %q", arg, got)
		}
	}
}
