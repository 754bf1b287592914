package ledger

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Scanned is a record as [Calls.Scan] shows it, and is valid only until the next.
type Scanned struct {
	// Route is the same pointer for all the records that share it.
	*Route
	Outcome            Outcome
	id, digest, detail sql.RawBytes
}

// ID is that of the [Record].
func (s *Scanned) ID() string { return string(s.id) }

// Digest is that of the [Record].
func (s *Scanned) Digest() string { return string(s.digest) }

// Detail decodes the rest of the record, which costs more than scanning it.
func (s *Scanned) Detail() (d Detail, err error) {
	if len(s.detail) == 0 {
		return d, nil
	}
	if err := json.Unmarshal(s.detail, &d, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		return d, fmt.Errorf("record %s is damaged: %w", s.id, err)
	}
	return d, nil
}

// Scan shows the calls of one configuration's callers that f selects, the latest first.
// It ignores f.Before and f.After. A query is open meanwhile, so visit must not wait.
func (c *Calls) Scan(ctx context.Context, config string, f Filter, visit func(*Scanned) error) error {
	routes := map[int64]*Route{}
	err := c.db.each(ctx, "SELECT route, caller, client, model, upstream, tool, profile, contract FROM routes WHERE config = $1", []any{config}, func(rows *sql.Rows) error {
		var id int64
		r := &Route{Config: config}
		err := rows.Scan(&id, &r.Caller, &r.Client, &r.Model, &r.Upstream, &r.Tool, &r.Profile, &r.Contract)
		routes[id] = r
		return err
	})
	if err != nil || len(routes) == 0 {
		return err
	}
	where := f.conditions()
	where.add("c.parent = ''")
	var s Scanned
	var route int64
	query := "SELECT c.route, c.outcome, c.id, c.digest, c.detail FROM calls c" + where.String() + " ORDER BY c.at DESC, c.seq DESC"
	return c.db.each(ctx, query, where.args, func(rows *sql.Rows) error {
		if err := rows.Scan(&route, (*string)(&s.Outcome), &s.id, &s.digest, &s.detail); err != nil {
			return err
		}
		if s.Route = routes[route]; s.Route == nil {
			return nil
		}
		return visit(&s)
	})
}
