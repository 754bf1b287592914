package ledger

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestARecordComesBackWhole(t *testing.T) {
	l := newTestDB(t).open()
	want := store(t, l, Record{
		Route:   Route{"config", "caller", "client", "model", "upstream", "tool", "strict", "c0ffee"},
		Outcome: Rejected, Digest: "d", Duration: 3 * time.Millisecond, UpstreamDuration: time.Millisecond,
		TraceID: strings.Repeat("a", 32), Parent: "outer", Schema: []byte(`{"type":"object"}`),
		Detail: Detail{
			Reason: InvalidArguments, Violations: []Violation{{"/a", "unknown-key", "no\x00", "sealing"}}, Omitted: 2,
			Repairs: []Violation{{Path: "/b"}}, Arguments: []byte(`{"n":9007199254740993,"n":1}`), Truncated: true,
			Error: "e", CallID: "call_1", Thread: "t", Keyed: true, FirstID: "f", FirstDigest: "fd",
		},
	})[0]
	got, err := l.Calls.Find(t.Context(), want.ID)
	check(t, err)
	got.Schema, err = l.Calls.Contract(t.Context(), "c0ffee")
	check(t, err)
	got.seq = 0
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestNamesAreMadeToFit(t *testing.T) {
	l := newTestDB(t).open()
	store(t, l, Record{Route: Route{Client: "a\x00\xff", Tool: strings.Repeat("é", 5000)}})
	got := calls(t, l, Filter{})[0]
	if got.Client != "a\uFFFD\uFFFD" || got.Tool != strings.Repeat("é", 100)+"…" || len(calls(t, l, Filter{Tool: got.Tool})) != 1 {
		t.Errorf("got %q and %q", got.Client, got.Tool)
	}
}

func TestFind(t *testing.T) {
	l := newTestDB(t).open()
	trace, calm := strings.Repeat("1", 32), strings.Repeat("2", 32)
	store(t, l, Record{ID: "ab01", Outcome: Rejected, TraceID: trace}, Record{ID: "ab02", TraceID: trace},
		Record{ID: "cd01", Outcome: Denied}, Record{ID: "ef01", TraceID: calm})
	for reference, want := range map[string]string{"ab02": "ab02", "C": "cd01", "": "cd01", trace: "ab01", calm: "ef01"} {
		if got, err := l.Calls.Find(t.Context(), reference); got.ID != want {
			t.Errorf("%q found %q, %v; want %q", reference, got.ID, err, want)
		}
	}
	for _, reference := range []string{"ab03", "%", "a'b", strings.Repeat("3", 32)} {
		if _, err := l.Calls.Find(t.Context(), reference); !errors.Is(err, ErrNotFound) {
			t.Errorf("%q: %v", reference, err)
		}
	}
	if _, err := l.Calls.Find(t.Context(), "ab"); err == nil || !strings.Contains(err.Error(), "ab01, ab02") {
		t.Errorf("an ambiguous prefix: %v", err)
	}
}

func TestFilters(t *testing.T) {
	l := newTestDB(t).open()
	all := store(t, l,
		Record{ID: "a1", Route: Route{Tool: "x", Model: "m", Caller: "p"}, Outcome: Rejected},
		Record{ID: "a2", Route: Route{Tool: "y", Model: "m", Client: "c"}, Parent: "a1"},
		Record{ID: "a3", Route: Route{Tool: "x", Caller: "p"}, Outcome: Unknown})
	for want, f := range map[string]Filter{
		"a3 a2 a1": {}, "a3 a1": {Tool: "x"}, "a1": {Tool: "x", Model: "m", Caller: "p"}, "a3": {Model: Unnamed}, "a2": {Parent: "a1", Client: "c"},
		"a2 a1": {Outcomes: []Outcome{OK, Rejected}}, "a3 a2": {Since: all[1].Time}, "": {Until: all[0].Time},
	} {
		if got := strings.Join(ids(calls(t, l, f)), " "); got != want {
			t.Errorf("%+v gave %q, want %q", f, got, want)
		}
	}
}

func TestPagesMissNoneOfTheCallsOfOneInstant(t *testing.T) {
	l := newTestDB(t).open()
	now := time.Now()
	store(t, l, Record{ID: "a1", Time: now}, Record{ID: "a2", Time: now}, Record{ID: "a3", Time: now})
	if got := ids(calls(t, l, Filter{Before: "a3"})); !slices.Equal(got, []string{"a2", "a1"}) {
		t.Errorf("got %q", got)
	}
}

func TestLaterStopsAtRecovery(t *testing.T) {
	l := newTestDB(t).open()
	mine, theirs := Route{Tool: "x", Client: "me"}, Route{Tool: "x", Client: "them"}
	store(t, l, Record{ID: "a1", Route: mine, Outcome: Rejected}, Record{Route: theirs},
		Record{ID: "a2", Route: mine, Outcome: Rejected}, Record{ID: "a3", Route: mine}, Record{Route: mine})
	first := calls(t, l, Filter{})[4]
	later, err := l.Calls.Later(t.Context(), first, 10)
	if got := ids(later); err != nil || !slices.Equal(got, []string{"a2", "a3"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFollowSeesABatchFromAnotherProcess(t *testing.T) {
	p := newTestDB(t)
	writer, reader := p.open(), p.open()
	store(t, writer, Record{ID: "a1"}, Record{ID: "a2"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got []string
	err := reader.Calls.Follow(ctx, Filter{}, 1, func(records []Record) error {
		if got == nil {
			// It began long ago, and nobody flushes it.
			writer.Calls.Append(&Record{ID: "a3", Time: time.Now().Add(-time.Hour), Outcome: OK})
		}
		if got = append(got, ids(records)...); len(got) > 1 {
			cancel()
		}
		return nil
	})
	if !errors.Is(err, context.Canceled) || !slices.Equal(got, []string{"a2", "a3"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestProcessesMayStartAndWriteTogether(t *testing.T) {
	p := newTestDB(t)
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			l, err := Open(t.Context(), p.cfg)
			if err != nil {
				t.Error(err)
				return
			}
			for i := range 50 {
				l.Calls.Append(&Record{ID: NewID(), Time: time.Now(), Outcome: OK})
				if i%20 == 0 {
					l.Calls.Flush()
				}
			}
			if err := l.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if got := len(calls(t, p.open(), Filter{})); got != 300 {
		t.Errorf("%d records of 300", got)
	}
}

func TestMigrationKeepsRecordsAndShutsOutTheOlder(t *testing.T) {
	p := newTestDB(t)
	l := p.open()
	store(t, l, Record{})
	if l.db.migrate(t.Context(), append(migrations(), "ALTER TABLE calls ADD COLUMN extra TEXT", "not SQL")) == nil {
		t.Fatal("a broken migration passed")
	}
	// It would fail on its column, had the broken one left anything behind.
	check(t, l.db.migrate(t.Context(), append(migrations(), "ALTER TABLE calls ADD COLUMN extra TEXT")))
	if len(calls(t, l, Filter{})) != 1 {
		t.Error("the record is gone")
	}
	if _, err := Start(t.Context(), p.cfg); !errors.Is(err, ErrNewer) {
		t.Errorf("got %v", err)
	}
	if _, _, err := l.Keys.Claim(t.Context(), aKey(), "first", "digest"); !errors.Is(err, ErrNewer) {
		t.Errorf("one that was running already got %v", err)
	}
	l.Calls.Append(&Record{ID: "a1", Time: time.Now()})
	l.Calls.Flush()
	if l.Calls.Lost() != 1 {
		t.Error("one that was running already still writes")
	}
}

func TestPruning(t *testing.T) {
	p := newTestDB(t)
	p.cfg.MaxBytes = 700 * recordBytes(0, 0)
	l := p.open()
	records := make([]Record, 2000)
	records[0].Model = "gone"
	store(t, l, records...)
	check(t, l.db.prune(t.Context(), time.Now()))
	models, err := l.Calls.Models(t.Context())
	if kept := calls(t, l, Filter{}); len(kept) != 700 || kept[0].ID != records[1999].ID || len(models) != 0 || err != nil {
		t.Errorf("by size, kept %d records and the models %v, %v", len(kept), models, err)
	}
	check(t, l.db.prune(t.Context(), records[1990].Time.Add(DefaultMaxAge)))
	if kept := calls(t, l, Filter{}); len(kept) != 10 {
		t.Errorf("by age, kept %d records", len(kept))
	}
}

func TestUpstreamsAreStoppedOnceTheirGatewaysAre(t *testing.T) {
	p := newTestDB(t)
	first, second, console := p.open(), p.open(), p.open()
	for _, l := range []*Ledger{first, second} {
		l.Upstreams.Publish(func() []Upstream {
			return []Upstream{{Config: "c", Name: "files", State: "up", Tools: []Tool{{Name: "read", Definition: []byte("{}")}}}}
		})
		l.Upstreams.flush(t.Context(), time.Now().Add(time.Hour))
	}
	for _, step := range []struct {
		closing *Ledger
		want    string
	}{{second, "up"}, {first, Stopped}} {
		check(t, step.closing.Close())
		got, err := console.Upstreams.List(t.Context())
		if err != nil || len(got) != 1 || got[0].State != step.want || len(got[0].Tools) != 1 {
			t.Fatalf("got %+v, %v; want one that is %s", got, err, step.want)
		}
	}
}
