package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"maps"
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A Tally is how well one model, client or tool did at meeting contracts. It
// counts only calls whose arguments were checked, once each.
type Tally struct {
	Name                      string
	Calls, Rejected, Repaired int
	// Retried counts the rejections after which the same caller called that
	// tool again, and Recovered those where that call fitted without repair.
	Retried, Recovered int
	// Runs counts the runs of three or more rejections.
	Runs int
	// Invented counts the calls that had each key that no contract declared.
	Invented map[string]int
}

const (
	longRun = 3
	// maxInvented bounds memory against a caller that never repeats itself.
	maxInvented = 10_000
)

// Tallies groups calls by the name that by gives their routes, the busiest first.
func (c *Calls) Tallies(ctx context.Context, f Filter, by func(Route) string) ([]Tally, error) {
	groups, err := c.groups(ctx, by)
	if err != nil {
		return nil, err
	}
	where := f.conditions()
	where.add("c.form <> 0")
	tallies := map[*Tally]bool{}
	var route int64
	var callForm form
	var detail sql.RawBytes
	err = c.db.each(ctx, "SELECT c.route, c.form, CASE WHEN c.form > 1 THEN c.detail END FROM calls c"+where.String()+" ORDER BY c.at, c.seq", where.args, func(rows *sql.Rows) error {
		if err := rows.Scan(&route, &callForm, &detail); err != nil {
			return err
		}
		g, ok := groups[route]
		if !ok {
			return nil // It came in after the routes were read.
		}
		tallies[g.tally] = true
		g.count(callForm)
		return g.tally.countKeys(detail)
	})
	var sorted []Tally
	for tally := range maps.Keys(tallies) {
		sorted = append(sorted, *tally)
	}
	slices.SortFunc(sorted, func(a, b Tally) int { return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Name, b.Name)) })
	return sorted, err
}

// A group is where a route's calls are counted.
type group struct {
	tally *Tally
	run   *int // the latest rejections in a row, of this caller and tool
}

func (c *Calls) groups(ctx context.Context, by func(Route) string) (map[int64]group, error) {
	groups, tallies, runs := map[int64]group{}, map[string]*Tally{}, map[Route]*int{}
	err := c.db.each(ctx, "SELECT route, config, caller, client, model, upstream, tool FROM routes WHERE contract <> ''", nil, func(rows *sql.Rows) error {
		var id int64
		var r Route
		err := rows.Scan(&id, &r.Config, &r.Caller, &r.Client, &r.Model, &r.Upstream, &r.Tool)
		name := cmp.Or(by(r), Unnamed)
		if tallies[name] == nil {
			tallies[name] = &Tally{Name: name, Invented: map[string]int{}}
		}
		if runs[r] == nil {
			runs[r] = new(int)
		}
		groups[id] = group{tallies[name], runs[r]}
		return err
	})
	return groups, err
}

func (g group) count(callForm form) {
	t, run := g.tally, *g.run
	t.Calls++
	*g.run = 0
	if run > 0 {
		t.Retried++
	}
	switch {
	case callForm == malformed:
		t.Rejected++
		*g.run = run + 1
		if *g.run == longRun {
			t.Runs++
		}
	case callForm == repaired:
		t.Repaired++
	case run > 0:
		t.Recovered++
	}
}

func (t *Tally) countKeys(detail []byte) error {
	if len(detail) == 0 {
		return nil
	}
	var d Detail
	if err := json.Unmarshal(detail, &d); err != nil {
		return err
	}
	var keys []string
	for _, fault := range slices.Concat(d.Violations, d.Repairs) {
		if steps := jsontree.Split(fault.Path); len(steps) > 0 && isUnknownKeyRule(fault.Rule) {
			keys = append(keys, steps[len(steps)-1])
		}
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if len(t.Invented) < maxInvented || t.Invented[key] > 0 {
			t.Invented[key]++
		}
	}
	return nil
}

// isUnknownKeyRule reports whether a violation or a repair is about an undeclared key.
func isUnknownKeyRule(rule string) bool {
	return slices.Contains([]string{"unknown-key", "key-aliased", "key-renamed", "key-dropped"}, rule)
}
