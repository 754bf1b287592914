package ledger

import (
	"reflect"
	"testing"
	"time"
)

func departed(t *testing.T, l *Ledger) *Record {
	r := &Record{
		ID: NewID(), Time: time.Now().Add(-Window).Truncate(time.Microsecond), Route: Route{"config", "caller", "client", "model", "upstream", "tool", "strict", "c0ffee"},
		Digest: "d", TraceID: "t", Parent: "p", Detail: Detail{Repairs: []Violation{{Path: "/b"}}, Arguments: []byte(`{"n":9007199254740993}`), Keyed: true},
	}
	l.Depart(r)
	if l.Flush(); len(calls(t, l, Filter{})) > 0 {
		t.Error("a call in flight has a record")
	}
	return r
}

func lapse(t *testing.T, l *Ledger) {
	_, err := l.exec(t.Context(), outlastsProcess, "UPDATE in_flight SET lease_until = 1")
	check(t, err)
}

func wantOnly(t *testing.T, l *Ledger, outcome Outcome) Record {
	t.Helper()
	l.recordOrphans(t.Context())
	got := calls(t, l, Filter{})
	if len(got) != 1 || got[0].Outcome != outcome {
		t.Fatalf("got %+v, want one record that is %s", got, outcome)
	}
	return got[0]
}

func TestACallWhoseGatewayDiedIsRecordedOnceAsUnknown(t *testing.T) {
	p := newPlace(t)
	l := p.open()
	want := *departed(t, l)
	check(t, mustClaim(t, l, aKey(), want.ID).Commit())
	lapse(t, l)
	command, err := OpenExisting(t.Context(), p.cfg)
	check(t, err)
	defer command.Close()
	if len(calls(t, command, Filter{})) != 1 {
		t.Error("a command that opens the ledger does not see the call")
	}
	got := wantOnly(t, p.open(), Unknown)
	want.Outcome, want.Error, want.seq = Unknown, got.Error, got.seq
	if !reflect.DeepEqual(got, want) || got.Error == "" {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestAKeyedCallIsNotSentUntilItIsCommitted(t *testing.T) {
	l := newPlace(t).open()
	claim := mustClaim(t, l, aKey(), departed(t, l).ID)
	lapse(t, l)
	wantOnly(t, l, NotSent)
	check(t, claim.Commit()) // Its gateway was only asleep.
	lapse(t, l)
	wantOnly(t, l, Unknown)
}

func TestACallThatEndsLeavesOnlyItsOwnRecord(t *testing.T) {
	for name, meanwhile := range map[string]func(*testing.T, *Ledger){
		"nothing happened": func(*testing.T, *Ledger) {},
		"its lease was renewed": func(t *testing.T, l *Ledger) {
			lapse(t, l)
			l.renewFlights()
			if l.recordOrphans(t.Context()); len(calls(t, l, Filter{})) > 0 {
				t.Error("it was taken for dead")
			}
		},
		"its gateway slept, twice": func(t *testing.T, l *Ledger) {
			for range 2 {
				lapse(t, l)
				wantOnly(t, l, NotSent)
				l.renewFlights()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newPlace(t).open()
			r := departed(t, l)
			meanwhile(t, l)
			r.Outcome, r.Detail = OK, Detail{}
			l.Append(r)
			l.Flush()
			lapse(t, l)
			wantOnly(t, l, OK)
			var bytes int64
			if check(t, l.db.reader.QueryRow("SELECT bytes FROM ledger").Scan(&bytes)); bytes != recordBytes(0, len(r.TraceID)) {
				t.Errorf("the records count as %d bytes", bytes)
			}
		})
	}
}

func TestARecordThatCouldNotReplaceItsStandInIsTriedAgain(t *testing.T) {
	l := newPlace(t).open()
	r := departed(t, l)
	rename := func(from, to string) {
		_, err := l.exec(t.Context(), outlastsProcess, "ALTER TABLE "+from+" RENAME TO "+to)
		check(t, err)
	}
	rename("routes", "away")
	r.Outcome = OK
	l.Append(r)
	l.Flush()
	rename("away", "routes")
	l.Flush()
	lapse(t, l)
	if wantOnly(t, l, OK); l.Lost() != 0 {
		t.Errorf("%d records count as lost", l.Lost())
	}
}

// The text is a stored format, so it is spelt out here.
func TestAStoredStandInIsRead(t *testing.T) {
	l := newPlace(t).open()
	_, err := l.exec(t.Context(), outlastsProcess, "INSERT INTO in_flight VALUES ('a1', 1, $1)",
		`{"time":"2126-01-02T03:04:05Z","config":"c","caller":"me","client":"ide","model":"m","upstream":"u","tool":"t","profile":"exact",`+
			`"contract":"c0","outcome":"unknown","digest":"d","trace_id":"tr","parent":"p","error":"e"}`)
	check(t, err)
	got := wantOnly(t, l, Unknown)
	if got.ID+got.Digest+got.TraceID+got.Parent+got.Error != "a1dtrpe" || got.Route != (Route{"c", "me", "ide", "m", "u", "t", "exact", "c0"}) || got.Time.Year() != 2126 {
		t.Errorf("got %+v", got)
	}
}
