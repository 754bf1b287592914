// Package ledger keeps the record of calls, the idempotency keys, and what each
// gateway last knew of its upstreams. Several processes may share one ledger.
//
// Only sqlite.go and postgres.go know which database this is. Everywhere else
// the SQL is what the two have in common, and times are microseconds since 1970.
package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// The defaults of [Config].
const (
	DefaultMaxAge      = 30 * 24 * time.Hour
	DefaultMaxBytes    = 512 << 20
	DefaultKeyLifetime = 24 * time.Hour
	defaultLease       = 10 * time.Second
)

// patience bounds a write that no caller's context does.
const patience = 10 * time.Second

var (
	// ErrNewer means that a later mcpgate has migrated the ledger.
	ErrNewer = errors.New("written by a newer mcpgate")
	// ErrNoLedger means that no gateway has made the ledger yet.
	ErrNoLedger = errors.New("there is no ledger yet")
)

// Config says where a ledger is, and what it keeps. Zero values are defaults.
type Config struct {
	// Dir is the state folder.
	Dir string
	// URL names a PostgreSQL database, to use in place of a file in Dir.
	URL string
	// MaxAge and MaxBytes bound the records. Neither applies to keys.
	MaxAge   time.Duration
	MaxBytes int64
	// KeyLifetime is how long a key lasts after its call has ended.
	KeyLifetime time.Duration
	// Lease is how long a process may be silent before it is taken for dead.
	Lease time.Duration
	Log   *slog.Logger
}

// A database is what differs from one engine to the next.
type database struct {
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
	// exclusive, if set, is the statement that keeps other processes out of a migration.
	exclusive string
	// durable, if set, makes a connection's commits outlast a power cut, or not.
	durable func(ctx context.Context, conn *sql.Conn, on bool) error
}

// A Ledger is safe for concurrent use.
type Ledger struct {
	cfg   Config
	db    database
	ready atomic.Bool // migrated

	queue queue
	held  held
	board board

	stop    context.CancelFunc
	workers sync.WaitGroup
	close   func() error
}

// Open opens a ledger for a command, making it if need be. It prunes nothing.
func Open(ctx context.Context, cfg Config) (*Ledger, error) {
	l, err := newLedger(cfg)
	if err != nil {
		return nil, err
	}
	if err := l.prepare(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// OpenExisting is [Open] for a command that reads calls. It returns
// [ErrNoLedger] instead of making one. No gateway may be left to record the calls
// of one that has died, so it does.
func OpenExisting(ctx context.Context, cfg Config) (*Ledger, error) {
	l, err := newLedger(cfg)
	if err != nil {
		return nil, err
	}
	if l.db.missing(ctx) {
		err = fmt.Errorf("%w at %s", ErrNoLedger, l.Name())
	} else {
		err = l.prepare(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.recordOrphans(ctx)
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.workers.Go(func() { every(ctx, l.cfg.Lease/5, l.recordOrphans) })
	return l, nil
}

// Start opens a ledger for a gateway, and keeps it within its bounds. Only
// [ErrNewer] stops it: after a fault that may pass, such as a full disk, each
// write tries again.
func Start(ctx context.Context, cfg Config) (*Ledger, error) {
	l, err := newLedger(cfg)
	if err != nil {
		return nil, err
	}
	if err := l.prepare(ctx); errors.Is(err, ErrNewer) {
		return nil, errors.Join(err, l.Close())
	} else if err != nil {
		l.cfg.Log.Warn("until the ledger opens, calls go unrecorded and keyed calls are refused", "error", err)
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.workers.Go(func() { l.writeBatches(ctx) })
	l.workers.Go(func() { every(ctx, l.cfg.Lease/5, l.renewLeases) })
	l.workers.Go(func() {
		every(ctx, l.cfg.Lease/5, func(ctx context.Context) {
			l.renewFlights()
			l.recordOrphans(ctx)
		})
	})
	l.workers.Go(func() { l.keepBoard(ctx) })
	l.workers.Go(func() { l.keepBounds(ctx) })
	return l, nil
}

func newLedger(cfg Config) (*Ledger, error) {
	cfg.MaxAge = cmp.Or(cfg.MaxAge, DefaultMaxAge)
	cfg.MaxBytes = cmp.Or(cfg.MaxBytes, DefaultMaxBytes)
	cfg.KeyLifetime = cmp.Or(cfg.KeyLifetime, DefaultKeyLifetime)
	cfg.Lease = cmp.Or(cfg.Lease, defaultLease)
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	open, where := openSQLite, cfg.Dir
	if cfg.URL != "" {
		open, where = openPostgres, cfg.URL
	}
	db, err := open(where)
	if err != nil {
		return nil, err
	}
	l := &Ledger{cfg: cfg, db: db, stop: func() {}}
	l.queue.filled, l.queue.full = make(chan struct{}, 1), make(chan struct{}, 1)
	l.queue.flying = map[string]*flight{}
	l.board.changed = make(chan struct{}, 1)
	l.held.claims = map[string]*Claim{}
	l.close = sync.OnceValue(func() error {
		l.stop()
		l.workers.Wait()
		l.Flush()
		l.clearBoard()
		return errors.Join(l.db.reader.Close(), l.db.writer.Close())
	})
	return l, nil
}

// Name says where the ledger is.
func (l *Ledger) Name() string { return l.db.name }

// Close writes what is waiting, and closes the database.
func (l *Ledger) Close() error { return l.close() }

type durability bool

const (
	outlastsProcess durability = false
	outlastsPower   durability = true
)

// write runs change in a transaction, unless a newer mcpgate has migrated the
// ledger since it was opened.
func (l *Ledger) write(ctx context.Context, d durability, change func(*sql.Tx) error) error {
	if err := l.prepare(ctx); err != nil {
		return err
	}
	return l.transact(ctx, d, func(tx *sql.Tx) error {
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

func (l *Ledger) transact(ctx context.Context, d durability, change func(*sql.Tx) error) error {
	conn, err := l.db.writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if l.db.durable != nil {
		if err := l.db.durable(ctx, conn, bool(d)); err != nil {
			return err
		}
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // After a commit it has nothing to do.
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// exec runs one statement, and returns how many rows it changed.
func (l *Ledger) exec(ctx context.Context, d durability, statement string, args ...any) (changed int64, err error) {
	err = l.write(ctx, d, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, statement, args...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	return changed, err
}

// each calls scan for every row of a query.
func (l *Ledger) each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	if err := l.prepare(ctx); err != nil {
		return err
	}
	rows, err := l.db.reader.QueryContext(ctx, query, args...)
	if err == nil {
		err = scanAll(rows, scan)
	}
	if err != nil {
		return fmt.Errorf("cannot read the ledger %s: %w", l.Name(), err)
	}
	return nil
}

func scanAll(rows *sql.Rows, scan func(*sql.Rows) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func every(ctx context.Context, period time.Duration, do func(context.Context)) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
