package story

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/printable"
)

// Text tells the story for a terminal.
func (s *Story) Text() string {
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
	say("%s %s: %s\n%s", string(s.Outcome), s.ID, s.Tool, s.Headline())
	if s.Error != "" {
		say("%s", s.Error)
	}

	if lines := s.Sent(); lines != nil {
		say("\nSent:")
		for _, line := range lines {
			marks := ""
			for _, fault := range line.Faults {
				marks += fmt.Sprintf("[%d]", fault.Number)
			}
			if line.Value = shorten(line.Value, 160); marks != "" {
				marks = "  <-- " + marks
			}
			say("  %s%s", line.String(), marks)
		}
		if s.Truncated {
			say("  (cut to fit the ledger)")
		}
	} else if len(s.Faults()) > 0 {
		say("\nThe arguments were not kept; see record_arguments.")
	}
	for _, fault := range s.Faults() {
		say("\n[%s] %s at %s, %s\n    %s", fmt.Sprint(fault.Number), fault.Rule, cmp.Or(fault.Path, "(arguments)"), fault.Whose(), fault.Message)
	}
	if s.Omitted > 0 {
		say("\nand %s more", fmt.Sprint(s.Omitted))
	}
	for _, object := range s.Wanted() {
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

	listing := func(calls []Call) {
		for _, c := range calls {
			say("  %s", strings.TrimSpace(fmt.Sprint(c.ID, "  ", c.Outcome, "  ", c.Tool, "  ", c.Gist())))
		}
	}
	if recovery := s.Recovery(); recovery != "" {
		say("\n%s", recovery)
		listing(s.Later)
	}
	if len(s.Inner) > 0 {
		say("\nThe gateway made these calls for it:")
		listing(s.Inner)
	}
	say("")
	for _, fact := range s.Facts() {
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
func (s *Story) Facts() []Fact {
	took := s.Took()
	if s.UpstreamTook() != "" {
		took += ", " + s.UpstreamTook() + " of it upstream"
	}
	var facts []Fact
	for _, fact := range []Fact{
		{"time", s.Time.Format(time.DateTime + " MST"), false}, {"took", took, false},
		{"caller", s.Caller, false}, {"client", s.Client, false}, {"model", s.Model, false},
		{"upstream", s.Upstream, false}, {"profile", s.Profile, false},
		{"contract digest", s.Contract, false}, {"arguments digest", s.Digest, false},
		{"first with its key", s.FirstID, true}, {"that call's digest", s.FirstDigest, false},
		{"made for", s.Parent, true}, {"provider's call id", s.CallID, false}, {"thread", s.Thread, false},
		{"trace", s.TraceID, false}, {"configuration", s.Config, false},
	} {
		if fact.Value != "" {
			facts = append(facts, fact)
		}
	}
	return facts
}
