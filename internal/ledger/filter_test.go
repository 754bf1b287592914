package ledger

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// Each query puts its own parameters before or after those of the filter, so each is run with every field.
func TestEveryQueryHeedsEveryFieldOfAFilter(t *testing.T) {
	l, ctx := newTestDB(t).open(), t.Context()
	route := func(name string) Route {
		return Route{Config: "c", Caller: name, Client: name, Model: name, Upstream: "u", Tool: name, Contract: "digest"}
	}
	start := time.Now().Add(-time.Hour).Truncate(time.Second)
	all := store(t, l,
		Record{Route: route("a"), Time: start, TraceID: "trace-a", Digest: "a"},
		Record{Route: route("b"), Time: start.Add(time.Minute), TraceID: "trace-b", Digest: "b", Outcome: Rejected, Detail: Detail{Reason: InvalidArguments}})
	l.Upstreams.Publish(func() []Upstream {
		return []Upstream{{Config: "c", Name: "u", State: "up", Tools: []Tool{{Name: "a"}, {Name: "b"}, {Name: "new", Withheld: true}}}}
	})
	l.Upstreams.flush(ctx, time.Now().Add(time.Hour))

	for _, c := range []struct {
		filter Filter
		want   string
	}{
		{Filter{}, "ab"}, {Filter{Tool: "a"}, "a"}, {Filter{Model: "b"}, "b"}, {Filter{Client: "a"}, "a"}, {Filter{Caller: "b"}, "b"},
		{Filter{Model: Unnamed}, ""}, {Filter{Caller: "\x00\xff"}, ""}, {Filter{TraceID: "trace-a"}, "a"}, {Filter{Parent: "other"}, ""},
		{Filter{Outcomes: []Outcome{OK, Denied}}, "a"}, {Filter{Misfit: true}, "b"}, {Filter{Since: all[1].Time}, "b"}, {Filter{Until: all[1].Time}, "a"},
		{Filter{
			Tool: "b", Model: "b", Client: "b", Caller: "b", TraceID: "trace-b", Outcomes: []Outcome{Rejected, Denied},
			Misfit: true, Since: start, Until: time.Now(),
		}, "b"},
	} {
		f, got := c.filter, map[string][]string{}
		add := func(query string, records []Record) {
			for _, r := range records {
				got[query] = append(got[query], r.Tool)
			}
		}
		add("List", calls(t, l, f))
		check(t, l.Calls.Latest(ctx, f, 10, func(records []Record) error {
			add("Latest", records)
			return nil
		}))
		followed, _, err := l.Calls.writtenAfter(ctx, f, 0)
		check(t, err)
		add("Follow", followed)
		check(t, l.Calls.Scan(ctx, "c", f, func(s *Scanned) error {
			detail, err := s.Detail()
			if r := all[strings.Index("ab", s.Tool)]; s.ID() != r.ID || s.Digest() != r.Digest || s.Outcome != r.Outcome || detail.Reason != r.Reason {
				t.Errorf("scanned %s as %+v, with %+v", r.ID, s, detail)
			}
			got["Scan"] = append(got["Scan"], s.Tool)
			return err
		}))
		tallies, err := l.Calls.Tallies(ctx, f, func(r Route) string { return r.Tool })
		check(t, err)
		for _, tally := range tallies {
			got["Tallies"] = append(got["Tallies"], tally.Name)
		}
		uncalled, _, err := l.UncalledTools(ctx, "c", f)
		check(t, err)
		got["UncalledTools"] = slices.DeleteFunc([]string{"a", "b"}, func(name string) bool { return slices.Contains(uncalled, name) })

		for _, query := range []string{"List", "Latest", "Follow", "Scan", "Tallies", "UncalledTools"} {
			if tools := strings.Join(slices.Sorted(slices.Values(got[query])), ""); tools != c.want {
				t.Errorf("%s with %+v selects %q, want %q", query, f, tools, c.want)
			}
		}
		if count, err := l.Calls.Count(ctx, f); count != len(c.want) || err != nil {
			t.Errorf("Count with %+v is %d, %v", f, count, err)
		}
		if searches, err := l.Calls.EmptySearches(ctx, f, 10); len(searches) != 0 || err != nil {
			t.Errorf("EmptySearches with %+v are %v, %v", f, searches, err)
		}
	}
}
