// Package suggestion groups the rejections in a ledger by tool and cause, and finds
// for each group the smallest change to the configuration that lets its calls
// through as they were meant. It replays the stored calls against the tools as they
// were last served, and starts no upstream.
package suggestion

import (
	"context"
	"slices"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// DefaultPeriod is how far back a rejection counts as recent.
const DefaultPeriod = "7d"

// A Report has the largest groups of rejections, the largest first.
type Report struct {
	Rejections int `json:"rejections"`
	// Resolved counts those that the configuration lets through by now.
	Resolved int `json:"resolved"`
	// Omitted counts those in groups too small to be shown.
	Omitted int     `json:"omitted"`
	Groups  []Group `json:"suggestions"`
}

// A Group is the rejections of one tool for one cause, and what to do about them.
type Group struct {
	// Tool is the listed name, which has its prefix even if the calls were made without.
	Tool       string   `json:"tool"`
	Cause      string   `json:"cause"`
	Rejections int      `json:"rejections"`
	Models     []string `json:"models"`
	// Example is the id of one of the calls.
	Example string `json:"example"`
	// Changes are to be made together. There are none if no safe change exists.
	Changes  []Change `json:"changes"`
	Evidence Evidence `json:"evidence"`
	// Advice says what else might help, and what to know before making the changes.
	Advice []string `json:"advice"`
}

// Evidence is what replaying the stored calls showed.
type Evidence struct {
	// Replayed counts the rejections that were replayed, and Saved those that the changes let through.
	Replayed int `json:"replayed"`
	Saved    int `json:"saved"`
	// Confirmed counts the saved calls that arrive exactly as the caller's next, successful call did.
	Confirmed int `json:"confirmed"`
	// PassedReplayed counts the calls that passed, were kept, and arrive as before with the changes.
	PassedReplayed int `json:"passed_replayed"`
}

// Find looks at the rejections that the filter selects among the calls of cfg's gateway.
// The evidence comes from all calls in the filter's period, whoever made them.
func Find(ctx context.Context, l *ledger.Ledger, cfg gateway.Config, filter ledger.Filter) (*Report, error) {
	tools, listed, err := servedTools(ctx, l, cfg.Ledger.Scope)
	if err != nil {
		return nil, err
	}
	current, err := newReplayer(cfg, tools)
	if err != nil {
		return nil, err
	}
	h, err := readHistory(ctx, l, cfg.Ledger.Scope, filter, tools, listed)
	if err != nil {
		return nil, err
	}

	report := &Report{Rejections: h.rejections, Omitted: h.rejections, Groups: []Group{}}
	s := &search{history: h, current: current, aliases: map[string]map[string]string{}}
	for _, g := range h.largestGroups() {
		if len(s.groups) == maxGroups || ctx.Err() != nil {
			break
		}
		report.Omitted -= g.count
		report.Resolved += g.dropResolved(current)
		if g.count > 0 {
			s.groups = append(s.groups, g)
			s.learnAliases(g)
		}
	}
	for _, g := range s.groups {
		if ctx.Err() == nil {
			report.Groups = append(report.Groups, s.suggest(g))
		}
	}
	s.repairByModel(report.Groups)
	slices.SortStableFunc(report.Groups, func(a, b Group) int { return b.Rejections - a.Rejections })
	return report, context.Cause(ctx)
}

// Changes returns those of all groups, each once.
func (r *Report) Changes() []Change {
	var all []Change
	for _, g := range r.Groups {
		for _, change := range g.Changes {
			if !slices.ContainsFunc(all, func(c Change) bool { return c.String() == change.String() }) {
				all = append(all, change)
			}
		}
	}
	return all
}
