package ledger

import (
	"bytes"
	"errors"
	"testing"
	"time"
)

func TestTasksAreListedForTheirOwnerUntilTheyExpire(t *testing.T) {
	tasks, ctx, later := newTestDB(t).open().Tasks, t.Context(), time.Now().Add(time.Hour)
	for _, key := range []TaskKey{{"a", "2"}, {"a", "1"}, {"a", "3"}, {"b", "4"}} {
		check(t, tasks.Add(ctx, key, []byte(key.ID), later))
	}
	check(t, tasks.Add(ctx, TaskKey{"a", "0"}, []byte("0"), time.Now().Add(-time.Second)))
	for after, want := range map[string]string{"": "12", "2": "3", "3": ""} {
		if got, err := tasks.List(ctx, TaskKey{"a", after}, 2); string(bytes.Join(got, nil)) != want || err != nil {
			t.Errorf("after %q got %q, %v; want %q", after, got, err, want)
		}
	}
	for _, key := range []TaskKey{{"a", "0"}, {"a", "4"}, {"a", "\x00\xff"}} {
		_, reading := tasks.Get(ctx, key)
		if updating := tasks.Update(ctx, key, nil); !errors.Is(reading, ErrNoTask) || !errors.Is(updating, ErrNoTask) {
			t.Errorf("%q: got %v and %v", key, reading, updating)
		}
	}
}

func TestAnUpdateOfATaskIsStoredUnlessItFails(t *testing.T) {
	tasks, ctx, key, later := newTestDB(t).open().Tasks, t.Context(), TaskKey{"a", "1"}, time.Now().Add(time.Hour)
	check(t, tasks.Add(ctx, key, []byte("x"), later))
	for _, failure := range []error{nil, errors.New("refused")} {
		err := tasks.Update(ctx, key, func(body []byte) ([]byte, time.Time, error) { return append(body, 0), later, failure })
		if !errors.Is(err, failure) {
			t.Errorf("got %v, want %v", err, failure)
		}
		if got, err := tasks.Get(ctx, key); string(got) != "x\x00" || err != nil {
			t.Errorf("after %v got %q, %v", failure, got, err)
		}
	}
}

func TestATaskThatChangesProcessesHasOneRecord(t *testing.T) {
	p, ctx := newTestDB(t), t.Context()
	first, second := p.open(), p.open()
	wantInFlight := func(want int) {
		t.Helper()
		var got int
		check(t, first.db.reader.QueryRow("SELECT COUNT(*) FROM in_flight").Scan(&got))
		if got != want {
			t.Errorf("%d calls are in flight, want %d", got, want)
		}
	}
	r := Record{ID: NewID(), Time: time.Now().Add(-time.Minute)}
	first.Calls.RecordStart(&r)
	first.Calls.Flush()
	wantInFlight(1)
	check(t, first.Calls.Disown(ctx, r.ID))
	wantInFlight(0)
	second.Calls.RecordResume(&r)
	second.Calls.Flush()
	wantInFlight(1)
	store(t, second, r)
	wantInFlight(0)
	if got := calls(t, first, Filter{}); len(got) != 1 || got[0].Outcome != OK {
		t.Errorf("got %+v", got)
	}
}
