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
