package policy

import (
	"fmt"
	"testing"
	"time"
)

func TestLimits(t *testing.T) {
	limits := []Limit{
		{Name: "each", Calls: 2, Period: time.Minute, Match: Match{Upstreams: []string{"web"}}},
		{Name: "caller", Calls: 4, Period: time.Hour, Per: PerCaller, Match: Match{Callers: []string{"a"}}},
		{Name: "tool", Calls: 1, Period: time.Second, Per: PerTool, Match: Match{Tools: []string{"deploy"}}},
	}
	search, fetch, deploy := tool("web", "search"), tool("web", "fetch"), tool("ops", "deploy")
	page := func(uri string) Target { return Target{Kind: Resource, Upstream: "web", Name: uri} }
	var meter Meter
	start := time.Unix(0, 0)
	for i, c := range []struct {
		second  int
		caller  string
		targets []Target
		want    string
	}{
		{0, "a", []Target{search}, " 0s"},
		{0, "a", []Target{fetch, search, search}, "each 30s"}, // all or nothing
		{0, "a", []Target{search}, " 0s"},
		{10, "a", []Target{search}, "each 20s"},
		{10, "b", []Target{search}, " 0s"},
		{10, "a", []Target{fetch}, " 0s"},
		{30, "a", []Target{search}, " 0s"}, // the wait that was named is enough
		{30, "a", []Target{search}, "caller 14m30s"},
		{30, "b", []Target{deploy}, " 0s"},
		{30, "c", []Target{deploy}, "tool 1s"},
		{30, "c", []Target{page("web://1"), page("web://2")}, " 0s"},
		{30, "c", []Target{page("web://3")}, "each 30s"},
	} {
		// A new policy each time, as after a reload.
		view := mustNew(t, nil, limits...).For(Caller{Name: c.caller})
		limit, wait := meter.Take(start.Add(time.Duration(c.second)*time.Second), view, c.targets...)
		if got := fmt.Sprint(limit, " ", wait.Round(time.Millisecond)); got != c.want {
			t.Errorf("step %d: got %q, want %q", i, got, c.want)
		}
	}
}

func TestAMeterForgetsIdleCallers(t *testing.T) {
	p := mustNew(t, nil, Limit{Calls: 1, Period: time.Second})
	var meter Meter
	for i := range 1000 {
		meter.Take(time.Unix(int64(i), 0), p.For(Caller{Name: fmt.Sprint(i)}), tool("u", "t"))
	}
	if len(meter.buckets) > 10 {
		t.Errorf("%d buckets are kept", len(meter.buckets))
	}
}
