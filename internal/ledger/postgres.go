package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// Both pools together stay well within PostgreSQL's default of 100 connections,
// for several replicas.
const (
	postgresReaders = 4
	postgresWriters = 8
)

// CheckURL reports whether url can be a ledger's. The error never quotes it.
func CheckURL(url string) error {
	_, err := parseURL(url)
	return err
}

func parseURL(url string) (*pgx.ConnConfig, error) {
	// A password with a bare "/" or "@" would be read in part as a host or a
	// database, whose names are logged.
	scheme, rest, _ := strings.Cut(url, "://")
	address, _, _ := strings.Cut(rest, "?")
	_, path, _ := strings.Cut(address, "/")
	if scheme != "postgres" && scheme != "postgresql" || strings.Count(address, "@") > 1 || strings.Contains(path, "@") {
		return nil, errBadURL
	}
	cfg, err := pgx.ParseConfig(url)
	// The library's own text quotes the URL, and can miss a password in it.
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read a file that the ledger's URL names: %w", unreadable)
	} else if err != nil {
		return nil, errBadURL
	}
	return cfg, nil
}

var errBadURL = errors.New("expected a URL such as postgres://USER:PASSWORD@HOST:5432/DATABASE?sslmode=verify-full, with any punctuation in the password percent-encoded")

// openPostgres makes no connection yet.
func openPostgres(url string) (engine, error) {
	cfg, err := parseURL(url)
	if err != nil {
		return engine{}, err
	}
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, opTimeout/2)
	cfg.RuntimeParams["application_name"] = cmp.Or(cfg.RuntimeParams["application_name"], "mcpgate")
	// Behind a pooler such as PgBouncer, each transaction may get another session,
	// so nothing is kept in one: neither named statements nor settings.
	if !strings.Contains(url, "default_query_exec_mode=") {
		cfg.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	pool := func(size int) *sql.DB {
		db := stdlib.OpenDB(*cfg,
			// Else each connection that a restart has cut would fail one write.
			stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return true }))
		db.SetMaxOpenConns(size)
		db.SetMaxIdleConns(size)
		db.SetConnMaxIdleTime(5 * time.Minute)
		return db
	}
	reader := pool(postgresReaders)
	return engine{
		name:   "postgres://" + net.JoinHostPort(cfg.Host, strconv.Itoa(int(cfg.Port))) + "/" + cfg.Database,
		reader: reader, writer: pool(postgresWriters),
		serial: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", blob: "BYTEA",
		// An id is found by its prefix as a range, which needs the order of bytes.
		text:          `TEXT COLLATE "C"`,
		rowsPerInsert: 128,
		missing: func(ctx context.Context) (missing bool) {
			return reader.QueryRowContext(ctx, "SELECT to_regclass('ledger') IS NULL").Scan(&missing) == nil && missing
		},
		create:    func() error { return nil },
		tune:      func(context.Context) error { return nil },
		intact:    func() error { return nil },
		begin:     beginPostgres,
		exclusive: "SELECT pg_advisory_xact_lock(hashtext('mcpgate'));",
	}, nil
}

// beginPostgres pins what the SQL counts on, whatever the server's defaults, and
// keeps a replica that hangs in mid-transaction from holding up the others.
func beginPostgres(ctx context.Context, conn *sql.Conn, _ durability) (*sql.Tx, error) {
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, err
	}
	if _, err := tx.ExecContext(ctx, fmt.Sprintf(`SET LOCAL idle_in_transaction_session_timeout = %d;
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`, opTimeout.Milliseconds())); err != nil {
		return nil, errors.Join(err, tx.Rollback())
	}
	return tx, nil
}
