package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// A Query is a filter as a person writes it, in flags or in a form.
type Query struct {
	// Outcome may list several, with commas.
	Outcome, Tool, Model, Client, Caller, Trace, Since, Until string
}

// Outcomes returns those that a query can name.
func Outcomes() (names []string) {
	for _, outcome := range ledger.Outcomes() {
		names = append(names, string(outcome))
	}
	return names
}

// Filter reads the query. Its error starts with the name of the field at fault.
func (q Query) Filter(now time.Time) (f ledger.Filter, err error) {
	f = ledger.Filter{Tool: q.Tool, Model: q.Model, Client: q.Client, Caller: q.Caller, TraceID: strings.ToLower(q.Trace)}
	known := Outcomes()
	for name := range strings.FieldsSeq(strings.ReplaceAll(q.Outcome, ",", " ")) {
		if !slices.Contains(known, name) {
			return f, fmt.Errorf("outcome: there is no %q; %s", name, usage.Choices(name, known))
		}
		f.Outcomes = append(f.Outcomes, ledger.Outcome(name))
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
