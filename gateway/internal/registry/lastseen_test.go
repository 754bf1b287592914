package registry

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestPruneRemovesOnlyOldLists(t *testing.T) {
	dir, old := t.TempDir(), time.Now().Add(-lastSeenLifetime-time.Hour)
	stale, fresh := strings.Repeat("a", 64)+".json", strings.Repeat("b", 64)+".json"
	for name, written := range map[string]time.Time{stale: old, fresh: time.Now(), "mine.json": old} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, written, written)); err != nil {
			t.Fatal(err)
		}
	}
	prune(dir)
	if left, _ := os.ReadDir(dir); len(left) != 2 || left[0].Name() != fresh {
		t.Errorf("left %v", left)
	}
}
