package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// An inFlightCall is a call of this process that has no record yet. Calls.mu guards it.
//
// If the call has a key, or lasts longer than [Window], a provisional record is
// stored for it under a lease, and its real record replaces that. If the lease
// expires first, the gateway has died, and the process that notices makes the
// provisional record the real one.
type inFlightCall struct {
	provisional *Record // replaced, never changed
	due         bool    // to be written with the next batch
	written     bool
}

func provisionalFor(r Record, sent bool) *Record {
	r.Repairs = slices.Clone(r.Repairs)
	r.Outcome, r.Error = NotSent, "the gateway died while the call waited"
	r.clip()
	if sent {
		r.Outcome, r.Error = Unknown, "the gateway died while the call was in flight"
	}
	return &r
}

// RecordStart notes that a call is in flight, until [Calls.Append] gets its record.
// Should this process die first, r is that record, with an unknown outcome. A
// keyed call is known to be unsent until [Claim.Commit].
func (c *Calls) RecordStart(r *Record) {
	call := &inFlightCall{provisional: provisionalFor(*r, !r.Keyed)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight[r.ID] = call
	if len(c.records) == 0 {
		notify(c.pending)
	}
}

// markSent replaces the provisional record for a keyed call, in the transaction that lets it be sent.
func (c *Calls) markSent(ctx context.Context, tx *sql.Tx, id string, leaseUntil time.Time) error {
	var r *Record
	c.mu.Lock()
	if call := c.inFlight[id]; call != nil {
		r = provisionalFor(*call.provisional, true)
		call.provisional, call.written = r, true
	}
	c.mu.Unlock()
	if r == nil {
		return nil
	}
	return saveProvisional(ctx, tx, r, leaseUntil, ", record = excluded.record")
}

// dueProvisional returns the provisional records to write now. The caller holds c.mu.
func (c *Calls) dueProvisional() (due []*Record) {
	for _, call := range c.inFlight {
		if call.due || !call.written && time.Since(call.provisional.Time) >= Window {
			due, call.due, call.written = append(due, call.provisional), false, true
		} else if !call.written {
			notify(c.pending)
		}
	}
	return due
}

// renewLeases extends the leases of this process's provisional records.
func (c *Calls) renewLeases() {
	renewed := false
	c.mu.Lock()
	for _, call := range c.inFlight {
		if call.written {
			call.due, renewed = true, true
		}
	}
	c.mu.Unlock()
	if renewed {
		c.Flush()
	}
}

// saveProvisional stores r. If it is stored already, only the lease and the
// assignments in alsoSet are updated.
func saveProvisional(ctx context.Context, tx *sql.Tx, r *Record, leaseUntil time.Time, alsoSet string) error {
	text, err := json.Marshal(r)
	if err == nil {
		_, err = tx.ExecContext(ctx, "INSERT INTO in_flight VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until"+alsoSet,
			r.ID, leaseUntil.UnixMicro(), string(text))
	}
	return err
}

// deleteProvisional follows the insertion of a call's record. If the gateway was only
// suspended, another process may have made a real record of the provisional one,
// and that is deleted too.
func deleteProvisional(ctx context.Context, tx *sql.Tx, id string) error {
	if _, err := tx.ExecContext(ctx, "DELETE FROM in_flight WHERE id = $1", id); err != nil {
		return err
	}
	var freed int64
	if err := eachRow(ctx, tx, `DELETE FROM calls WHERE id = $1 AND seq < (SELECT MAX(seq) FROM calls WHERE id = $1)
		RETURNING octet_length(detail), octet_length(trace_id)`, []any{id}, func(rows *sql.Rows) error {
		var detail, traceID int
		err := rows.Scan(&detail, &traceID)
		freed += recordBytes(detail, traceID)
		return err
	}); err != nil || freed == 0 {
		return err
	}
	_, err := tx.ExecContext(ctx, "UPDATE ledger SET bytes = bytes - $1", freed)
	return err
}

// recordOrphans makes real records of the provisional ones whose leases have expired.
// If it fails, as it does without write access, they are left for the next try.
func (c *Calls) recordOrphans(ctx context.Context) {
	if !c.db.ready.Load() {
		return
	}
	now, found := time.Now().UnixMicro(), false
	err := c.db.each(ctx, "SELECT 1 FROM in_flight WHERE lease_until < $1 LIMIT 1", []any{now}, func(*sql.Rows) error {
		found = true
		return nil
	})
	if err == nil && found {
		err = c.db.write(ctx, survivesCrash, func(tx *sql.Tx) error { return c.db.insertOrphans(ctx, tx, now) })
	}
	if err != nil && ctx.Err() == nil {
		c.db.cfg.Log.Debug("cannot record the calls of a gateway that has died", "error", err)
	}
}

func (db *database) insertOrphans(ctx context.Context, tx *sql.Tx, now int64) error {
	if _, err := lockLedger(ctx, tx); err != nil {
		return err
	}
	var orphans []*Record
	if err := eachRow(ctx, tx, "SELECT id, record FROM in_flight WHERE lease_until < $1", []any{now}, func(rows *sql.Rows) error {
		var r Record
		var text []byte
		if err := rows.Scan(&r.ID, &text); err != nil {
			return err
		}
		if err := json.Unmarshal(text, &r); err != nil {
			return fmt.Errorf("the provisional record %s is damaged: %w", r.ID, err)
		}
		orphans = append(orphans, &r)
		return nil
	}); err != nil {
		return err
	}
	err := db.insert(ctx, tx, orphans)
	for _, r := range orphans {
		if err == nil {
			err = deleteProvisional(ctx, tx, r.ID)
		}
	}
	return err
}
