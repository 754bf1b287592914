package approval

import (
	"fmt"
	"slices"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// CompareWithRuntime is [Compare] for all that an upstream is known to list: what it
// has just listed, and what a gateway has seen it add at run time.
func CompareWithRuntime(s survey.Result, pins lock.File, cfg *config.Config) Comparison {
	record := cfg.RuntimeRecord(s.Upstream.Name)
	recorded, err := record.Read()
	if s.Err == nil {
		s.Err = err
	}
	atStart, runtime := s, recorded.Redacted(s.Upstream.Redactor()).Without(s.Found)
	s.Found = s.Found.Merge(runtime)
	c := Compare(s, pins, cfg)
	c.atStart, c.runtime, c.runtimeFile = atStart, runtime, record.Path
	return c
}

// notes says which of the drift was seen only at run time, and what on_drift makes of it.
func (c *Comparison) notes() string {
	var seen, keepable []lock.Drift
	for _, d := range c.Drift {
		items := map[lock.Kind][]lock.Item{lock.KindTool: c.runtime.Tools, lock.KindPrompt: c.runtime.Prompts}[d.Kind]
		if slices.ContainsFunc(items, func(item lock.Item) bool { return item.Name == d.Name }) {
			seen = append(seen, d)
		}
		if c.Pinned && d.Keepable() {
			keepable = append(keepable, d)
		}
	}
	var text string
	if len(seen) > 0 {
		text += fmt.Sprintf("\nNot listed at start, but seen by a gateway at run time: %s.\nTo forget what was seen, delete %s.\n", names(seen), printable.Line(c.runtimeFile))
	}
	if len(keepable) > 0 && c.listed.Upstream.KeepOnDrift {
		text += fmt.Sprintf("\nStill served as approved, under on_drift: keep: %s.\n", names(keepable))
	}
	return text
}

// ToStartAgain returns the first starts of the upstreams that have a new definition to pin.
func ToStartAgain(all []Comparison) []survey.Result {
	var first []survey.Result
	for _, c := range all {
		if slices.ContainsFunc(c.Drift, func(d lock.Drift) bool { return d.Found != nil }) {
			first = append(first, c.atStart)
		}
	}
	return first
}

// DescribeRestart says what differed between two starts, if that would have anything
// withheld, and whether on_drift: keep is worth offering.
func DescribeRestart(first, second survey.Result) (text string, offerKeep bool) {
	u := first.Upstream
	name := printable.Line(u.Name)
	if second.Err != nil {
		return fmt.Sprintf("\n%s did not start a second time, so whether its definitions stay the same is not known: %s\n", name, terminal.Indent(second.Err.Error())), false
	}
	var keepable, others []lock.Drift
	for _, d := range lock.Compare(first.Found, second.Found) {
		switch {
		case d.Kind == lock.KindTool && u.Curation.Hides(d.Name) != "":
		case !d.Keepable():
			others = append(others, d)
		case !u.KeepOnDrift:
			keepable = append(keepable, d)
		}
	}
	if len(keepable) > 0 {
		text += fmt.Sprintf("\n%s was started twice, and these differed: %s.\n"+
			"They would be withheld again after each approval. With on_drift: keep, callers get the approved definitions instead.\n", name, names(keepable))
	}
	if len(others) > 0 {
		text += fmt.Sprintf("\n%s was started twice, and these came, went or changed in a way that breaks calls: %s.\n"+
			"No approval will last for them, even with on_drift: keep.\n", name, names(others))
	}
	return text, len(keepable) > 0
}

// names lists the first few drifts.
func names(drifts []lock.Drift) string {
	var list []string
	for _, d := range drifts {
		switch d.Kind {
		case lock.KindTool:
			list = append(list, printable.Line(d.Name))
		case lock.KindPrompt:
			list = append(list, "the prompt "+printable.Line(d.Name))
		case lock.KindInstructions:
			list = append(list, "the instructions")
		}
	}
	return report.FirstFew(list, 8)
}
