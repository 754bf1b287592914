package ledger

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// lock holds the ledger as another process would, until the result is called.
func lock(t *testing.T, p *testDB) (unlock func()) {
	other, err := Open(t.Context(), p.cfg)
	check(t, err)
	tx, err := other.db.writer.Begin()
	for isBusy(err) {
		tx, err = other.db.writer.Begin()
	}
	check(t, err)
	if p.cfg.URL != "" {
		_, err = tx.Exec("LOCK ledger, idempotency_keys, notes IN EXCLUSIVE MODE")
		check(t, err)
	}
	unlock = sync.OnceFunc(func() { check(t, errors.Join(tx.Rollback(), other.Close())) })
	t.Cleanup(unlock)
	return unlock
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

func TestCallersGiveUpTogetherOnALockedLedgerAndNoRecordIsLost(t *testing.T) {
	t.Parallel()
	p := newTestDB(t)
	l := p.open()
	unlock := lock(t, p)
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			id := NewID()
			// Any other error would mean that it sat through a longer timeout.
			if claim, first, err := l.Keys.Claim(t.Context(), Key{Value: id}, id, "digest"); claim != nil || first != nil || !errors.Is(err, errStalled) {
				t.Errorf("got %v, %v, %v", claim, first, err)
			}
			l.Calls.Append(&Record{ID: id, Time: time.Now(), Outcome: Rejected})
			l.Calls.Await()
		})
	}
	callers.Wait()
	if err := l.Check(t.Context()); !errors.Is(err, errStalled) {
		t.Errorf("the check says %v", err)
	}
	if p.cfg.URL == "" {
		l.Calls.Flush() // The lock outlasts a whole attempt.
	}
	unlock()
	eventually(t, "the records are stored", func() bool { return len(calls(t, l, Filter{})) == 50 })
	eventually(t, "the check passes", func() bool { return l.Check(t.Context()) == nil })
}

func TestACallThatEndsDuringALockIsReplayedAndStoredLater(t *testing.T) {
	t.Parallel()
	p := newTestDB(t)
	l, other := p.open(), p.open()
	answered, released := mustClaim(t, l, aKey(), "first"), mustClaim(t, l, Key{Value: "unsent"}, "unsent")
	check(t, errors.Join(answered.Commit(), released.Commit()))
	expireKeyLeases(t, l)
	unlock := lock(t, p)
	if err := answered.Settle(Answered, []byte("1")); !errors.Is(err, errStalled) || released.Release() == nil {
		t.Fatalf("settling gave %v", err)
	}
	wantFirst(t, l, "digest", Answered, "1")
	if _, first, err := other.Keys.Claim(t.Context(), aKey(), "later", "digest"); first != nil || err == nil {
		t.Errorf("another process took the lock for a dead gateway: %+v, %v", first, err)
	}
	unlock()
	mustClaim(t, l, Key{Value: "unsent"}, "again")
	eventually(t, "the answer is stored", func() bool { return len(l.Keys.held(true)) == 0 })
	wantFirst(t, other, "digest", Answered, "1")
}

func TestARemovedLedgerRefusesKeysAndTokens(t *testing.T) {
	p := newSQLiteDB(t)
	l := p.open()
	if err := os.RemoveAll(p.cfg.Dir); err != nil {
		t.Skip("this system does not remove open files:", err)
	}
	for _, state := range []string{"removed", "made anew"} {
		_, _, claimed := l.Keys.Claim(t.Context(), aKey(), "first", "digest")
		_, listed := l.Tokens.List(t.Context())
		for _, err := range []error{claimed, listed, l.db.checkWritable(t.Context())} {
			if err == nil || !strings.Contains(err.Error(), "removed or replaced") {
				t.Errorf("%s: got %v", state, err)
			}
		}
		p.open()
	}
}

func TestAKeyStoredUnderANameIsReplayedOnlyForItsHolder(t *testing.T) {
	l := newTestDB(t).open()
	hoursAgo := func(n int) time.Time { return time.Now().Add(-time.Duration(n) * time.Hour) }
	check(t, l.Tokens.Add(t.Context(), Token{Hash: "old", Name: "me", Created: hoursAgo(6), Expires: hoursAgo(4)}))
	check(t, l.Tokens.Add(t.Context(), Token{Hash: "new", Name: "me", Created: hoursAgo(2)}))
	for maker, at := range map[string]time.Time{"old": hoursAgo(5), "jwt": hoursAgo(3), "new": {}} {
		key, id := Key{Caller: "me", Value: maker}, NewID()
		check(t, mustClaim(t, l, key, id).Settle(Answered, []byte("1")))
		if at.IsZero() { // It has no record, and so goes by its lease.
			_, err := l.db.exec(t.Context(), survivesCrash, "UPDATE idempotency_keys SET lease_until = $1 WHERE call_id = $2", time.Now().UnixMicro(), id)
			check(t, err)
		} else {
			store(t, l, Record{ID: id, Time: at})
		}
		for _, key.Holder = range []string{"old", "jwt", "new"} {
			claim, first, err := l.Keys.Claim(t.Context(), key, NewID(), "digest")
			if own := key.Holder == maker; err != nil || (first != nil) != own || (claim != nil) == own {
				t.Errorf("the key of %s, sent by %s: %v, %+v, %v", maker, key.Holder, claim, first, err)
			}
		}
	}
}

func TestLatestComesInPagesOfBoundedSize(t *testing.T) {
	l := newTestDB(t).open()
	records := make([]Record, pageSize+30)
	for i := range records {
		records[i].Time = time.Now().Truncate(time.Hour) // Ties are broken by the order of writing.
	}
	want := ids(store(t, l, records...))
	for _, limit := range []int{0, 1, pageSize + 10, 5 * pageSize} {
		var got []string
		check(t, l.Calls.Latest(t.Context(), Filter{}, limit, func(page []Record) error {
			if got = append(got, ids(page)...); len(page) > pageSize {
				t.Errorf("a page of %d", len(page))
			}
			return nil
		}))
		if strings.Join(got, " ") != strings.Join(want[max(len(want)-limit, 0):], " ") {
			t.Errorf("with a limit of %d, got %d records, or the wrong ones", limit, len(got))
		}
	}
}
