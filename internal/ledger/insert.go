package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A routeUsage is when a route was first and last used within one batch.
type routeUsage struct {
	route       Route
	id          int64
	first, last int64
	schema      json.RawMessage
}

// insert stores records, and the routes and contracts that they refer to.
func (db *database) insert(ctx context.Context, tx *sql.Tx, records []*Record) error {
	values := make([]any, 0, len(records)*callColumns)
	routes := map[Route]*routeUsage{}
	var bytes int64
	for _, r := range records {
		at := r.Time.UnixMicro()
		seen := routes[r.Route]
		if seen == nil {
			seen = &routeUsage{route: r.Route, id: r.id(), first: at}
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
	// This comes first because it locks the row: batches then commit in the order of
	// their seq, which Follow needs, and cannot deadlock on their routes.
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

func (s *routeUsage) save(ctx context.Context, tx *sql.Tx) error {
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
