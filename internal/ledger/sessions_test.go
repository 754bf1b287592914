package ledger

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestASessionValueIsTakenOnceAndOnlyByItsOwner(t *testing.T) {
	p, key := newTestDB(t), SessionKey{"kind", "owner", "id"}
	processes := []*Ledger{p.open(), p.open()}
	check(t, processes[0].Sessions.Put(t.Context(), key, []byte("body"), time.Now().Add(time.Hour)))
	if body, err := processes[1].Sessions.Take(t.Context(), SessionKey{"kind", "other", "id"}); body != nil || err != nil {
		t.Errorf("another owner got %q, %v", body, err)
	}
	var takers sync.WaitGroup
	var got atomic.Int32
	for i := range 20 {
		takers.Go(func() {
			if body, err := processes[i%2].Sessions.Take(t.Context(), key); string(body) == "body" || err != nil {
				got.Add(1)
			}
		})
	}
	takers.Wait()
	if got.Load() != 1 {
		t.Errorf("%d got the value or an error", got.Load())
	}
}

func TestASessionValueLastsAsLongAsItWasLastPutFor(t *testing.T) {
	l, key := newTestDB(t).open(), SessionKey{ID: "id"}
	for lifetime, want := range map[time.Duration]string{time.Hour: "body", -time.Hour: ""} {
		check(t, l.Sessions.Put(t.Context(), key, []byte("body"), time.Now().Add(lifetime)))
		if body, err := l.Sessions.Get(t.Context(), key); string(body) != want || err != nil {
			t.Errorf("got %q, %v; want %q", body, err, want)
		}
	}
	check(t, l.db.prune(t.Context(), time.Now().Add(2*time.Hour)))
	if left, err := l.db.exec(t.Context(), survivesCrash, "DELETE FROM notes"); left != 0 || err != nil {
		t.Errorf("%d were left unpruned, %v", left, err)
	}
}
