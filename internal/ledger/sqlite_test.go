package ledger

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/mcptest"
)

func newSQLiteDB(t *testing.T) *testDB {
	return &testDB{t, Config{Dir: filepath.Join(t.TempDir(), "state #1 100%"), Lease: time.Hour}}
}

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	p := newSQLiteDB(t)
	store(t, p.open(), Record{})
	for name, want := range map[string]os.FileMode{"": 0o700, "ledger.db": 0o600, "ledger.db-wal": 0o600, "ledger.db-shm": 0o600} {
		info, err := os.Stat(filepath.Join(p.cfg.Dir, name))
		check(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%q has mode %v", name, info.Mode())
		}
	}
}

func TestANewerFileIsLeftUntouched(t *testing.T) {
	p := newSQLiteDB(t)
	l := p.open()
	_, err := l.db.exec(t.Context(), survivesPowerLoss, "UPDATE ledger SET version = 99")
	check(t, errors.Join(err, l.Close()))
	before, err := os.ReadFile(l.Name())
	check(t, err)
	if _, err := Start(t.Context(), p.cfg); !errors.Is(err, ErrNewer) || !strings.Contains(err.Error(), l.Name()) {
		t.Errorf("got %v", err)
	}
	if after, _ := os.ReadFile(l.Name()); !bytes.Equal(before, after) {
		t.Error("the file changed")
	}
}

func TestReadingMakesNoFile(t *testing.T) {
	p := newSQLiteDB(t)
	if _, err := OpenExisting(t.Context(), p.cfg); !errors.Is(err, ErrNoLedger) || !sqliteMissing(p.cfg.Dir) {
		t.Errorf("got %v", err)
	}
}

func TestAFullDiskLosesRecordsAndRefusesKeysUntilThereIsRoom(t *testing.T) {
	p, log := newSQLiteDB(t), &mcptest.Log{}
	p.cfg.Log = log.Logger()
	l := p.open()
	// SQLite then fails as it does on a full disk, with SQLITE_FULL.
	_, err := l.db.writer.Exec("PRAGMA max_page_count = 1")
	check(t, err)
	big := strings.Repeat("x", 1<<16)
	l.Calls.Append(&Record{ID: "a1", Time: time.Now(), Digest: big})
	l.Calls.Flush()
	if l.Calls.Lost() != 1 || !strings.Contains(log.String(), "disk is full") {
		t.Errorf("lost %d, and logged %s", l.Calls.Lost(), log)
	}
	if claim, _, err := l.Keys.Claim(t.Context(), aKey(), "first", big); claim != nil || err == nil {
		t.Errorf("claimed %v, %v", claim, err)
	}
	_, err = l.db.writer.Exec("PRAGMA max_page_count = 100000")
	check(t, err)
	mustClaim(t, l, aKey(), "first")
}

func TestALedgerThatCannotOpenAtFirstDoesLater(t *testing.T) {
	p := newSQLiteDB(t)
	check(t, os.WriteFile(p.cfg.Dir, nil, 0o600))
	l := p.open()
	if _, _, err := l.Keys.Claim(t.Context(), aKey(), "first", "digest"); err == nil {
		t.Fatal("claimed a key with no ledger")
	}
	check(t, os.Remove(p.cfg.Dir))
	mustClaim(t, l, aKey(), "first")
}
