package ledger

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

func sqlitePath(dir string) string { return filepath.Join(dir, "ledger.db") }

func sqliteMissing(dir string) bool {
	_, err := os.Stat(sqlitePath(dir))
	return errors.Is(err, fs.ErrNotExist)
}

// openSQLite touches no file yet.
func openSQLite(dir string) (engine, error) {
	if dir == "" {
		return engine{}, errors.New("there is no ledger without a state folder; set state_dir")
	}
	path, err := filepath.Abs(sqlitePath(dir))
	if err != nil {
		return engine{}, err
	}
	// As a URL, so that a "?" in a folder's name is not read as the options.
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	source := file.String() + "?mode=rw&_pragma=busy_timeout(5000)"
	reader, err := sql.Open("sqlite", source)
	if err != nil {
		return engine{}, err
	}
	// A transaction that began by reading could not wait for its turn to write.
	writer, err := sql.Open("sqlite", source+"&_txlock=immediate&_pragma=cache_size(-16384)&_pragma=journal_size_limit(16777216)&_pragma=wal_autocheckpoint(4000)")
	if err != nil {
		return engine{}, errors.Join(err, reader.Close())
	}
	reader.SetMaxOpenConns(4)
	writer.SetMaxOpenConns(1) // Writers then queue in Go, which is fairer than SQLite's busy timeout.
	return engine{
		name: path, reader: reader, writer: writer,
		serial: "INTEGER PRIMARY KEY", blob: "BLOB", text: "TEXT", rowsPerInsert: 1,
		missing: func(context.Context) bool { return sqliteMissing(dir) },
		create:  func() error { return createPrivately(path) },
		tune:    func(ctx context.Context) error { return enableWAL(ctx, writer) },
		durable: synchronous,
	}, nil
}

// createPrivately comes before SQLite, which gives its side files the mode of
// this one. It opens no file that exists: closing one would drop every lock
// that this process holds on it.
func createPrivately(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Clean(path), os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// enableWAL lets readers and a writer work side by side. SQLite does not wait
// for the lock that the switch needs, so this does.
func enableWAL(ctx context.Context, db *sql.DB) error {
	for deadline := time.Now().Add(opTimeout); ; time.Sleep(10 * time.Millisecond) {
		_, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL")
		if e, ok := errors.AsType[*sqlite.Error](err); !ok || e.Code()&0xff != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}

func synchronous(ctx context.Context, conn *sql.Conn, on bool) error {
	pragma := "PRAGMA synchronous = NORMAL"
	if on {
		pragma = "PRAGMA synchronous = FULL"
	}
	_, err := conn.ExecContext(ctx, pragma)
	return err
}
