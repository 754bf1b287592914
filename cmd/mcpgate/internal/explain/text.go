package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/suggestion"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// Text formats the explanation for a terminal.
func (e *Explanation) Text() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	// Each argument may be someone else's text, and only the format is ours.
	say := func(format string, args ...string) {
		safe := make([]any, len(args))
		for i, arg := range args {
			safe[i] = printable.Line(arg)
		}
		fmt.Fprintf(table, format+"\n", safe...)
	}
	say("%s %s: %s\n%s", string(e.Outcome), e.ID, e.Tool, e.Headline())
	if e.Error != "" {
		say("%s", e.Error)
	}

	if lines := e.Sent(); lines != nil {
		say("\nSent:")
		for _, line := range lines {
			marks := ""
			for _, fault := range line.Faults {
				marks += fmt.Sprintf("[%d]", fault.Number)
			}
			line.Value = shorten(line.Value, 160)
			if marks != "" {
				marks = "  <-- " + marks
			}
			say("  %s%s", line.String(), marks)
		}
		if e.Truncated {
			say("  (cut to fit the ledger)")
		}
	} else if len(e.Faults()) > 0 {
		say("\nThe arguments were not kept; see record_arguments.")
	}
	for _, fault := range e.Faults() {
		say("\n[%s] %s at %s, %s\n    %s", fmt.Sprint(fault.Number), fault.Rule, cmp.Or(fault.Path, "(arguments)"), fault.Source(), fault.Message)
	}
	if e.Omitted > 0 {
		say("\nand %s more", fmt.Sprint(e.Omitted))
	}
	for _, object := range e.Wanted() {
		say("\nThe contract wanted%s:", strings.TrimSuffix(" at "+object.Path, " at "))
		for _, field := range object.Fields {
			if !field.Required {
				field.Name += "?"
			}
			say("  %s\t%s", field.Name, field.Type)
		}
		if len(object.Fields) == 0 {
			say("  no keys")
		}
	}
	if e.Opening != nil {
		say("\nThe tool lists no arguments. If it does take these, this override opens it:")
		for _, line := range suggestion.YAML(*e.Opening) {
			say("  %s", line)
		}
		say("%s", suggestion.OpeningCaution)
	}

	listing := func(calls []Call) {
		for _, c := range calls {
			say("  %s", strings.TrimSpace(fmt.Sprint(c.ID, "  ", c.Outcome, "  ", c.Tool, "  ", c.Summary())))
		}
	}
	if recovery := e.Recovery(); recovery != "" {
		say("\n%s", recovery)
		listing(e.Later)
	}
	if len(e.Inner) > 0 {
		say("\nThe gateway made these calls for it:")
		listing(e.Inner)
	}
	say("")
	for _, fact := range e.Facts() {
		say("%s\t%s", fact.Name, fact.Value)
	}
	_ = table.Flush() // A builder never fails.
	return out.String()
}

// A Fact is one labelled detail of a call.
type Fact struct {
	Name, Value string
	// IsCall says that Value is the id of another call.
	IsCall bool
}

// Facts returns the details that the call has.
func (e *Explanation) Facts() []Fact {
	took := e.Took()
	if e.UpstreamMs != 0 {
		took += ", " + formatMs(e.UpstreamMs) + " of it upstream"
	}
	return slices.DeleteFunc([]Fact{
		{"time", e.Time.Format(time.DateTime + " MST"), false}, {"took", took, false},
		{"caller", e.Caller, false}, {"client", e.Client, false}, {"model", e.Model, false},
		{"upstream", e.Upstream, false}, {"profile", e.Profile, false},
		{"contract digest", e.Contract, false}, {"arguments digest", e.Digest, false},
		{"first with its key", e.FirstID, true}, {"that call's digest", e.FirstDigest, false},
		{"made for", e.Parent, true}, {"provider's call id", e.CallID, false}, {"thread", e.Thread, false},
		{"trace", e.TraceID, false}, {"configuration", e.Config, false},
	}, func(fact Fact) bool { return fact.Value == "" })
}
