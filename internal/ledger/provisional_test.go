package ledger

import (
	"reflect"
	"testing"
	"time"
)

func startCall(t *testing.T, l *Ledger) *Record {
	r := &Record{
		ID: NewID(), Time: time.Now().Add(-Window).Truncate(time.Microsecond), Route: Route{"config", "caller", "client", "model", "upstream", "tool", "strict", "c0ffee"},
		Digest: "d", TraceID: "t", Parent: "p", Detail: Detail{Repairs: []Violation{{Path: "/b"}}, Arguments: []byte(`{"n":9007199254740993}`), Keyed: true},
	}
	l.Calls.RecordStart(r)
	l.Calls.Flush()
	if len(calls(t, l, Filter{})) > 0 {
		t.Error("a call in flight has a record")
	}
	return r
}

func expireProvisional(t *testing.T, l *Ledger) {
	_, err := l.db.exec(t.Context(), survivesCrash, "UPDATE in_flight SET lease_until = 1")
	check(t, err)
}

func wantOnly(t *testing.T, l *Ledger, outcome Outcome) Record {
	t.Helper()
	l.Calls.recordOrphans(t.Context())
	got := calls(t, l, Filter{})
	if len(got) != 1 || got[0].Outcome != outcome {
		t.Fatalf("got %+v, want one record that is %s", got, outcome)
	}
	return got[0]
}

func TestACallWhoseGatewayDiedIsRecordedOnceAsUnknown(t *testing.T) {
	p := newTestDB(t)
	l := p.open()
	want := *startCall(t, l)
	check(t, mustClaim(t, l, aKey(), want.ID).Commit())
	expireProvisional(t, l)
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
	l := newTestDB(t).open()
	claim := mustClaim(t, l, aKey(), startCall(t, l).ID)
	expireProvisional(t, l)
	wantOnly(t, l, NotSent)
	check(t, claim.Commit()) // Its gateway was only suspended.
	expireProvisional(t, l)
	wantOnly(t, l, Unknown)
}

func TestACallThatEndsLeavesOnlyItsOwnRecord(t *testing.T) {
	for name, meanwhile := range map[string]func(*testing.T, *Ledger){
		"nothing happened": func(*testing.T, *Ledger) {},
		"its lease was renewed": func(t *testing.T, l *Ledger) {
			expireProvisional(t, l)
			l.Calls.renewLeases()
			l.Calls.recordOrphans(t.Context())
			if len(calls(t, l, Filter{})) > 0 {
				t.Error("it was taken for dead")
			}
		},
		"its gateway was suspended, twice": func(t *testing.T, l *Ledger) {
			for range 2 {
				expireProvisional(t, l)
				wantOnly(t, l, NotSent)
				l.Calls.renewLeases()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newTestDB(t).open()
			r := startCall(t, l)
			meanwhile(t, l)
			r.Outcome, r.Detail = OK, Detail{}
			l.Calls.Append(r)
			l.Calls.Flush()
			expireProvisional(t, l)
			wantOnly(t, l, OK)
			var bytes int64
			check(t, l.db.reader.QueryRow("SELECT bytes FROM ledger").Scan(&bytes))
			if bytes != recordBytes(0, len(r.TraceID)) {
				t.Errorf("the records count as %d bytes", bytes)
			}
		})
	}
}

func TestARecordThatCouldNotReplaceItsProvisionalRecordIsTriedAgain(t *testing.T) {
	l := newTestDB(t).open()
	r := startCall(t, l)
	rename := func(from, to string) {
		_, err := l.db.exec(t.Context(), survivesCrash, "ALTER TABLE "+from+" RENAME TO "+to)
		check(t, err)
	}
	rename("routes", "away")
	r.Outcome = OK
	l.Calls.Append(r)
	l.Calls.Flush()
	rename("away", "routes")
	l.Calls.Flush()
	expireProvisional(t, l)
	wantOnly(t, l, OK)
	if l.Calls.Lost() != 0 {
		t.Errorf("%d records count as lost", l.Calls.Lost())
	}
}

// The text is a stored format, so it is spelt out here.
func TestAStoredProvisionalRecordIsRead(t *testing.T) {
	l := newTestDB(t).open()
	_, err := l.db.exec(t.Context(), survivesCrash, "INSERT INTO in_flight VALUES ('a1', 1, $1)",
		`{"time":"2126-01-02T03:04:05Z","config":"c","caller":"me","client":"ide","model":"m","upstream":"u","tool":"t","profile":"exact",`+
			`"contract":"c0","outcome":"unknown","digest":"d","trace_id":"tr","parent":"p","error":"e"}`)
	check(t, err)
	got := wantOnly(t, l, Unknown)
	if got.ID+got.Digest+got.TraceID+got.Parent+got.Error != "a1dtrpe" || got.Route != (Route{"c", "me", "ide", "m", "u", "t", "exact", "c0"}) || got.Time.Year() != 2126 {
		t.Errorf("got %+v", got)
	}
}
