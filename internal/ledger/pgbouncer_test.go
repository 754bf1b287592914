package ledger

import (
	"sync"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/pgtest"
)

func TestReplicasShareTheSessionsOfPgBouncer(t *testing.T) {
	skipInPostgresRun(t)
	t.Parallel()
	p := &testDB{t, Config{URL: pgtest.New(t).PgBouncer(3), Lease: time.Hour}}
	replicas := []*Ledger{p.open(), p.open()}
	check(t, replicas[0].Tokens.Add(t.Context(), Token{Hash: "h", Name: "me", Created: time.Now()}))
	var callers sync.WaitGroup
	for i := range 6 {
		callers.Go(func() {
			l, other := replicas[i%2], replicas[1-i%2]
			for range 5 {
				r := &Record{ID: NewID(), Time: time.Now(), Outcome: OK, Detail: Detail{Keyed: true}}
				key, session := Key{Caller: "me", Holder: "h", Value: r.ID}, SessionKey{ID: r.ID}
				l.Calls.RecordStart(r)
				claim := mustClaim(t, l, key, r.ID)
				check(t, claim.Commit())
				check(t, claim.Settle(Answered, []byte("1")))
				if _, first, err := other.Keys.Claim(t.Context(), key, NewID(), "digest"); err != nil || first == nil || string(first.Answer) != "1" {
					t.Errorf("the repeat got %+v, %v", first, err)
				}
				check(t, l.Sessions.Put(t.Context(), session, []byte("s"), time.Now().Add(time.Hour)))
				if body, err := other.Sessions.Take(t.Context(), session); err != nil || string(body) != "s" {
					t.Errorf("the session is %q, %v", body, err)
				}
				l.Calls.Append(r)
				l.Calls.Flush()
			}
		})
	}
	callers.Wait()
	l := replicas[0]
	check(t, l.db.prune(t.Context(), time.Now()))
	check(t, l.Check(t.Context()))
	if n := len(calls(t, l, Filter{})); n != 30 {
		t.Errorf("%d records of 30", n)
	}
	for range 3 {
		var left int
		check(t, l.db.reader.QueryRow(`SELECT (SELECT COUNT(*) FROM pg_prepared_statements) + (SELECT COUNT(*) FROM pg_settings
			WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding'))`).Scan(&left))
		if left > 0 {
			t.Errorf("%d statements or settings were left in a session that other programs may get", left)
		}
	}
}
