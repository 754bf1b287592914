package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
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
	source := fileURL(path) + "?mode=rw"
	reader, err := sql.Open("sqlite", source+"&_pragma=busy_timeout(2000)")
	if err != nil {
		return engine{}, err
	}
	// A transaction that began by reading could not wait for its turn to write.
	// The busy timeout is short, since no context can end that wait.
	writer, err := sql.Open("sqlite", source+"&_pragma=busy_timeout(100)&_txlock=immediate&_pragma=journal_size_limit(16777216)&_pragma=wal_autocheckpoint(4000)")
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
		intact:  sameFile(path),
		begin:   beginSQLite,
	}, nil
}

// fileURL keeps a "?" in a folder's name from being read as the options.
func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

// sameFile returns a check that path leads to the file that it did the first time.
// SQLite goes on writing to a file that was removed, and all of that is lost when it closes.
func sameFile(path string) func() error {
	var opened atomic.Pointer[fs.FileInfo]
	return func() error {
		now, err := os.Stat(path)
		if err == nil {
			opened.CompareAndSwap(nil, &now)
		}
		if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(*opened.Load(), now) {
			return fmt.Errorf("the ledger %s was removed or replaced while it was open; restart mcpgate", path)
		}
		return err
	}
}

// readWithoutWriting reopens a ledger in a folder where SQLite cannot make the
// side files through which processes share it. They are there for as long as a
// gateway has it open, so there is no writer to share it with.
func (db *database) readWithoutWriting(ctx context.Context) error {
	options := "?mode=ro&immutable=1"
	if log, err := os.Stat(db.name + "-wal"); err == nil && log.Size() > 0 {
		// The latest records are in the log, and this keeps its index in memory.
		options = "?mode=ro&vfs=unix-none&_pragma=locking_mode(EXCLUSIVE)"
		if _, err := os.Stat(db.name + "-shm"); err == nil {
			options = "?mode=ro&_pragma=busy_timeout(2000)" // It can be shared, and only not migrated.
		}
	}
	reader, err := sql.Open("sqlite", fileURL(db.name)+options)
	if err != nil {
		return err
	}
	reader.SetMaxIdleConns(0) // A connection would not notice that the file has changed.
	var version int
	if err := reader.QueryRowContext(ctx, "SELECT version FROM ledger").Scan(&version); err != nil {
		return errors.Join(err, reader.Close())
	}
	db.reader, reader = reader, db.reader
	db.ready.Store(true)
	return errors.Join(checkVersion(version, len(migrations())), reader.Close())
}

func hasCode(err error, code int) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && e.Code()&0xff == code
}

func isBusy(err error) bool { return hasCode(err, sqlite3.SQLITE_BUSY) }

func isReadOnly(err error) bool {
	return hasCode(err, sqlite3.SQLITE_READONLY) || hasCode(err, sqlite3.SQLITE_CANTOPEN)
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
		if !isBusy(err) || time.Now().After(deadline) {
			return err
		}
	}
}

func beginSQLite(ctx context.Context, conn *sql.Conn, d durability) (*sql.Tx, error) {
	pragma := "PRAGMA synchronous = NORMAL"
	if d == survivesPowerLoss {
		pragma = "PRAGMA synchronous = FULL"
	}
	if _, err := conn.ExecContext(ctx, pragma); err != nil {
		return nil, err
	}
	return conn.BeginTx(ctx, nil)
}
