package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Unnamed stands for a model or a client that gave no name.
const Unnamed = "unknown"

// ErrNotFound means that no record matches.
var ErrNotFound = errors.New("no such call")

// A Filter selects records. Its zero value selects all.
type Filter struct {
	Outcomes []Outcome
	// Model and Client may be [Unnamed].
	Tool, Model, Client, Caller string
	TraceID, Parent             string
	// Since is inclusive, and Until is not.
	Since, Until time.Time
	// Partial lets a name that no call has select the names that contain it, in any letter
	// case. Only [Calls.List], [Calls.Count] and [Calls.Latest] heed it.
	Partial bool
	// Misfit selects the calls that a [Tally] counts as rejected or repaired.
	Misfit bool
	// Before and After select the records that are older, or newer, than the one with that id.
	Before, After string
}

// conditions builds a WHERE clause.
type conditions struct {
	terms []string
	args  []any
}

// add numbers each "?" in term, as PostgreSQL wants.
func (c *conditions) add(term string, args ...any) {
	for _, arg := range args {
		c.args = append(c.args, arg)
		term = strings.Replace(term, "?", "$"+strconv.Itoa(len(c.args)), 1)
	}
	c.terms = append(c.terms, term)
}

func (c *conditions) in(column string, values ...any) {
	c.add(column+" IN (?"+strings.Repeat(", ?", len(values)-1)+")", values...)
}

func (c *conditions) before(r Record) {
	c.add("c.at <= ? AND (c.at < ? OR c.seq < ?)", r.Time.UnixMicro(), r.Time.UnixMicro(), r.seq)
}

func (c *conditions) after(r Record) {
	c.add("c.at >= ? AND (c.at > ? OR c.seq > ?)", r.Time.UnixMicro(), r.Time.UnixMicro(), r.seq)
}

func (c *conditions) String() string {
	if len(c.terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(c.terms, " AND ")
}

// conditions repeats the WHERE of each partial index, without which it is not used.
func (f Filter) conditions() conditions {
	var where conditions
	var terms []string
	var names []any
	for _, by := range f.names() {
		switch column, name := by.column, asStored(*by.name); name {
		case "":
		case Unnamed:
			terms, names = append(terms, column+" IN ('', ?)"), append(names, name)
		default:
			terms, names = append(terms, column+" = ?"), append(names, name)
		}
	}
	if terms != nil {
		where.add("c.route IN (SELECT route FROM routes WHERE "+strings.Join(terms, " AND ")+")", names...)
	}
	if len(f.Outcomes) > 0 {
		outcomes := make([]any, len(f.Outcomes))
		for i, outcome := range f.Outcomes {
			outcomes[i] = string(outcome)
		}
		where.in("c.outcome", outcomes...)
		if !slices.Contains(f.Outcomes, OK) {
			where.add("c.outcome <> 'ok'")
		}
	}
	if f.Misfit {
		where.add("c.form > ?", int(wellFormed))
	}
	if f.TraceID != "" {
		where.add("c.trace_id = ? AND c.trace_id <> ''", clip(f.TraceID, maxName))
	}
	if f.Parent != "" {
		where.add("c.parent = ? AND c.parent <> ''", f.Parent)
	}
	if !f.Since.IsZero() {
		where.add("c.at >= ?", f.Since.UnixMicro())
	}
	if !f.Until.IsZero() {
		where.add("c.at < ?", f.Until.UnixMicro())
	}
	return where
}

// List returns up to limit records, the latest first.
func (c *Calls) List(ctx context.Context, f Filter, limit int) ([]Record, error) {
	where, err := c.matching(ctx, f)
	if err != nil {
		return nil, err
	}
	if f.After == "" {
		return c.query(ctx, where, "c.at DESC, c.seq DESC", limit)
	}
	nearest, err := c.query(ctx, where, "c.at, c.seq", limit)
	slices.Reverse(nearest)
	return nearest, err
}

// Count returns how many records a filter selects.
func (c *Calls) Count(ctx context.Context, f Filter) (int, error) {
	where, err := c.matching(ctx, f)
	if err != nil {
		return 0, err
	}
	return c.count(ctx, where)
}

func (c *Calls) count(ctx context.Context, where conditions) (n int, err error) {
	err = c.db.each(ctx, "SELECT COUNT(*) FROM calls c"+where.String(), where.args, func(rows *sql.Rows) error { return rows.Scan(&n) })
	return n, err
}

// matching is [Filter.conditions] with those that take a query.
func (c *Calls) matching(ctx context.Context, f Filter) (conditions, error) {
	where, err := c.matchingNames(ctx, f)
	if err != nil {
		return where, err
	}
	if f.Before != "" {
		last, err := c.Find(ctx, f.Before)
		if err != nil {
			return where, err
		}
		where.before(last)
	}
	if f.After != "" {
		first, err := c.Find(ctx, f.After)
		if err != nil {
			return where, err
		}
		where.after(first)
	}
	return where, nil
}

// query picks its rows before it joins them, so that the index decides the cost.
func (c *Calls) query(ctx context.Context, where conditions, order string, limit int) ([]Record, error) {
	query := fmt.Sprintf(`SELECT c.seq, c.id, c.at, c.outcome, c.digest, c.took, c.upstream_took, c.trace_id, c.parent, c.detail,
			r.config, r.caller, r.client, r.model, r.upstream, r.tool, r.profile, r.contract
		FROM (SELECT c.seq FROM calls c%s ORDER BY %s LIMIT %d) page
		JOIN calls c ON c.seq = page.seq JOIN routes r ON r.route = c.route ORDER BY %[2]s`, where.String(), order, limit)
	var records []Record
	err := c.db.each(ctx, query, where.args, func(rows *sql.Rows) error {
		var r Record
		var at, took, upstreamTook int64
		var detail []byte
		if err := rows.Scan(&r.seq, &r.ID, &at, &r.Outcome, &r.Digest, &took, &upstreamTook, &r.TraceID, &r.Parent, &detail,
			&r.Config, &r.Caller, &r.Client, &r.Model, &r.Upstream, &r.Tool, &r.Profile, &r.Contract); err != nil {
			return err
		}
		r.Time, r.Duration, r.UpstreamDuration = time.UnixMicro(at), time.Duration(took)*time.Microsecond, time.Duration(upstreamTook)*time.Microsecond
		if len(detail) > 0 {
			if err := json.Unmarshal(detail, &r.Detail); err != nil {
				return fmt.Errorf("record %s is damaged: %w", r.ID, err)
			}
		}
		records = append(records, r)
		return nil
	})
	return records, err
}

// An AmbiguousError lists some of the records whose ids share a prefix.
type AmbiguousError struct{ IDs []string }

func (e *AmbiguousError) Error() string {
	return "several calls have ids that start so, among them " + strings.Join(e.IDs, ", ") + "; give more digits"
}

const traceIDLength = 32

var hexWord = regexp.MustCompile(`\b[0-9a-f]{4,}\b`)

// idIn finds an id among the words and punctuation that were copied with it.
func idIn(text string) (id string, ok bool) {
	text = strings.ToLower(text)
	if strings.Trim(text, "0123456789abcdef") == "" {
		return text, true
	}
	for _, word := range hexWord.FindAllString(text, -1) {
		if len(word) >= len(id) {
			id = word
		}
	}
	return id, id != ""
}

// Find returns the record that has an id or a prefix of one. For a trace id it
// returns the trace's latest rejection, or else its latest call; for "", the
// latest rejection of all. Other text may stand around the id.
func (c *Calls) Find(ctx context.Context, reference string) (Record, error) {
	reference, ok := idIn(reference)
	if !ok {
		return Record{}, ErrNotFound
	}
	var found []Record
	var err error
	if reference == "" || len(reference) == traceIDLength {
		found, err = c.List(ctx, Filter{TraceID: reference, Outcomes: []Outcome{Rejected, Denied}}, 1)
		if err == nil && len(found) == 0 && reference != "" {
			found, err = c.List(ctx, Filter{TraceID: reference}, 1)
		}
	} else {
		var where conditions
		where.add("c.id >= ? AND c.id < ?", reference, reference+"g")
		found, err = c.query(ctx, where, "c.id", 3)
	}
	switch {
	case err != nil:
		return Record{}, err
	case len(found) == 0:
		return Record{}, ErrNotFound
	case len(found) == 1:
		return found[0], nil
	}
	ambiguous := &AmbiguousError{}
	for _, r := range found {
		ambiguous.IDs = append(ambiguous.IDs, r.ID)
	}
	return Record{}, ambiguous
}

// Later returns the same caller's next calls to the tool of r, the earliest
// first, up to and including the first whose arguments were not refused.
func (c *Calls) Later(ctx context.Context, r Record, limit int) ([]Record, error) {
	later, err := c.query(ctx, retriesOf(r), "c.at, c.seq", limit)
	if i := slices.IndexFunc(later, func(r Record) bool { return !r.Refused() }); i >= 0 {
		later = later[:i+1]
	}
	return later, err
}

// Recovery returns the first of the same caller's next calls to the tool of r that
// was not refused, or nil, and how many were refused before it.
func (c *Calls) Recovery(ctx context.Context, r Record) (recovery *Record, refused int, err error) {
	passed, earlier := retriesOf(r), retriesOf(r)
	passed.add("c.outcome NOT IN (?, ?)", string(Rejected), string(Denied))
	first, err := c.query(ctx, passed, "c.at, c.seq", 1)
	if err != nil {
		return nil, 0, err
	}
	if len(first) > 0 {
		recovery = &first[0]
		earlier.before(first[0])
	}
	refused, err = c.count(ctx, earlier)
	return recovery, refused, err
}

func retriesOf(r Record) conditions {
	var where conditions
	where.add("c.route IN (SELECT route FROM routes WHERE tool = ? AND config = ? AND caller = ? AND client = ? AND model = ?) AND c.parent = ''",
		r.Tool, r.Config, r.Caller, r.Client, r.Model)
	where.after(r)
	return where
}

// Refused reports whether the gateway rejected or denied the call.
func (r *Record) Refused() bool { return r.Outcome == Rejected || r.Outcome == Denied }

// Contract returns the schema that has a digest, or nil if it was not kept.
func (c *Calls) Contract(ctx context.Context, digest string) (json.RawMessage, error) {
	var schema []byte
	err := c.db.each(ctx, "SELECT body FROM contracts WHERE contract = $1", []any{digest}, func(rows *sql.Rows) error { return rows.Scan(&schema) })
	return schema, err
}
