package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Window is how long a record given to [Ledger.Append] waits for company.
	Window = 250 * time.Millisecond
	// fullBatch is written without waiting. maxQueue bounds memory, and what is
	// left to write at SIGTERM.
	fullBatch = 4096
	maxQueue  = 4 * fullBatch
	warnEvery = time.Minute
)

// A queue holds the records that are not written yet.
type queue struct {
	mu      sync.Mutex
	records []*Record
	flying  map[string]*flight // by the call's id
	landed  []*Record          // those that replace a stand-in
	// filled is signalled by the first record of a batch, and full by its last.
	filled, full chan struct{}

	writing sync.Mutex // held from taking a batch until it is committed
	warned  time.Time
	lost    atomic.Int64
}

// Append takes r over, and writes it within [Window]. A caller that outruns the
// disk waits for it, since a slow call is better than a hole in the record.
func (l *Ledger) Append(r *Record) {
	q := &l.queue
	q.mu.Lock()
	f := q.flying[r.ID]
	delete(q.flying, r.ID)
	landing := f != nil && f.written
	if landing {
		q.landed = append(q.landed, r)
	} else {
		q.records = append(q.records, r)
	}
	waiting := len(q.records) + len(q.landed)
	q.mu.Unlock()
	switch {
	case waiting >= maxQueue:
		l.Flush()
	case landing, waiting == fullBatch: // Left in place, a stand-in would be worse than no record.
		nudge(q.filled)
		nudge(q.full)
	case waiting == 1:
		nudge(q.filled)
	}
}

// Flush returns when all that was appended would outlast this process, or is
// counted in [Ledger.Lost]. Concurrent callers share a transaction.
func (l *Ledger) Flush() {
	q := &l.queue
	q.writing.Lock()
	defer q.writing.Unlock()
	b := q.take()
	if len(b.records)+len(b.landed)+len(b.standIns) == 0 {
		return
	}

	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := l.write(ctx, outlastsProcess, func(tx *sql.Tx) error { return l.save(ctx, tx, b) })
	if err == nil {
		return
	}
	if lost := q.lost.Add(int64(len(b.records) + q.retry(b.landed))); time.Since(q.warned) > warnEvery {
		q.warned = time.Now()
		l.cfg.Log.Warn("cannot write to the ledger, so calls go on unrecorded", "ledger", l.Name(), "lost", lost, "error", err)
	}
}

// A batch is what one transaction writes.
type batch struct {
	records, landed, standIns []*Record
}

func (q *queue) take() batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := batch{q.records, q.landed, q.dueStandIns()}
	q.records, q.landed = nil, nil
	return b
}

// retry keeps records whose stand-ins would otherwise say that the gateway died,
// and returns how many it has no room for.
func (q *queue) retry(landed []*Record) (dropped int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	kept := landed[:min(len(landed), max(fullBatch-len(q.landed), 0))]
	if q.landed = append(q.landed, kept...); len(kept) > 0 {
		nudge(q.filled)
	}
	return len(landed) - len(kept)
}

func (l *Ledger) save(ctx context.Context, tx *sql.Tx, b batch) error {
	if err := l.db.insert(ctx, tx, slices.Concat(b.records, b.landed)); err != nil {
		return err
	}
	for _, r := range b.landed {
		if err := dropStandIn(ctx, tx, r.ID); err != nil {
			return err
		}
	}
	for _, r := range b.standIns {
		if err := saveStandIn(ctx, tx, r, time.Now().Add(l.cfg.Lease), ""); err != nil {
			return err
		}
	}
	return nil
}

// Lost counts the records that could not be written.
func (l *Ledger) Lost() int64 { return l.queue.lost.Load() }

func (l *Ledger) writeBatches(ctx context.Context) {
	for {
		select {
		case <-l.queue.filled:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(Window):
		case <-l.queue.full:
		case <-ctx.Done():
			return
		}
		l.Flush()
	}
}

// A sighting is a route's calls within one batch.
type sighting struct {
	route       Route
	id          int64
	first, last int64
	schema      json.RawMessage
}

func (db *database) insert(ctx context.Context, tx *sql.Tx, records []*Record) error {
	values := make([]any, 0, len(records)*callColumns)
	routes := map[Route]*sighting{}
	var bytes int64
	for _, r := range records {
		at := r.Time.UnixMicro()
		seen := routes[r.Route]
		if seen == nil {
			seen = &sighting{route: r.Route, id: r.id(), first: at}
			routes[r.Route] = seen
		}
		seen.first, seen.last = min(seen.first, at), max(seen.last, at)
		if r.Schema != nil {
			seen.schema = r.Schema
		}
		detail, err := r.encode()
		if err != nil {
			return err
		}
		bytes += recordBytes(len(detail), len(r.TraceID))
		values = append(values, r.ID, at, seen.id, string(r.Outcome), int64(r.form()), r.Digest,
			r.Duration.Microseconds(), r.UpstreamDuration.Microseconds(), r.TraceID, r.Parent, detail)
	}
	// First, for this row's lock: batches then commit in the order of their seq,
	// which Follow needs, and cannot deadlock on their routes.
	if _, err := tx.ExecContext(ctx, "UPDATE ledger SET bytes = bytes + $1", bytes); err != nil {
		return err
	}
	for _, seen := range routes {
		if err := seen.save(ctx, tx); err != nil {
			return err
		}
	}
	return db.insertCalls(ctx, tx, values)
}

const callColumns = 11

func insertCallsSQL(values int) string {
	var statement strings.Builder
	statement.WriteString("INSERT INTO calls (id, at, route, outcome, form, digest, took, upstream_took, trace_id, parent, detail) VALUES ($1")
	for i := 1; i < values; i++ {
		if i%callColumns == 0 {
			statement.WriteString("), ($")
		} else {
			statement.WriteString(", $")
		}
		statement.WriteString(strconv.Itoa(i + 1))
	}
	return statement.String() + ")"
}

func (db *database) insertCalls(ctx context.Context, tx *sql.Tx, values []any) error {
	if db.rowsPerInsert > 1 {
		for rows := range slices.Chunk(values, db.rowsPerInsert*callColumns) {
			if _, err := tx.ExecContext(ctx, insertCallsSQL(len(rows)), rows...); err != nil {
				return err
			}
		}
		return nil
	}
	statement, err := tx.PrepareContext(ctx, insertCallsSQL(callColumns))
	if err != nil {
		return err
	}
	defer statement.Close()
	for row := range slices.Chunk(values, callColumns) {
		// For each context, SQLite's driver would start a goroutine. The transaction has one.
		if _, err := statement.Exec(row...); err != nil {
			return err
		}
	}
	return nil
}

func (s *sighting) save(ctx context.Context, tx *sql.Tx) error {
	r := s.route
	_, err := tx.ExecContext(ctx, `INSERT INTO routes VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
		ON CONFLICT (route) DO UPDATE SET last_seen = excluded.last_seen WHERE routes.last_seen < excluded.last_seen`,
		s.id, clip(r.Config, 4096), clip(r.Caller, maxName), clip(r.Client, maxName), clip(r.Model, maxName),
		clip(r.Upstream, maxName), clip(r.Tool, maxName), clip(r.Profile, maxName), r.Contract, s.first, s.last)
	if err != nil || s.schema == nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO contracts VALUES ($1, $2, $3)
		ON CONFLICT (contract) DO UPDATE SET last_seen = excluded.last_seen WHERE contracts.last_seen < excluded.last_seen`,
		r.Contract, s.last, []byte(s.schema))
	return err
}

func (d *Detail) encode() (string, error) {
	if reflect.ValueOf(d).Elem().IsZero() {
		return "", nil
	}
	d.clip()
	text, err := json.Marshal(d)
	return string(text), err
}

func (d *Detail) clip() {
	d.CallID, d.Thread, d.Error = clip(d.CallID, maxName), clip(d.Thread, maxName), clip(d.Error, 2000)
}
