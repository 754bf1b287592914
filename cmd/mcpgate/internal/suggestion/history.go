package suggestion

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/redact"
)

// These bound memory and the work of replaying, however long the ledger is.
const (
	maxGroups        = 50     // in a report
	maxCauses        = 20_000 // that are counted
	maxSamples       = 1000   // rejections that are replayed for one group
	maxPassed        = 200    // calls that passed, and are replayed for one route
	maxSampleBytes   = 64 << 20
	reservedPerGroup = 5 // samples that a group gets even when maxSampleBytes is spent
)

const unknownKey = "unknown-key"

// A sample is a call whose arguments were kept.
type sample struct {
	*ledger.Route
	id        string
	arguments json.RawMessage
	// next is the digest of the caller's next call to the tool that was not refused, if that succeeded.
	next string
	// redacted says that a secret was taken out of the arguments of a rejected call.
	redacted bool
}

// A group is the rejections of one tool for one cause.
type group struct {
	tool, cause string
	// These are of the latest rejection.
	example, reason string
	violations      []ledger.Violation

	count   int
	models  map[string]int
	samples []sample
}

// passedCalls are those of one route that met their contract.
type passedCalls struct {
	samples []sample
	unkept  int
}

// A history is what one pass over the ledger keeps of a period, which it reads backwards.
type history struct {
	tools map[string]*tool

	rejections int
	groups     map[[2]string]*group // by tool and cause
	passed     map[*ledger.Route]*passedCalls
	clients    map[string]*clientKeys

	next                       map[conversation]string
	rejectedBytes, passedBytes int
}

// A conversation is one caller's calls to one tool.
type conversation struct{ caller, client, model, tool string }

func readHistory(ctx context.Context, l *ledger.Ledger, scope string, filter ledger.Filter, tools map[string]*tool, listed listedNames) (*history, error) {
	h := &history{
		tools: tools, groups: map[[2]string]*group{}, passed: map[*ledger.Route]*passedCalls{},
		clients: map[string]*clientKeys{}, next: map[conversation]string{},
	}
	// A tool's calls belong together, by whichever of its names they were made.
	renamed := map[*ledger.Route]*ledger.Route{}
	return h, l.Calls.Scan(ctx, scope, ledger.Filter{Since: filter.Since, Until: filter.Until}, func(call *ledger.Scanned) error {
		called := call.Route
		if call.Route = renamed[called]; call.Route == nil {
			call.Route = new(*called)
			call.Tool, renamed[called] = listed.of(called), call.Route
		}
		switch {
		case call.Outcome == ledger.Rejected:
			return h.addRejected(call, filter.SelectsRoute(called) || filter.SelectsRoute(call.Route))
		case call.Outcome != ledger.Denied && call.Contract != "":
			return h.addPassed(call)
		}
		return nil
	})
}

func conversationOf(r *ledger.Route) conversation {
	return conversation{r.Caller, r.Client, r.Model, r.Tool}
}

func (h *history) addPassed(call *ledger.Scanned) error {
	switch call.Outcome {
	case ledger.OK, ledger.Repaired:
		h.next[conversationOf(call.Route)] = call.Digest()
	case ledger.InputRequired: // The same call comes again, and has the outcome.
	default:
		delete(h.next, conversationOf(call.Route))
	}
	h.client(call.Client).add(call.Route, h.tools[call.Tool], nil)

	p := h.passed[call.Route]
	if p == nil {
		p = &passedCalls{}
		h.passed[call.Route] = p
	}
	if len(p.samples) == maxPassed {
		return nil
	}
	detail, err := call.Detail()
	if detail.Arguments == nil || detail.Truncated || h.passedBytes > maxSampleBytes {
		p.unkept++
		return err
	}
	h.passedBytes += len(detail.Arguments)
	p.samples = append(p.samples, sample{Route: call.Route, arguments: detail.Arguments})
	return nil
}

func (h *history) addRejected(call *ledger.Scanned, selected bool) error {
	detail, err := call.Detail()
	if err != nil {
		return err
	}
	cause, invalid := detail.Reason, detail.Reason == ledger.InvalidArguments
	if invalid {
		cause = causeOf(detail.Violations)
		h.client(call.Client).add(call.Route, h.tools[call.Tool], detail.Violations)
	}
	if !selected {
		return nil
	}
	h.rejections++
	key := [2]string{call.Tool, cause}
	g := h.groups[key]
	if g == nil {
		if len(h.groups) == maxCauses {
			return nil
		}
		g = &group{tool: call.Tool, cause: cause, example: call.ID(), reason: detail.Reason, violations: detail.Violations, models: map[string]int{}}
		h.groups[key] = g
	}
	g.count++
	g.models[cmp.Or(call.Model, ledger.Unnamed)]++
	hasRoom := len(g.samples) < reservedPerGroup || len(g.samples) < maxSamples && h.rejectedBytes < maxSampleBytes
	if invalid && hasRoom && detail.Replayable() {
		h.rejectedBytes += len(detail.Arguments)
		g.samples = append(g.samples, sample{
			Route: call.Route, id: call.ID(), arguments: detail.Arguments, next: h.next[conversationOf(call.Route)],
			redacted: strings.Contains(string(detail.Arguments), redact.Placeholder),
		})
	}
	return nil
}

func (h *history) largestGroups() []*group {
	return slices.SortedFunc(maps.Values(h.groups), func(a, b *group) int {
		return cmp.Or(b.count-a.count, cmp.Compare(a.tool, b.tool), cmp.Compare(a.cause, b.cause))
	})
}

// causeOf names the rules that a call broke, and where. Beside an unknown key, a
// missing one is left out, since it is most often the same fault.
func causeOf(violations []ledger.Violation) string {
	hasUnknown := slices.ContainsFunc(violations, func(v ledger.Violation) bool { return v.Rule == unknownKey })
	var parts []string
	for _, v := range violations {
		switch {
		case hasUnknown && v.Rule == "missing-key":
		case v.Path == "":
			parts = append(parts, v.Rule)
		default:
			parts = append(parts, v.Rule+" at "+anyIndex(v.Path))
		}
	}
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), ", ")
}

// anyIndex returns a JSON pointer with * for each index.
func anyIndex(pointer string) string {
	if !strings.ContainsAny(pointer, "0123456789") {
		return pointer
	}
	general := ""
	for _, step := range jsontree.Split(pointer) {
		if step != "" && strings.Trim(step, "0123456789") == "" {
			step = "*"
		}
		general = jsontree.Join(general, step)
	}
	return general
}

// dropResolved takes out the calls that pass by now, and returns how many they are. It also
// takes out the samples that say nothing, since redaction changed what is wrong with them.
func (g *group) dropResolved(current *replayer) (resolved int) {
	sampled := len(g.samples)
	g.samples = slices.DeleteFunc(g.samples, func(s sample) bool {
		_, err := current.replay(s)
		if err == nil || current.passesUnderItsRow(s) {
			resolved++
			return true
		}
		violations := violationsOf(err)
		return violations == nil || s.redacted && causeOf(violations) != g.cause
	})
	if resolved == sampled && resolved > 0 {
		resolved = g.count // The calls that were not replayed have the same cause.
	}
	g.count -= resolved
	if len(g.samples) > 0 {
		_, err := current.replay(g.samples[0])
		g.example, g.violations = g.samples[0].id, violationsOf(err)
	}
	return resolved
}
