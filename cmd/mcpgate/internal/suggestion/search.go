package suggestion

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/seal"
)

// manyTools is from how many of one model's tools a row for that model is the smaller change.
const manyTools = 3

// A search tries changes on the groups of a history.
type search struct {
	*history
	current *replayer
	groups  []*group
	aliases map[string]map[string]string // by tool: the key that each stands for
}

// A trial is what some changes do to the stored calls.
type trial struct {
	changes []Change
	Evidence
	// harmed counts the calls that passed, and would be rejected or arrive otherwise.
	harmed int
	// unkept counts those that a new profile applies to, and that cannot be replayed.
	unkept int
}

func (s *search) suggest(g *group) Group {
	out := Group{Tool: g.tool, Cause: g.cause, Rejections: g.count, Example: g.example, Changes: []Change{}, Advice: []string{}}
	out.Models = slices.SortedFunc(maps.Keys(g.models), func(a, b string) int { return cmp.Or(g.models[b]-g.models[a], cmp.Compare(a, b)) })
	best := trial{Evidence: Evidence{Replayed: len(g.samples)}}
	if len(g.samples) > 0 {
		for _, t := range s.trials(g) {
			if reason := s.objection(g, t); t.Saved > best.Saved && reason == "" {
				best = t
			} else if t.Saved > best.Saved {
				out.Advice = append(out.Advice, fmt.Sprintf("With %s, %d of %d would pass, but %s.", t.changes[len(t.changes)-1], t.Saved, t.Replayed, reason))
			}
		}
	}
	if best.Saved > 0 && best.Saved == best.Replayed {
		out.Advice = out.Advice[:0]
	}
	out.Changes, out.Evidence = append(out.Changes, best.changes...), best.Evidence
	out.Advice = append(out.Advice, s.advice(g, best)...)
	return out
}

// trials returns the ways to save a group's calls, the smallest first.
func (s *search) trials(g *group) []trial {
	t := s.tools[g.tool]
	small := slices.Concat(s.ignoring(g), s.aliasChanges(t, g.tool))
	repair := t.change(Repair, jsontree.Str(string(seal.MismatchRepair)), "on_mismatch")
	trials := []trial{s.smallest(g, small)}
	tryWith := func(c Change) {
		if last := trials[len(trials)-1]; last.Saved < len(g.samples) || s.objection(g, last) != "" {
			trials = append(trials, s.smallest(g, append(slices.Clip(small), c)))
		}
	}
	tryWith(repair)
	if none, _ := t.listsNoArguments(); none {
		if own := s.current.override(t).Schema; own == nil || own.Patch == nil {
			if patch := s.patchFor(t, g.tool); patch != nil {
				tryWith(*patch)
			}
		}
	}
	// Any client can take one of these two. A caller whose profile is not its row's chose it, which no row changes.
	route := g.samples[0].Route
	for _, profile := range []seal.Profile{seal.Exact, seal.Strict} {
		c, ok := rowChange(Profile, route.Model, route.Client, "profile", jsontree.Str(string(profile)))
		if ok && string(profile) != route.Profile && s.followsItsRow(route) {
			tryWith(c)
		}
	}
	return trials
}

func (s *search) followsItsRow(route *ledger.Route) bool {
	return string(s.current.row(route).Profile) == route.Profile
}

// objection says why a trial's changes are not safe, or returns "".
func (s *search) objection(g *group, t trial) string {
	has := func(kind Kind) bool {
		return slices.ContainsFunc(t.changes, func(c Change) bool { return c.Kind == kind })
	}
	_, closed := s.tools[g.tool].listsNoArguments()
	switch {
	case t.harmed > 0:
		return fmt.Sprintf("it would change or reject %d of the calls that passed", t.harmed)
	case t.unkept > 0:
		return fmt.Sprintf("%d of the calls that passed were not kept, and it may change them; set record_arguments: all to find out", t.unkept)
	case has(Repair) && s.current.override(s.tools[g.tool]).OnMismatch != "":
		return "the file gives this tool an on_mismatch of its own, which is yours to change"
	case has(Patch) && closed:
		return "the server's schema forbids arguments, so it may refuse or ignore them"
	}
	return ""
}

// ignoring returns the changes that drop the keys which the group's clients add to every call.
func (s *search) ignoring(g *group) (changes []Change) {
	seen := map[string]bool{}
	for _, call := range g.samples {
		client := call.Client
		// No row matches a client without a name, and a setting would hold for the others too.
		if seen[client] || client == "" && len(s.clients) > 1 {
			continue
		}
		seen[client] = true
		keys := s.addedBy(client)
		if keys == nil {
			continue
		}
		// The new list takes the place of those that this client's callers have now.
		for route := range s.clients[client].routes {
			for _, row := range s.current.ownRows(route) {
				if row.IgnoreFields != nil {
					keys = append(keys, row.IgnoreFields...)
					break
				}
			}
		}
		slices.Sort(keys)
		if c, ok := rowChange(Ignore, "", client, "ignore_fields", jsontree.Strings(slices.Compact(keys)...)); ok {
			changes = append(changes, c)
		}
	}
	return changes
}

// smallest tries the changes, and leaves out each that saves no call, from the last.
func (s *search) smallest(g *group, changes []Change) trial {
	best := s.onRejected(g, changes)
	for i := len(changes) - 1; i >= 0 && best.Saved > 0; i-- {
		if fewer := s.onRejected(g, slices.Delete(slices.Clone(best.changes), i, i+1)); fewer.Saved >= best.Saved {
			best = fewer
		}
	}
	if best.Saved > 0 {
		s.onPassed(&best)
	}
	return best
}

// profileUnder returns the profile that a route's caller has once changes are made.
func (s *search) profileUnder(changed *replayer, route *ledger.Route) string {
	if s.followsItsRow(route) {
		return string(changed.row(route).Profile)
	}
	return route.Profile
}

func (s *search) onRejected(g *group, changes []Change) trial {
	t := trial{changes: changes, Evidence: Evidence{Replayed: len(g.samples)}}
	if len(changes) == 0 {
		return t
	}
	changed := s.current.with(changes...)
	for _, call := range g.samples {
		profile := s.profileUnder(changed, call.Route)
		forwarded, err := changed.replayAs(call, profile, "")
		switch {
		case err != nil:
		case call.next != "" && call.next == ledger.Digest(forwarded):
			t.Saved++
			t.Confirmed++
		// Null is "keep" under one profile and "clear" under another.
		case profile == call.Profile || !hasNull(call.arguments):
			t.Saved++
		}
	}
	return t
}

// onPassed replays the calls that passed. Those that were not kept matter only under a new
// profile: the other changes come into play only for a call that does not fit as it is.
func (s *search) onPassed(t *trial) {
	changed := s.current.with(t.changes...)
	for route, calls := range s.passed {
		before, after, served := s.current.row(route), changed.row(route), s.tools[route.Tool]
		sameRow := before.Profile == after.Profile && before.OnMismatch == after.OnMismatch && slices.Equal(before.IgnoreFields, after.IgnoreFields)
		if served == nil || sameRow && s.current.override(served) == changed.override(served) {
			continue
		}
		profile := s.profileUnder(changed, route)
		if profile != route.Profile {
			t.unkept += calls.unkept
		}
		for _, call := range calls.samples {
			was, err := s.current.replay(call)
			if err != nil {
				continue // The tool has changed since, or redaction spoilt the call.
			}
			if now, err := changed.replayAs(call, profile, ""); err != nil || ledger.Digest(now) != ledger.Digest(was) {
				t.harmed++
			} else {
				t.PassedReplayed++
			}
		}
	}
}

// repairByModel puts one row for a model in place of the overrides of many tools, where that saves as many calls.
func (s *search) repairByModel(suggested []Group) {
	isRepair := func(c Change) bool { return c.Kind == Repair }
	byModel := map[string][]int{}
	for i, g := range suggested {
		if len(g.Models) == 1 && g.Models[0] != ledger.Unnamed && slices.ContainsFunc(g.Changes, isRepair) {
			byModel[g.Models[0]] = append(byModel[g.Models[0]], i)
		}
	}
	for model, indexes := range byModel {
		row, ok := rowChange(Repair, model, "", "on_mismatch", jsontree.Str(string(seal.MismatchRepair)))
		tools := map[string]bool{}
		for _, i := range indexes {
			tools[suggested[i].Tool] = true
			// A model that is named only in a call's _meta, as Codex names it, picks no row.
			ok = ok && !slices.ContainsFunc(s.groups[i].samples, func(call sample) bool {
				return !s.followsItsRow(call.Route) || strings.Contains(strings.ToLower(call.Client), "codex")
			})
		}
		if !ok || len(tools) < manyTools {
			continue
		}
		for _, i := range indexes {
			t := s.onRejected(s.groups[i], append(slices.DeleteFunc(slices.Clone(suggested[i].Changes), isRepair), row))
			s.onPassed(&t)
			if t.Saved >= suggested[i].Evidence.Saved && t.harmed == 0 {
				suggested[i].Changes, suggested[i].Evidence = t.changes, t.Evidence
			}
		}
	}
}

func hasNull(arguments json.RawMessage) bool {
	var within func(jsontree.Value) bool
	within = func(v jsontree.Value) bool {
		return v.Kind == jsontree.Null || slices.ContainsFunc(v.Items, within) ||
			slices.ContainsFunc(v.Members, func(m jsontree.Member) bool { return within(m.Value) })
	}
	tree, _ := jsontree.Parse(arguments)
	return within(tree)
}
