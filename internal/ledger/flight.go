package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// A call that has a key, or is in flight for longer than [Window], leaves a stand-in
// here, under a lease. Its record replaces that. If the lease lapses first, its gateway has
// died, and whoever notices makes the stand-in its record.
const inFlightTable = `
CREATE TABLE in_flight (
	id          TEXT PRIMARY KEY,
	lease_until BIGINT NOT NULL,
	record      TEXT NOT NULL
);
`

// A flight is a call of this process that has no record yet. The queue's lock guards it.
type flight struct {
	standIn *Record // replaced, never changed
	due     bool    // to be written with the next batch
	written bool
}

func standInFor(r Record, sent bool) *Record {
	r.Repairs = slices.Clone(r.Repairs)
	r.Outcome, r.Error = NotSent, "the gateway died while the call waited"
	if r.clip(); sent {
		r.Outcome, r.Error = Unknown, "the gateway died while the call was in flight"
	}
	return &r
}

// Depart notes that a call is in flight, until [Ledger.Append] gets its record.
// Should this process die first, r is that record, with an unknown outcome. A
// keyed call is known to be unsent until [Claim.Commit].
func (l *Ledger) Depart(r *Record) {
	f := &flight{standIn: standInFor(*r, !r.Keyed)}
	q := &l.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.flying[r.ID] = f; len(q.records) == 0 {
		nudge(q.filled)
	}
}

// markSent replaces the stand-in for a keyed call, in the transaction that lets it be sent.
func (l *Ledger) markSent(ctx context.Context, tx *sql.Tx, id string, leaseUntil time.Time) error {
	var r *Record
	l.queue.mu.Lock()
	if f := l.queue.flying[id]; f != nil {
		r = standInFor(*f.standIn, true)
		f.standIn, f.written = r, true
	}
	l.queue.mu.Unlock()
	if r == nil {
		return nil
	}
	return saveStandIn(ctx, tx, r, leaseUntil, ", record = excluded.record")
}

// dueStandIns needs q.mu.
func (q *queue) dueStandIns() (due []*Record) {
	for _, f := range q.flying {
		if f.due || !f.written && time.Since(f.standIn.Time) >= Window {
			due, f.due, f.written = append(due, f.standIn), false, true
		} else if !f.written {
			nudge(q.filled)
		}
	}
	return due
}

// renewFlights extends the leases of this process's stand-ins.
func (l *Ledger) renewFlights() {
	renewed := false
	l.queue.mu.Lock()
	for _, f := range l.queue.flying {
		if f.written {
			f.due, renewed = true, true
		}
	}
	l.queue.mu.Unlock()
	if renewed {
		l.Flush()
	}
}

// saveStandIn only renews one that is there, unless alsoSet has more to assign.
func saveStandIn(ctx context.Context, tx *sql.Tx, r *Record, leaseUntil time.Time, alsoSet string) error {
	text, err := json.Marshal(r)
	if err == nil {
		_, err = tx.ExecContext(ctx, "INSERT INTO in_flight VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until"+alsoSet,
			r.ID, leaseUntil.UnixMicro(), string(text))
	}
	return err
}

// dropStandIn follows the insertion of a call's record. If its gateway was only
// asleep, an earlier stand-in may have become a record too.
func dropStandIn(ctx context.Context, tx *sql.Tx, id string) error {
	if _, err := tx.ExecContext(ctx, "DELETE FROM in_flight WHERE id = $1", id); err != nil {
		return err
	}
	rows, err := tx.QueryContext(ctx, `DELETE FROM calls WHERE id = $1 AND seq < (SELECT MAX(seq) FROM calls WHERE id = $1)
		RETURNING octet_length(detail), octet_length(trace_id)`, id)
	if err != nil {
		return err
	}
	var freed int64
	if err := scanAll(rows, func(rows *sql.Rows) error {
		var detail, traceID int
		err := rows.Scan(&detail, &traceID)
		freed += recordBytes(detail, traceID)
		return err
	}); err != nil || freed == 0 {
		return err
	}
	_, err = tx.ExecContext(ctx, "UPDATE ledger SET bytes = bytes - $1", freed)
	return err
}

// recordOrphans makes records of the stand-ins whose leases have lapsed. If it
// fails, as for one who may only read the ledger, they wait for the next try.
func (l *Ledger) recordOrphans(ctx context.Context) {
	if !l.ready.Load() {
		return
	}
	now, found := time.Now().UnixMicro(), false
	err := l.each(ctx, "SELECT 1 FROM in_flight WHERE lease_until < $1 LIMIT 1", []any{now}, func(*sql.Rows) error {
		found = true
		return nil
	})
	if err == nil && found {
		err = l.write(ctx, outlastsProcess, func(tx *sql.Tx) error { return l.db.adopt(ctx, tx, now) })
	}
	if err != nil && ctx.Err() == nil {
		l.cfg.Log.Debug("cannot record the calls of a gateway that has died", "error", err)
	}
}

func (db *database) adopt(ctx context.Context, tx *sql.Tx, now int64) error {
	if _, err := takeTurn(ctx, tx); err != nil {
		return err
	}
	rows, err := tx.QueryContext(ctx, "SELECT id, record FROM in_flight WHERE lease_until < $1", now)
	if err != nil {
		return err
	}
	var orphans []*Record
	if err := scanAll(rows, func(rows *sql.Rows) error {
		var r Record
		var text []byte
		if err := rows.Scan(&r.ID, &text); err != nil {
			return err
		}
		if err := json.Unmarshal(text, &r); err != nil {
			return fmt.Errorf("the stand-in for record %s is damaged: %w", r.ID, err)
		}
		orphans = append(orphans, &r)
		return nil
	}); err != nil {
		return err
	}
	err = db.insert(ctx, tx, orphans)
	for _, r := range orphans {
		if err == nil {
			err = dropStandIn(ctx, tx, r.ID)
		}
	}
	return err
}
