package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
)

// pageSize is how many records are in memory at once. No query stays open while
// they are shown, since a reader that is paused would keep the log from shrinking.
const pageSize = 1000

// Latest shows the latest records, up to limit, a page at a time and the earliest first.
func (c *Calls) Latest(ctx context.Context, f Filter, limit int, show func([]Record) error) error {
	newest, err := c.newest(ctx)
	if err != nil {
		return err
	}
	return c.latestUpTo(ctx, f, newest, limit, show)
}

// newest returns the number of the record that was written last.
func (c *Calls) newest(ctx context.Context) (seq int64, err error) {
	err = c.db.each(ctx, "SELECT COALESCE(MAX(seq), 0) FROM calls", nil, func(rows *sql.Rows) error { return rows.Scan(&seq) })
	return seq, err
}

func (c *Calls) latestUpTo(ctx context.Context, f Filter, newest int64, limit int, show func([]Record) error) error {
	where, err := c.matching(ctx, f)
	if err != nil {
		return err
	}
	where.add("c.seq + 0 <= ?", newest) // The sum keeps this term from choosing the index.
	// The pages begin after the latest record that is left out.
	at, seq := int64(math.MinInt64), int64(0)
	err = c.db.each(ctx, fmt.Sprintf("SELECT c.at, c.seq FROM calls c%s ORDER BY c.at DESC, c.seq DESC LIMIT 1 OFFSET %d", where.String(), limit),
		where.args, func(rows *sql.Rows) error { return rows.Scan(&at, &seq) })
	for err == nil {
		rest := conditions{slices.Clone(where.terms), slices.Clone(where.args)}
		rest.add("c.at >= ? AND (c.at > ? OR c.seq > ?)", at, at, seq)
		slices.Reverse(rest.terms) // Of two bounds on the time, SQLite seeks to the first.
		var page []Record
		if page, err = c.query(ctx, rest, "c.at, c.seq", pageSize); err != nil || len(page) == 0 {
			break
		}
		last := page[len(page)-1]
		at, seq, err = last.Time.UnixMicro(), last.seq, show(page)
	}
	return err
}

// Follow is [Calls.Latest], and then shows each new record as it is written, until ctx ends.
func (c *Calls) Follow(ctx context.Context, f Filter, latest int, show func([]Record) error) error {
	seen, err := c.newest(ctx)
	if err == nil {
		err = c.latestUpTo(ctx, f, seen, latest, show)
	}
	for err == nil {
		var records []Record
		if records, seen, err = c.writtenAfter(ctx, f, seen); err == nil {
			err = show(records)
		}
		if err == nil && len(records) < pageSize {
			err = sleep(ctx, Window)
		}
	}
	return err
}

// writtenAfter returns a page in the order of writing, since a long call is
// written long after its time, and the number to go on from.
func (c *Calls) writtenAfter(ctx context.Context, f Filter, seen int64) ([]Record, int64, error) {
	newest, err := c.newest(ctx)
	if err != nil || newest == seen {
		return nil, seen, err
	}
	where := f.conditions()
	where.add("c.seq > ? AND c.seq <= ?", seen, newest)
	records, err := c.query(ctx, where, "c.seq", pageSize)
	if len(records) == pageSize {
		newest = records[pageSize-1].seq
	}
	return records, newest, err
}
