// Package ledger is the gateway's database: the record of calls, idempotency keys,
// callers' tokens and logins, session state, and the status of upstreams. Several
// processes may share one ledger.
//
// Only sqlite.go and postgres.go know which database this is. Everywhere else
// the SQL is what the two have in common, and times are microseconds since 1970.
package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// The defaults of [Config].
const (
	DefaultMaxAge      = 30 * 24 * time.Hour
	DefaultMaxBytes    = 512 << 20
	DefaultKeyLifetime = 24 * time.Hour
	defaultLease       = 10 * time.Second
)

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
	// OmitUpstreams makes [Upstreams.Publish] do nothing.
	OmitUpstreams bool
	// Lease is how long a process may go without renewing its leases before it counts as dead.
	Lease time.Duration
	Log   *slog.Logger
}

// A Ledger is an open database. It and its parts are safe for concurrent use.
type Ledger struct {
	Calls     *Calls
	Keys      *Keys
	Tokens    *Tokens
	Logins    *Logins
	Sessions  *Sessions
	Tasks     *Tasks
	Upstreams *Upstreams

	db      *database
	stop    context.CancelFunc
	workers sync.WaitGroup
	close   func() error
	checked lastCheck
}

// Open opens a ledger for a command, creating it if necessary. It prunes nothing.
func Open(ctx context.Context, cfg Config) (*Ledger, error) {
	l, err := newLedger(cfg)
	if err != nil {
		return nil, err
	}
	if err := l.db.prepare(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// OpenExisting is [Open] for a command that reads calls. It returns
// [ErrNoLedger] instead of making one. It also records the calls of gateways that
// have died, since no other gateway may be running to do so.
func OpenExisting(ctx context.Context, cfg Config) (*Ledger, error) {
	l, err := newLedger(cfg)
	if err != nil {
		return nil, err
	}
	if l.db.missing(ctx) {
		err = fmt.Errorf("%w at %s", ErrNoLedger, l.Name())
	} else if err = l.db.prepare(ctx); isReadOnly(err) {
		if err = l.db.readWithoutWriting(ctx); err != nil {
			err = fmt.Errorf("cannot open the ledger %s: %w", l.Name(), err)
		}
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.Calls.recordOrphans(ctx)
	l.start(ctx, l.leaseLoop)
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
	if err := l.db.prepare(ctx); errors.Is(err, ErrNewer) {
		return nil, errors.Join(err, l.Close())
	} else if err != nil {
		l.db.cfg.Log.Warn("until the ledger opens, calls go unrecorded and keyed calls are refused", "error", err)
	}
	l.start(ctx, l.Calls.writeLoop, l.Keys.settleLoop, l.Upstreams.writeLoop, l.leaseLoop, l.db.pruneLoop)
	return l, nil
}

// start runs each loop in the background until the ledger is closed.
func (l *Ledger) start(ctx context.Context, loops ...func(context.Context)) {
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, loop := range loops {
		l.workers.Go(func() { loop(ctx) })
	}
}

// leaseLoop renews the leases on this process's keys and calls, and records the
// calls of any process whose leases have expired.
func (l *Ledger) leaseLoop(ctx context.Context) {
	every(ctx, l.db.cfg.Lease/5, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, opTimeout)
		defer cancel()
		l.Keys.renewLeases(ctx)
		l.Calls.renewLeases()
		l.Calls.recordOrphans(ctx)
	})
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
	e, err := open(where)
	if err != nil {
		return nil, err
	}
	db := &database{engine: e, cfg: cfg, closed: make(chan struct{})}
	calls := &Calls{db: db, inFlight: map[string]*inFlightCall{}, pending: make(chan struct{}, 1), urgent: make(chan struct{}, 1), attempted: make(chan struct{})}
	l := &Ledger{
		Calls:     calls,
		Keys:      &Keys{db: db, calls: calls, claims: map[string]*Claim{}, unstored: make(chan struct{}, 1)},
		Tokens:    &Tokens{db},
		Logins:    &Logins{db},
		Sessions:  &Sessions{db},
		Tasks:     &Tasks{db},
		Upstreams: &Upstreams{db: db, process: NewID(), changed: make(chan struct{}, 1)},
		db:        db,
		stop:      func() {},
	}
	l.close = sync.OnceValue(func() error {
		l.stop()
		l.workers.Wait()
		if err := l.Keys.storeSettlements(context.Background()); err != nil {
			cfg.Log.Error("the results of some keyed calls were never stored, so their repeats will be told that the outcome is unknown", "error", err)
		}
		l.Calls.Flush()
		close(db.closed)
		l.Upstreams.markStopped()
		return errors.Join(l.db.reader.Close(), l.db.writer.Close())
	})
	return l, nil
}

// Name says where the ledger is.
func (l *Ledger) Name() string { return l.db.name }

// Close writes what is waiting, and closes the database.
func (l *Ledger) Close() error { return l.close() }

// every calls do once a period until ctx ends.
func every(ctx context.Context, period time.Duration, do func(context.Context)) {
	for ticks := time.Tick(period); ; {
		select {
		case <-ticks:
			do(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// sleep returns early, with an error, if ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// notify signals c, unless a signal is waiting there already.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
