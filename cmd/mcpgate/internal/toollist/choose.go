package toollist

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/internal/glob"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// Shown returns the tools that are not hidden.
func (l List) Shown() List {
	return slices.DeleteFunc(slices.Clone(l), func(t Tool) bool { return t.Hidden != "" })
}

// ReadOnly returns the tools that are [Tool.ReadOnly], and that include can name.
func (l List) ReadOnly() List {
	return slices.DeleteFunc(l.Shown(), func(t Tool) bool { return !t.ReadOnly() || !t.includable() })
}

// includable reports whether the tool's name, written under include, means that tool
// alone. One named * would let in all the others.
func (t Tool) includable() bool {
	return !strings.ContainsAny(t.Name, "*?") && !strings.Contains(t.Name, "${")
}

// Choose returns the tools that a person typed: names, globs, numbers from 1 and
// ranges such as 2-5, between spaces or commas.
func (l List) Choose(typed string) (List, error) {
	chosen := map[string]bool{}
	for word := range strings.FieldsSeq(strings.ReplaceAll(typed, ",", " ")) {
		matched := l.matching(word).Shown()
		if len(matched) == 0 {
			if meant, ok := suggest.Closest(word, l.Shown().Names()); ok {
				return nil, fmt.Errorf("%q matches no tool; did you mean %q?", word, meant)
			}
			return nil, fmt.Errorf("%q matches no tool that can be chosen; the numbers run from 1 to %d", word, len(l))
		}
		for _, tool := range matched {
			if !tool.includable() {
				return nil, fmt.Errorf("the name %q would be read as a glob or a variable, so it cannot be chosen", tool.Name)
			}
			chosen[tool.Name] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(l), func(t Tool) bool { return !chosen[t.Name] }), nil
}

func (l List) matching(word string) List {
	from, to, isRange := strings.Cut(word, "-")
	if !isRange {
		to = from
	}
	first, _ := strconv.Atoi(from)
	last, _ := strconv.Atoi(to)
	if 1 <= first && first <= last && last <= len(l) {
		return l[first-1 : last]
	}
	return slices.DeleteFunc(slices.Clone(l), func(t Tool) bool { return !glob.Match(word, t.Name) })
}

// Names returns the tools' names.
func (l List) Names() []string {
	names := make([]string, len(l))
	for i, tool := range l {
		names[i] = tool.Name
	}
	return names
}
