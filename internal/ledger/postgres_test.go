package ledger

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/pgtest"
)

// postgresVariable has newTestDB use the server that it names.
const postgresVariable = "MCPGATE_TEST_POSTGRES"

func skipInPostgresRun(t *testing.T) {
	if os.Getenv(postgresVariable) != "" {
		t.Skip("the outer run has this test")
	}
}

// The binary runs itself again, so that no test can be left out of the list.
func TestEveryTestAgainOnPostgreSQL(t *testing.T) {
	skipInPostgresRun(t)
	self, err := os.Executable()
	check(t, err)
	again := exec.CommandContext(t.Context(), self, "-test.timeout=5m")
	again.Env = append(os.Environ(), postgresVariable+"="+pgtest.New(t).URL())
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestAStoppedPostgreSQLRefusesKeysUntilItReturns(t *testing.T) {
	skipInPostgresRun(t)
	server, log := pgtest.New(t), &mcptest.Log{}
	p := &testDB{t, Config{URL: server.URL(), Lease: time.Hour, Log: log.Logger()}}
	if _, err := OpenExisting(t.Context(), p.cfg); !errors.Is(err, ErrNoLedger) {
		t.Errorf("reading an empty database: %v", err)
	}
	l := p.open()
	check(t, mustClaim(t, l, aKey(), "first").Settle(Answered, []byte("1")))

	server.Stop()
	startedMeanwhile := p.open()
	for _, l := range []*Ledger{l, startedMeanwhile} {
		claim, _, err := l.Keys.Claim(t.Context(), Key{Value: "new"}, NewID(), "digest")
		if claim != nil || err == nil || !strings.Contains(err.Error(), server.Address) || strings.Contains(err.Error()+log.String(), server.Password) {
			t.Errorf("claimed %v, %v, and logged %s", claim, err, log)
		}
	}
	server.Start()
	wantFirst(t, l, "digest", Answered, "1")
	mustClaim(t, startedMeanwhile, Key{Value: "new"}, NewID())

	// Nor does a restart that nobody noticed cost a record.
	server.Stop()
	server.Start()
	store(t, startedMeanwhile, Record{})
}

func TestFollowMissesNothingThatProcessesWriteAtOnce(t *testing.T) {
	p := newTestDB(t)
	reader := p.open()
	var writers sync.WaitGroup
	for _, size := range []int{1, 3, 300} {
		l := p.open()
		writers.Go(func() {
			for i := range 300 {
				l.Calls.Append(&Record{ID: NewID(), Time: time.Now(), Outcome: OK})
				if (i+1)%size == 0 {
					l.Calls.Flush()
				}
			}
		})
	}
	// What Follow counts on: no record appears behind one that was already seen.
	ctx, done := context.WithCancel(t.Context())
	go func() { writers.Wait(); done() }()
	for last := false; !last; {
		last = ctx.Err() != nil
		var count, newest int
		check(t, reader.db.reader.QueryRow("SELECT COUNT(*), COALESCE(MAX(seq), 0) FROM calls").Scan(&count, &newest))
		if count != newest || last && count != 900 {
			t.Errorf("%d records, of which the newest is number %d", count, newest)
			<-ctx.Done()
			return
		}
	}
}

func TestABadURLIsNeverQuoted(t *testing.T) {
	for _, url := range []string{
		"mysql://u:hunter2@db/x", "host=db password=hunter2", "postgres://u:hunter2@db:port/x", "postgres://u:1/hunter2@db/x",
		"postgres://u:a@hunter2@db/x", "postgres://u:hunter2%@db/x", "postgres://db/x?password=hunter2&sslmode=on",
		"postgres://u:hunter2@db/x?sslmode=verify-full&sslrootcert=absent.pem",
	} {
		if err := CheckURL(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
	check(t, CheckURL("postgresql://u:a%2Fb@one:5432,two:5432/x?target_session_attrs=read-write"))
}

func TestAMigrationWaitsForARunningWriter(t *testing.T) {
	if os.Getenv(postgresVariable) == "" {
		t.Skip("SQLite has one lock, so this is for the run on PostgreSQL")
	}
	p := newTestDB(t)
	older, newer := p.open(), p.open()
	var migrating sync.WaitGroup
	defer migrating.Wait()
	check(t, older.db.write(t.Context(), survivesCrash, func(tx *sql.Tx) error {
		_, err := lockLedger(t.Context(), tx)
		check(t, err)
		migrating.Go(func() {
			if err := newer.db.migrate(t.Context(), append(migrations(), "ALTER TABLE calls ADD COLUMN extra TEXT")); err != nil {
				t.Error(err)
			}
		})
		for waiting := false; !waiting && !t.Failed(); time.Sleep(time.Millisecond) {
			check(t, tx.QueryRow(`SELECT EXISTS (SELECT 1 FROM pg_locks held JOIN pg_locks wanted USING (pid)
				WHERE held.locktype = 'advisory' AND NOT wanted.granted)`).Scan(&waiting))
		}
		return older.db.insert(t.Context(), tx, []*Record{{ID: NewID(), Time: time.Now(), Outcome: OK}})
	}))
}
