package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// lockWait is how long a transaction waits for another process to give up SQLite's lock.
const lockWait = 5 * time.Second

// A database is the connection pools and settings that the parts of a [Ledger] share.
type database struct {
	engine
	cfg      Config
	ready    atomic.Bool // set once it is migrated
	progress progress
	closed   chan struct{}
}

// An engine is what differs between SQLite and PostgreSQL.
type engine struct {
	name           string // for people, so without credentials
	reader, writer *sql.DB
	// serial is the type of a primary key that counts up by itself, and blob that of bytes.
	serial, blob, text string
	// rowsPerInsert is more than one where each statement costs a round trip.
	rowsPerInsert int
	// create makes the database exist. tune runs once its version is known to be ours.
	create func() error
	tune   func(context.Context) error
	// missing reports that there is surely no ledger, without making one.
	missing func(context.Context) bool
	// intact returns an error if the database that was opened is no longer the ledger.
	intact func() error
	// exclusive, if set, is the statement that keeps other processes out of a migration.
	exclusive string
	// begin starts a transaction. It need not wait for a lock.
	begin func(context.Context, *sql.Conn, durability) (*sql.Tx, error)
}

// A durability is the worst failure that a committed transaction survives.
type durability bool

const (
	survivesCrash     durability = false
	survivesPowerLoss durability = true
)

// write runs change in a transaction, unless a newer mcpgate has migrated the
// ledger since it was opened.
func (db *database) write(ctx context.Context, d durability, change func(*sql.Tx) error) error {
	if err := db.prepare(ctx); err != nil {
		return err
	}
	return db.transact(ctx, d, func(tx *sql.Tx) error {
		var version int
		if err := tx.QueryRowContext(ctx, "SELECT version FROM ledger").Scan(&version); err != nil {
			return err
		}
		if err := checkVersion(version, len(migrations())); err != nil {
			return err
		}
		return change(tx)
	})
}

// transact returns an [unavailableError] if the ledger was locked or away.
func (db *database) transact(ctx context.Context, d durability, change func(*sql.Tx) error) (err error) {
	db.progress.begin()
	defer func() { db.progress.end(err == nil) }()
	for deadline := time.Now().Add(lockWait); ; {
		switch err = db.attempt(ctx, d, change); {
		case !isUnavailable(err):
			return err
		case ctx.Err() != nil:
			return unavailableError{context.Cause(ctx)}
		// A connection may have been closed by the cancellation of its last user.
		case !isBusy(err) && !errors.Is(err, driver.ErrBadConn) || time.Now().After(deadline):
			return err
		}
	}
}

func (db *database) attempt(ctx context.Context, d durability, change func(*sql.Tx) error) error {
	conn, err := db.writer.Conn(ctx)
	if err != nil {
		return unavailableError{err}
	}
	defer conn.Close()
	tx, err := db.begin(ctx, conn, d)
	if err != nil {
		return unavailableError{err}
	}
	defer tx.Rollback() //nolint:errcheck // After a commit it has nothing to do.
	if err := change(tx); ctx.Err() != nil {
		return unavailableError{ctx.Err()}
	} else if errors.Is(err, driver.ErrBadConn) {
		return unavailableError{err}
	} else if err != nil {
		return err
	}
	return tx.Commit()
}

// exec runs one statement, and returns how many rows it changed.
func (db *database) exec(ctx context.Context, d durability, statement string, args ...any) (changed int64, err error) {
	err = db.write(ctx, d, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, statement, args...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	return changed, err
}

// each calls scan for every row of a query.
func (db *database) each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	if err := db.prepare(ctx); err != nil {
		return err
	}
	if err := eachRow(ctx, db.reader, query, args, scan); err != nil {
		return fmt.Errorf("cannot read the ledger %s: %w", db.name, err)
	}
	return nil
}

// A querier is a connection pool or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func eachRow(ctx context.Context, q querier, query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
