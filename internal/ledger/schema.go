package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// migrations returns the steps from each version to the next. One that has been
// released never changes.
func migrations() []string { return []string{version1, version2, version3, version4} }

// Each index on calls slows every insert. So the texts that calls share are a
// row of routes, which one index serves for tool, model and caller alike, and
// the partial indexes leave the ordinary call out.
const version1 = `
CREATE TABLE routes (
	route      BIGINT PRIMARY KEY,
	config     TEXT NOT NULL,
	caller     TEXT NOT NULL,
	client     TEXT NOT NULL,
	model      TEXT NOT NULL,
	upstream   TEXT NOT NULL,
	tool       TEXT NOT NULL,
	profile    TEXT NOT NULL,
	contract   TEXT NOT NULL,
	first_seen BIGINT NOT NULL,
	last_seen  BIGINT NOT NULL
);
CREATE INDEX routes_by_tool ON routes (tool);

CREATE TABLE calls (
	seq           {serial},
	id            TEXT NOT NULL,
	at            BIGINT NOT NULL,
	route         BIGINT NOT NULL,
	outcome       TEXT NOT NULL,
	form          INTEGER NOT NULL,
	digest        TEXT NOT NULL,
	took          BIGINT NOT NULL,
	upstream_took BIGINT NOT NULL,
	trace_id      TEXT NOT NULL,
	parent        TEXT NOT NULL,
	detail        TEXT NOT NULL
);
CREATE INDEX calls_by_id ON calls (id);
CREATE INDEX calls_by_time ON calls (at);
CREATE INDEX calls_by_route ON calls (route, at);
CREATE INDEX calls_by_outcome ON calls (outcome, at) WHERE outcome <> 'ok';
CREATE INDEX calls_by_trace ON calls (trace_id, at) WHERE trace_id <> '';
CREATE INDEX calls_by_parent ON calls (parent, at) WHERE parent <> '';

CREATE TABLE contracts (
	contract  TEXT PRIMARY KEY,
	last_seen BIGINT NOT NULL,
	body      {blob} NOT NULL
);

CREATE TABLE idempotency_keys (
	hash        TEXT PRIMARY KEY,
	call_id     TEXT NOT NULL,
	digest      TEXT NOT NULL,
	state       TEXT NOT NULL,
	lease_until BIGINT NOT NULL,
	expires     BIGINT NOT NULL,
	answer      {blob}
);
CREATE INDEX idempotency_keys_by_expiry ON idempotency_keys (expires);

CREATE TABLE tokens (
	hash      TEXT PRIMARY KEY,
	name      TEXT NOT NULL,
	member_of TEXT NOT NULL,
	operator  BOOLEAN NOT NULL,
	created   BIGINT NOT NULL,
	expires   BIGINT NOT NULL,
	revoked   BIGINT NOT NULL
);
CREATE UNIQUE INDEX tokens_by_name ON tokens (name) WHERE revoked = 0;

CREATE TABLE upstreams (
	config      TEXT NOT NULL,
	name        TEXT NOT NULL,
	process     TEXT NOT NULL,
	place       INTEGER NOT NULL,
	state       TEXT NOT NULL,
	error       TEXT NOT NULL,
	since       BIGINT NOT NULL,
	lease_until BIGINT NOT NULL,
	PRIMARY KEY (config, name, process)
);

CREATE TABLE upstream_tools (
	config TEXT NOT NULL,
	name   TEXT NOT NULL,
	tools  {blob} NOT NULL,
	PRIMARY KEY (config, name)
);
`

// The table notes holds the values of [Sessions].
const version2 = `
CREATE TABLE notes (
	hash    TEXT PRIMARY KEY,
	expires BIGINT NOT NULL,
	body    {blob} NOT NULL
);
CREATE INDEX notes_by_expiry ON notes (expires);
`

// The table in_flight holds provisional records.
const version3 = `
CREATE TABLE in_flight (
	id          TEXT PRIMARY KEY,
	lease_until BIGINT NOT NULL,
	record      TEXT NOT NULL
);
`

// The table logins holds [Logins].
const version4 = `
CREATE TABLE logins (
	id          TEXT NOT NULL UNIQUE,
	account     TEXT NOT NULL,
	owner       TEXT NOT NULL,
	upstream    TEXT NOT NULL,
	caller      TEXT NOT NULL,
	created     BIGINT NOT NULL,
	lease_until BIGINT NOT NULL,
	body        {blob} NOT NULL,
	PRIMARY KEY (account, owner)
);
`

// prepare makes the database and brings it to this version, unless that is done.
func (db *database) prepare(ctx context.Context) error {
	if !db.ready.Load() {
		if err := db.migrate(ctx, migrations()); err != nil {
			return fmt.Errorf("cannot open the ledger %s: %w", db.name, err)
		}
		db.ready.Store(true)
	}
	return db.intact()
}

func (db *database) migrate(ctx context.Context, steps []string) error {
	if err := db.create(); err != nil {
		return err
	}
	// Looking first leaves a newer ledger untouched, and reads a current one on a full disk.
	var version int
	if err := db.reader.QueryRowContext(ctx, "SELECT version FROM ledger").Scan(&version); err == nil && version >= len(steps) {
		return checkVersion(version, len(steps))
	}
	if err := db.tune(ctx); err != nil {
		return err
	}
	types := strings.NewReplacer("{serial}", db.serial, "{blob}", db.blob, " TEXT", " "+db.text)
	return db.transact(ctx, survivesPowerLoss, func(tx *sql.Tx) error {
		// The column bytes is the size of all records, as recordBytes counts it.
		if _, err := tx.ExecContext(ctx, db.exclusive+`
			CREATE TABLE IF NOT EXISTS ledger (version INTEGER NOT NULL, bytes BIGINT NOT NULL);
			INSERT INTO ledger SELECT 0, 0 WHERE NOT EXISTS (SELECT 1 FROM ledger)`); err != nil {
			return err
		}
		if _, err := lockLedger(ctx, tx); err != nil {
			return err
		}
		// Another process may have got here first.
		if err := tx.QueryRowContext(ctx, "SELECT version FROM ledger").Scan(&version); err != nil {
			return err
		}
		if err := checkVersion(version, len(steps)); err != nil {
			return err
		}
		for _, step := range steps[max(version, 0):] {
			if _, err := tx.ExecContext(ctx, types.Replace(step)); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, "UPDATE ledger SET version = $1", len(steps))
		return err
	})
}

// lockLedger locks the one row of the table ledger, and returns the size of all
// records. A transaction that changes several tables begins by locking that row,
// so no two of them can each hold a table that the other waits for.
func lockLedger(ctx context.Context, tx *sql.Tx) (bytes int64, err error) {
	err = tx.QueryRowContext(ctx, "UPDATE ledger SET bytes = bytes RETURNING bytes").Scan(&bytes)
	return bytes, err
}

func checkVersion(found, known int) error {
	if found > known {
		return fmt.Errorf("it was %w (version %d, and this one reads up to %d); upgrade mcpgate, or give this one another ledger or state_dir", ErrNewer, found, known)
	}
	return nil
}
