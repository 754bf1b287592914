package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/capability"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/seal"
)

// Overview introduces a server that nobody has approved yet. What it can do comes
// first. Warnings come last, next to the question that follows.
func Overview(found lock.Pin, review toollist.Review) string {
	var out strings.Builder
	if len(review.Tools) == 0 {
		out.WriteString("It has no tools.\n")
	} else {
		out.WriteString(Capabilities("What it can do", review.Tools))
		out.WriteString("\nIts tools, each with its own claim\n")
		for i, tool := range review.Tools {
			fmt.Fprintf(&out, "  %d. %s (%s)\n", i+1, printable.Line(tool.Name), claimOf(tool))
			if tool.Hidden == "" {
				out.WriteString(paragraphs("     | ", tool.Description()))
			}
		}
		out.WriteString("\n" + totals(review.Tools))
	}
	if len(found.Prompts) > 0 {
		names := make([]string, len(found.Prompts))
		for i, prompt := range found.Prompts {
			names[i] = printable.Line(prompt.Name)
		}
		fmt.Fprintf(&out, "Prompts: %s.\n", strings.Join(names, ", "))
	}
	if found.Instructions != "" {
		fmt.Fprintf(&out, "Instructions for the model:\n%s", quoted("  | ", found.Instructions))
	}
	return out.String() + cmp.Or(Warnings(review), "No warnings.\n")
}

// Capabilities lists, under a title, what the tools that are served seem able to do.
func Capabilities(title string, tools toollist.List) string {
	var rows strings.Builder
	for _, kind := range capability.Kinds() {
		rows.WriteString(wrapList(fmt.Sprintf("  %-15s", kind.Phrase()), ableTo(kind, tools)))
	}
	return "\n" + title + " (a heuristic, from names, descriptions and schemas)\n" +
		cmp.Or(rows.String(), "  Nothing stands out, which does not prove that it is harmless.\n")
}

// Abilities says in one sentence what [Capabilities] lists, or returns "".
func Abilities(subject string, tools toollist.List) string {
	var phrases []string
	for _, kind := range capability.Kinds() {
		if len(ableTo(kind, tools)) > 0 {
			phrases = append(phrases, kind.Phrase())
		}
	}
	if len(phrases) == 0 {
		return ""
	}
	return fmt.Sprintf("%s able to: %s.\n", subject, strings.Join(phrases, ", "))
}

func ableTo(kind capability.Kind, tools toollist.List) (names []string) {
	for _, tool := range tools {
		if tool.Hidden == "" && slices.ContainsFunc(tool.Can, func(g capability.Guess) bool { return g.Kind == kind }) {
			names = append(names, tool.Name)
		}
	}
	return names
}

func claimOf(tool toollist.Tool) string {
	switch {
	case tool.Hidden != "":
		return "hidden"
	case tool.Claim() == "read-only" && !tool.ReadOnly():
		return "read-only in doubt"
	}
	return cmp.Or(tool.Claim(), "no claim")
}

func totals(tools toollist.List) string {
	tokens, closed, rewritten := 0, 0, 0
	claims := map[string]int{}
	for _, tool := range tools {
		claims[claimOf(tool)]++
		tokens += tool.Tokens()
		if tool.Contract == nil || tool.Hidden != "" {
			continue
		}
		closed++
		if slices.ContainsFunc(tool.Contract.Changes(), func(c seal.Change) bool { return c.Level == seal.Notice }) {
			rewritten++
		}
	}
	var counts []string
	for _, claim := range []string{"read-only", "read-only in doubt", "writes", "destructive", "no claim", "hidden"} {
		if claims[claim] > 0 {
			counts = append(counts, fmt.Sprintf("%s: %d", claim, claims[claim]))
		}
	}
	text := fmt.Sprintf("%s (%s), about %s in every request.\n", Count(len(tools), "tool"), strings.Join(counts, ", "), Count(tokens, "token"))
	text += Abilities("It seems", tools)
	if closed > 0 {
		text += "mcpgate will check each call against its tool's schema before the server gets it.\n"
	}
	if rewritten > 0 {
		text += fmt.Sprintf("For %s, it corrects the schema or has the model write a value another way; `mcpgate seal` shows how.\n", Count(rewritten, "tool"))
	}
	return text
}

// paragraphs writes the whole of a text, wrapped, with a margin before each line.
func paragraphs(margin, text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(wrap(margin, margin, strings.Fields(line)))
	}
	return out.String()
}

// wrapList writes names after a label, or nothing if there are none.
func wrapList(label string, names []string) string {
	words := slices.Clone(names)
	for i := range len(words) - 1 {
		words[i] += ","
	}
	return wrap(label, strings.Repeat(" ", len(label)), words)
}

func wrap(first, margin string, words []string) string {
	var out strings.Builder
	column := 0
	for i, word := range words {
		word = printable.Line(word)
		size, before := utf8.RuneCountInString(word), " "
		if i == 0 {
			before = first
		} else if column+1+size > width {
			out.WriteString("\n")
			before, column = margin, 0
		}
		out.WriteString(before + word)
		column += len(before) + size
	}
	if len(words) > 0 {
		out.WriteString("\n")
	}
	return out.String()
}
