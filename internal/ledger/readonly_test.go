//go:build unix

package ledger

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAReadOnlyFolderIsRead(t *testing.T) {
	skipInPostgresRun(t)
	for name, files := range map[string][]string{
		"after a clean stop":   {""},
		"after a crash":        {"", "-wal", "-shm"},
		"copied without index": {"", "-wal"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newSQLiteDB(t).open()
			id := store(t, l, Record{})[0].ID
			if len(files) == 1 {
				check(t, l.Close())
			}
			dir, err := os.MkdirTemp("", "mcpgate-read-only") //nolint:usetesting // Another user must be able to enter it.
			check(t, err)
			t.Cleanup(func() {
				check(t, os.Chmod(dir, 0o700))
				check(t, os.RemoveAll(dir))
			})
			for _, suffix := range files {
				data, err := os.ReadFile(l.Name() + suffix)
				check(t, err)
				check(t, os.WriteFile(filepath.Join(dir, "ledger.db"+suffix), data, 0o444))
			}
			check(t, l.Close())
			check(t, os.Chmod(dir, 0o555))
			if os.Geteuid() == 0 { // Modes do not bind root.
				check(t, syscall.Seteuid(65534))
				defer func() { check(t, syscall.Seteuid(0)) }()
			}

			reader, err := OpenExisting(t.Context(), Config{Dir: dir})
			check(t, err)
			defer reader.Close()
			if r, err := reader.Calls.Find(t.Context(), id); err != nil || r.ID != id {
				t.Errorf("got %+v, %v", r, err)
			}
		})
	}
}
