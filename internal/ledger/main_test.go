package ledger

import (
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcpgate/mcpgate/internal/pgtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A testDB is an empty database. Each ledger opened there stands for a process.
type testDB struct {
	tb  testing.TB
	cfg Config
}

// newTestDB is the one place where the tests choose a database.
func newTestDB(tb testing.TB) *testDB {
	if url := os.Getenv(postgresVariable); url != "" {
		return &testDB{tb, Config{URL: pgtest.Schema(tb, url), Lease: time.Hour}}
	}
	return &testDB{tb, Config{Dir: tb.TempDir(), Lease: time.Hour}}
}

func (p *testDB) open() *Ledger {
	p.tb.Helper()
	l, err := Start(p.tb.Context(), p.cfg)
	check(p.tb, err)
	p.tb.Cleanup(func() { check(p.tb, l.Close()) })
	return l
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// store writes records a second apart, filling in what they leave out.
func store(tb testing.TB, l *Ledger, records ...Record) []Record {
	tb.Helper()
	start := time.Now().Add(-time.Duration(len(records)) * time.Second).Truncate(time.Microsecond)
	for i := range records {
		r := &records[i]
		if r.ID == "" {
			r.ID = NewID()
		}
		if r.Time.IsZero() {
			r.Time = start.Add(time.Duration(i) * time.Second)
		}
		if r.Outcome == "" {
			r.Outcome = OK
		}
		l.Calls.Append(new(*r))
	}
	l.Calls.Flush()
	if l.Calls.Lost() > 0 {
		tb.Fatalf("lost %d records", l.Calls.Lost())
	}
	return records
}

func ids(records []Record) []string {
	var ids []string
	for _, r := range records {
		ids = append(ids, r.ID)
	}
	return ids
}

func calls(tb testing.TB, l *Ledger, f Filter) []Record {
	tb.Helper()
	records, err := l.Calls.List(tb.Context(), f, 10_000)
	check(tb, err)
	return records
}
