package onboard

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
)

func TestAPlannedSandboxOnlyReadsTheFoldersOfProtectedFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("notes", 0o700), os.Mkdir("app", 0o700), os.WriteFile("app/.env", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.LoadOrNew(pflag.NewFlagSet("test", pflag.ContinueOnError))
	if err != nil {
		t.Fatal(err)
	}
	got, notes, err := PlanSandbox(cfg, "a", config.Entry{Command: "x", Args: []string{"notes", "app", "."}, EnvFile: "app/.env"})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(got.Write, []string{"./notes"}) || !slices.Equal(got.Read, []string{"./app", "."}) {
		t.Errorf("got %+v", got)
	}
	if text := strings.Join(notes, " "); !strings.Contains(text, "holds .env") || !strings.Contains(text, "holds mcpgate.yaml") {
		t.Errorf("the notes are %q", notes)
	}
}
