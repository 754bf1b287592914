package report

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/seal"
)

// Overview introduces a server that nobody has approved yet. Warnings come
// last, next to the question that follows.
func Overview(found lock.Pin, review toollist.Review) string {
	var out strings.Builder
	column, tokens := 0, 0
	claims := map[string]int{}
	var changes []seal.Change
	for _, tool := range review.Tools {
		column = max(column, min(len(tool.Name), widestColumn))
	}
	for _, tool := range review.Tools {
		claim := cmp.Or(tool.Claim(), "no claim")
		if tool.Hidden != "" {
			claim = "hidden"
		} else {
			changes = append(changes, changesAt(tool, seal.Notice)...)
			changes = append(changes, changesAt(tool, seal.Routine)...)
		}
		claims[claim]++
		tokens += tool.Tokens()
		line := fmt.Sprintf("  %-*s  %-11s  %s", column, printable.Line(tool.Name), claim, excerpt(tool.Description(), width-column-17))
		fmt.Fprintln(&out, strings.TrimRight(line, " "))
	}
	var totals []string
	for _, claim := range []string{"read-only", "writes", "destructive", "no claim", "hidden"} {
		if claims[claim] > 0 {
			totals = append(totals, fmt.Sprintf("%s: %d", claim, claims[claim]))
		}
	}
	if len(review.Tools) == 0 {
		out.WriteString("It has no tools.\n")
	} else {
		fmt.Fprintf(&out, "\n%s (%s), about %s in every request.\n", Count(len(review.Tools), "tool"), strings.Join(totals, ", "), Count(tokens, "token"))
		fmt.Fprintf(&out, "Sealing changes: %s.\n", cmp.Or(countRules(changes), "nothing"))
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

// Warnings spells out the warnings of a review, and the tools that are set aside.
func Warnings(review toollist.Review) string {
	var out strings.Builder
	for _, warning := range review.Warnings {
		fmt.Fprintf(&out, "  %s\n", printable.Line(fmt.Sprintf("%s [%s]", warning.Message, warning.Rule)))
	}
	for _, tool := range review.Tools {
		warnings := changesAt(tool, seal.Warning)
		if tool.Hidden != "" || len(warnings) == 0 && tool.Err == nil {
			continue
		}
		fmt.Fprintf(&out, "  %s\n", printable.Line(tool.Name))
		if tool.Err != nil {
			fmt.Fprintf(&out, "    set aside: %s\n", printable.Line(tool.Err.Error()))
		}
		for _, warning := range warnings {
			fmt.Fprintf(&out, "    %s\n", describe(warning))
		}
	}
	if out.Len() == 0 {
		return ""
	}
	return "\nWarnings\n" + out.String()
}

// excerpt is the start of a text, on one line.
func excerpt(text string, most int) string {
	text = printable.Line(strings.Join(strings.Fields(text), " "))
	if utf8.RuneCountInString(text) > most {
		return fmt.Sprintf("%.*s…", most-1, text)
	}
	return text
}

// quoted puts a margin before each line, so that none can pose as ours.
func quoted(margin, text string) string {
	var out strings.Builder
	for line := range strings.Lines(printable.Text(strings.ReplaceAll(text, "\r\n", "\n"))) {
		fmt.Fprintf(&out, "%s%s\n", margin, strings.TrimSuffix(line, "\n"))
	}
	return out.String()
}

// A ReviewedTool is a row of [Overview], for programs.
type ReviewedTool struct {
	Name    string        `json:"name"`
	Claim   string        `json:"claim,omitzero"`
	Tokens  int           `json:"tokens"`
	Hidden  string        `json:"hidden,omitzero"`
	Error   string        `json:"error,omitzero"`
	Changes []seal.Change `json:"changes"`
}

// Reviewed returns a row for each tool.
func Reviewed(tools toollist.List) []ReviewedTool {
	rows := make([]ReviewedTool, len(tools))
	for i, tool := range tools {
		rows[i] = ReviewedTool{Name: tool.Name, Claim: tool.Claim(), Tokens: tool.Tokens(), Hidden: tool.Hidden, Changes: tool.Changes()}
		if tool.Err != nil {
			rows[i].Error = tool.Err.Error()
		}
	}
	return rows
}

// Indented writes any report as JSON that is safe to print. What was set aside
// for its JSON is still shown as it came.
func Indented(report any) (string, error) {
	text, err := json.Marshal(report, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return printable.Text(string(text)) + "\n", err
}
