package ledger

import (
	"reflect"
	"testing"
	"time"
)

func TestTallies(t *testing.T) {
	l := newTestDB(t).open()
	edit, read := Route{Model: "m", Tool: "edit", Contract: "c"}, Route{Model: "m", Tool: "read", Contract: "c"}
	invented := []Violation{{Path: "/a/0/dry_run", Rule: "unknown-key"}, {Path: "/a/1/dry_run", Rule: "unknown-key"}, {Path: "/n", Rule: "wrong-type"}}
	bad := Record{Route: edit, Outcome: Rejected, Detail: Detail{Reason: InvalidArguments, Violations: invented}}
	store(t, l,
		// One run of four, which a call to another tool does not end.
		bad, bad, Record{Route: read}, bad, bad, Record{Route: edit, Outcome: UpstreamError},
		bad, Record{Route: edit, Outcome: Repaired, Detail: Detail{Repairs: []Violation{{Path: "/Path", Rule: "key-renamed"}}}},
		Record{Route: edit, Outcome: Denied}, bad,
		// None of these says anything of the model.
		Record{Route: edit, Outcome: Replayed}, Record{Route: edit, Parent: "outer"}, Record{Route: Route{Model: "m"}, Outcome: Rejected},
		Record{Route: edit, Outcome: Unknown, Detail: Detail{FirstID: "lost"}},
		Record{Route: Route{Tool: "edit", Contract: "c"}})
	got, err := l.Calls.Tallies(t.Context(), Filter{}, func(r Route) string { return r.Model })
	want := []Tally{
		{Name: "m", Calls: 10, Rejected: 6, Repaired: 1, Retried: 5, Recovered: 1, Runs: 1, Invented: map[string]int{"dry_run": 6, "Path": 1}},
		{Name: Unnamed, Calls: 1, Invented: map[string]int{}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v, %v\nwant %+v", got, err, want)
	}
}

// BenchmarkAppend is the processor time of recording an ordinary call, writing included.
func BenchmarkAppend(b *testing.B) {
	l := newTestDB(b).open()
	route := Route{"project/mcpgate.yaml", Local, "editor", "model", "files", "files__read", "strict", Digest(nil)}
	for b.Loop() {
		l.Calls.Append(&Record{ID: NewID(), Time: time.Now(), Route: route, Outcome: OK, Digest: Digest([]byte(`{"path":"a/b.txt","head":10}`))})
	}
}
