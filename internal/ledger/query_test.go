package ledger

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAPartOfANameSelectsUnlessItIsAWholeName(t *testing.T) {
	l := newTestDB(t).open()
	store(t, l, Record{Route: Route{Model: "gpt-5"}}, Record{Route: Route{Model: "gpt-5-mini"}}, Record{Route: Route{Model: "a_b"}})
	for name, want := range map[string]int{"gpt-5": 1, "GPT": 2, "mini": 1, "_": 1, "%": 0, `\`: 0} {
		if got, err := l.Calls.Count(t.Context(), Filter{Model: name, Partial: true}); got != want || err != nil {
			t.Errorf("%q selects %d, %v; want %d", name, got, err, want)
		}
	}
}

func TestAPartOfANameSelectsInAnyAlphabetAndCase(t *testing.T) {
	l := newTestDB(t).open()
	store(t, l, Record{Route: Route{Caller: "Émile", Model: "gpt-5"}}, Record{Route: Route{Caller: "Émile", Model: "other"}}, Record{Route: Route{Caller: "Жанна"}})
	for name, want := range map[string]int{"Émi": 2, "émi": 2, "ÉMILE": 2, "жАН": 1, "emi": 0} {
		if got := calls(t, l, Filter{Caller: name, Partial: true}); len(got) != want {
			t.Errorf("%q selects %d, want %d", name, len(got), want)
		}
	}
	if got := calls(t, l, Filter{Caller: "émi", Model: "GPT", Partial: true, Since: time.Now().Add(-time.Hour)}); len(got) != 1 {
		t.Errorf("two parts select %d", len(got))
	}
}

func TestALongNameSelectsAsItWasSentAndAsItIsShown(t *testing.T) {
	l, long := newTestDB(t).open(), strings.Repeat("é", maxName)
	store(t, l, Record{Route: Route{Model: long}})
	for _, name := range []string{long, calls(t, l, Filter{})[0].Model} {
		if got := calls(t, l, Filter{Model: name}); len(got) != 1 || !(Filter{Model: name}).SelectsRoute(&got[0].Route) {
			t.Errorf("the name of %d bytes selects %d", len(name), len(got))
		}
	}
}

func TestRecoveryIsTheFirstLaterCallThatWasNotRefused(t *testing.T) {
	l, route := newTestDB(t).open(), Route{Tool: "edit", Caller: "a"}
	all := store(t, l, Record{Route: route, Outcome: Rejected}, Record{Route: route, Outcome: Denied}, Record{Route: Route{Tool: "edit", Caller: "b"}},
		Record{Route: route}, Record{Route: route, Outcome: Rejected}, Record{Route: route, Outcome: Rejected})
	for from, want := range map[int]string{0: all[3].ID, 4: ""} {
		r, err := l.Calls.Find(t.Context(), all[from].ID)
		check(t, err)
		got, refused, err := l.Calls.Recovery(t.Context(), r)
		if cmp.Or(got, &Record{}).ID != want || refused != 1 || err != nil {
			t.Errorf("from call %d: got %+v after %d refusals, %v", from, got, refused, err)
		}
	}
}

func TestAListContinuesTowardsNewerCalls(t *testing.T) {
	l := newTestDB(t).open()
	store(t, l, make([]Record, 6)...)
	all := ids(calls(t, l, Filter{}))
	got, err := l.Calls.List(t.Context(), Filter{After: all[4]}, 2)
	if !slices.Equal(ids(got), all[2:4]) || err != nil {
		t.Errorf("got %v, %v; want %v", ids(got), err, all[2:4])
	}
}

func TestAnIDIsFoundAsItWasPasted(t *testing.T) {
	for pasted, want := range map[string]string{
		"7C89": "7c89", "rejection 7c89…": "7c89", "7c89aa00bb11cc22)": "7c89aa00bb11cc22", " `7c89aa`. ": "7c89aa",
		"bad face value 2026 (rejection 7c89aa00bb11cc22)":        "7c89aa00bb11cc22",
		"00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01": "4bf92f3577b34da6a3ce929d0e0e4736",
		"a rejection": "", "toolu_01ab": "",
	} {
		if got, ok := idIn(pasted); got != want || ok != (want != "") {
			t.Errorf("in %q got %q, want %q", pasted, got, want)
		}
	}
}

func TestATimeIsReadAsItWasPrinted(t *testing.T) {
	now := time.Date(2026, 1, 5, 12, 0, 0, 0, time.FixedZone("CET", 3600))
	for text, want := range map[string]string{
		"2026-01-02 15:04:05 CET": "2026-01-02T14:04:05Z", "2026-01-02 15:04 utc": "2026-01-02T15:04:00Z",
		"Jan  2 15:04:05": "2026-01-02T14:04:05Z", "dec 30 15:04:05": "2025-12-30T14:04:05Z", "2026-01-02 15:04:05 PST": "",
	} {
		got, err := ParseTime(text, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format(time.RFC3339) != want {
			t.Errorf("%q: got %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestAnUpstreamIsDownWhileAnyGatewayFindsItSo(t *testing.T) {
	p := newTestDB(t)
	gateways := map[string]*Ledger{"down": p.open(), "up": p.open()}
	for i, state := range []string{"down", "up", "down", "up"} {
		us := gateways[state].Upstreams
		us.Publish(func() []Upstream { return []Upstream{{Config: "c", Name: "files", State: state}} })
		us.flush(t.Context(), time.Now().Add(time.Duration(i+1)*time.Hour))
		got, err := us.List(t.Context())
		if err != nil || len(got) != 1 || got[0].State != "down" || got[0].Down != 1 || got[0].Gateways != min(i+1, 2) {
			t.Fatalf("step %d: got %+v, %v", i, got, err)
		}
	}
}
