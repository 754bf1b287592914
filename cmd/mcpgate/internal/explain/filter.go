package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// A Query is a filter as a person writes it, in flags or in a form.
type Query struct {
	// Outcome may list several, with commas.
	Outcome, Tool, Model, Client, Caller, Trace, Since, Until string
}

// Filter reads the query. Its error starts with the name of the field at fault.
func (q Query) Filter(now time.Time) (f ledger.Filter, err error) {
	f = ledger.Filter{Tool: q.Tool, Model: q.Model, Client: q.Client, Caller: q.Caller, TraceID: strings.ToLower(q.Trace)}
	var known []string
	for _, outcome := range ledger.Outcomes() {
		known = append(known, string(outcome))
	}
	for name := range strings.FieldsSeq(strings.ReplaceAll(q.Outcome, ",", " ")) {
		if slices.Contains(known, name) {
			f.Outcomes = append(f.Outcomes, ledger.Outcome(name))
		} else if meant, ok := suggest.Closest(name, known); ok {
			return f, fmt.Errorf("outcome: there is no %q; did you mean %q?", name, meant)
		} else {
			return f, fmt.Errorf("outcome: there is no %q; choose from %s", name, strings.Join(known, ", "))
		}
	}
	if q.Since != "" {
		if f.Since, err = ledger.ParseTime(q.Since, now); err != nil {
			return f, fmt.Errorf("since: %w", err)
		}
	}
	if q.Until != "" {
		if f.Until, err = ledger.ParseTime(q.Until, now); err != nil {
			return f, fmt.Errorf("until: %w", err)
		}
	}
	return f, nil
}
