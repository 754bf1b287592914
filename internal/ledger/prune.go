package ledger

import (
	"context"
	"database/sql"
	"time"
)

const (
	pruneEvery = 15 * time.Second
	// pruneStep keeps each transaction short, since other writers wait for it.
	pruneStep = 500
)

// recordBytes is what a record takes up with its indexes. Counting, unlike the
// size of the file, leaves out the keys and falls as soon as rows are deleted.
func recordBytes(detail, traceID int) int64 { return int64(200 + detail + detail/4 + 3*traceID) }

func (db *database) pruneLoop(ctx context.Context) {
	prune := func(ctx context.Context) {
		if !db.ready.Load() {
			return // Start has logged a warning already.
		}
		if err := db.prune(ctx, time.Now()); err != nil && ctx.Err() == nil {
			db.cfg.Log.Warn("cannot prune the ledger", "ledger", db.name, "error", err)
		}
	}
	prune(ctx)
	every(ctx, pruneEvery, prune)
}

// prune deletes expired keys, then the oldest records until the rest are within bounds.
func (db *database) prune(ctx context.Context, now time.Time) error {
	for deleted := int64(pruneStep); deleted == pruneStep; {
		var err error
		if deleted, err = db.exec(ctx, survivesCrash, `DELETE FROM idempotency_keys
			WHERE expires < $1 AND hash IN (SELECT hash FROM idempotency_keys WHERE expires < $1 LIMIT $2)`, now.UnixMicro(), pruneStep); err != nil {
			return err
		}
	}
	if _, err := db.exec(ctx, survivesCrash, "DELETE FROM notes WHERE expires < $1", now.UnixMicro()); err != nil {
		return err
	}
	if _, err := db.exec(ctx, survivesCrash, deleteEndedLogins, now.UnixMicro()); err != nil {
		return err
	}
	cutoff := now.Add(-db.cfg.MaxAge).UnixMicro()
	for more := true; more; {
		if err := db.write(ctx, survivesCrash, func(tx *sql.Tx) (err error) {
			more, err = db.pruneCalls(ctx, tx, cutoff)
			return err
		}); err != nil {
			return err
		}
	}
	return db.write(ctx, survivesCrash, func(tx *sql.Tx) error {
		// A batch must not be saving the routes that go here.
		if _, err := lockLedger(ctx, tx); err != nil {
			return err
		}
		for _, statement := range []string{
			"DELETE FROM routes WHERE last_seen < COALESCE((SELECT MIN(at) FROM calls), $1)",
			"DELETE FROM contracts WHERE last_seen < COALESCE((SELECT MIN(at) FROM calls), $1)",
			"DELETE FROM upstreams WHERE lease_until < $1",
		} {
			if _, err := tx.ExecContext(ctx, statement, cutoff); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM upstream_tools WHERE NOT EXISTS
			(SELECT 1 FROM upstreams u WHERE u.config = upstream_tools.config AND u.name = upstream_tools.name)`)
		return err
	})
}

// pruneCalls takes one step, and reports whether another may be needed.
func (db *database) pruneCalls(ctx context.Context, tx *sql.Tx, cutoff int64) (bool, error) {
	// Two processes must not both subtract the same rows.
	total, err := lockLedger(ctx, tx)
	if err != nil {
		return false, err
	}
	var excess []any
	if err := eachRow(ctx, tx, "SELECT seq, at, octet_length(detail), octet_length(trace_id) FROM calls ORDER BY at LIMIT $1", []any{pruneStep}, func(rows *sql.Rows) error {
		var seq, at int64
		var detail, traceID int
		err := rows.Scan(&seq, &at, &detail, &traceID)
		if at < cutoff || total > db.cfg.MaxBytes {
			excess, total = append(excess, seq), total-recordBytes(detail, traceID)
		}
		return err
	}); err != nil || len(excess) == 0 {
		return false, err
	}
	var where conditions
	where.in("seq", excess...)
	if _, err := tx.ExecContext(ctx, "DELETE FROM calls"+where.String(), where.args...); err != nil {
		return false, err
	}
	_, err = tx.ExecContext(ctx, "UPDATE ledger SET bytes = $1", total)
	return len(excess) == pruneStep, err
}
