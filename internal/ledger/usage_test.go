package ledger

import (
	"slices"
	"testing"
	"time"
)

func TestUsageTakesAFilter(t *testing.T) {
	l := newTestDB(t).open()
	store(t, l, Record{Route: Route{Config: "c", Tool: "used"}}, Record{Route: Route{Config: "c", Tool: "search_tools"}, Detail: Detail{Reason: NoMatch}})
	l.Upstreams.Publish(func() []Upstream {
		return []Upstream{{Config: "c", Name: "u", State: "up", Tools: []Tool{{Name: "used"}, {Name: "idle"}}}}
	})
	l.Upstreams.flush(t.Context(), time.Now().Add(time.Hour))
	for _, f := range []Filter{{}, {Since: time.Now().Add(-time.Hour)}} {
		if names, served, err := l.UncalledTools(t.Context(), "c", f); err != nil || served != 2 || !slices.Equal(names, []string{"idle"}) {
			t.Errorf("since %v, uncalled are %v of %d: %v", f.Since, names, served, err)
		}
		if searches, err := l.Calls.EmptySearches(t.Context(), f, 10); err != nil || len(searches) != 1 {
			t.Errorf("since %v, the empty searches are %v: %v", f.Since, searches, err)
		}
	}
}

func TestACallWithoutThePrefixCountsForItsUpstreamsTool(t *testing.T) {
	l := newTestDB(t).open()
	store(t, l, Record{Route: Route{Config: "c", Upstream: "a", Tool: "renamed"}}, Record{Route: Route{Config: "c", Upstream: "b", Tool: "read"}})
	read := []byte(`{"name":"read"}`)
	l.Upstreams.Publish(func() []Upstream {
		return []Upstream{
			{Config: "c", Name: "a", Tools: []Tool{{Name: "a__read", Definition: read}, {Name: "a__renamed", Definition: []byte(`{"name":"write"}`)}}},
			{Config: "c", Name: "b", Tools: []Tool{{Name: "own_read", Definition: read}}},
		}
	})
	l.Upstreams.flush(t.Context(), time.Now().Add(time.Hour))
	if names, _, err := l.UncalledTools(t.Context(), "c", Filter{}); !slices.Equal(names, []string{"a__read"}) || err != nil {
		t.Errorf("uncalled are %v: %v", names, err)
	}
}

func TestAModelIsSeenFromItsFirstCallToItsLast(t *testing.T) {
	l := newTestDB(t).open()
	all := store(t, l, Record{Route: Route{Model: "b"}}, Record{}, Record{Route: Route{Model: "a"}}, Record{Route: Route{Model: "b", Tool: "other"}})
	got, err := l.Calls.Models(t.Context())
	if err != nil || len(got) != 2 || got[0].Model != "a" || !got[1].First.Equal(all[0].Time) || !got[1].Last.Equal(all[3].Time) {
		t.Errorf("got %+v, %v", got, err)
	}
}
