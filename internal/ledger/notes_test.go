package ledger

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestANoteIsTakenOnceAndOnlyByItsOwner(t *testing.T) {
	p, note := newPlace(t), Note{"kind", "owner", "id"}
	processes := []*Ledger{p.open(), p.open()}
	check(t, processes[0].PutNote(t.Context(), note, []byte("body"), time.Now().Add(time.Hour)))
	if body, err := processes[1].TakeNote(t.Context(), Note{"kind", "other", "id"}); body != nil || err != nil {
		t.Errorf("another owner got %q, %v", body, err)
	}
	var takers sync.WaitGroup
	var got atomic.Int32
	for i := range 20 {
		takers.Go(func() {
			if body, err := processes[i%2].TakeNote(t.Context(), note); string(body) == "body" || err != nil {
				got.Add(1)
			}
		})
	}
	if takers.Wait(); got.Load() != 1 {
		t.Errorf("%d got the note or an error", got.Load())
	}
}

func TestANoteLastsAsLongAsItWasLastPutFor(t *testing.T) {
	l, note := newPlace(t).open(), Note{ID: "id"}
	for lifetime, want := range map[time.Duration]string{time.Hour: "body", -time.Hour: ""} {
		check(t, l.PutNote(t.Context(), note, []byte("body"), time.Now().Add(lifetime)))
		if body, err := l.ReadNote(t.Context(), note); string(body) != want || err != nil {
			t.Errorf("got %q, %v; want %q", body, err, want)
		}
	}
	check(t, l.prune(t.Context(), time.Now().Add(2*time.Hour)))
	if left, err := l.exec(t.Context(), outlastsProcess, "DELETE FROM notes"); left != 0 || err != nil {
		t.Errorf("%d were left unpruned, %v", left, err)
	}
}
