package report

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/capability"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/seal"
)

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
	Name    string             `json:"name"`
	Claim   string             `json:"claim,omitzero"`
	Can     []capability.Guess `json:"can"`
	Tokens  int                `json:"tokens"`
	Hidden  string             `json:"hidden,omitzero"`
	Error   string             `json:"error,omitzero"`
	Changes []seal.Change      `json:"changes"`
}

// Reviewed returns a row for each tool.
func Reviewed(tools toollist.List) []ReviewedTool {
	rows := make([]ReviewedTool, len(tools))
	for i, tool := range tools {
		rows[i] = ReviewedTool{Name: tool.Name, Claim: tool.Claim(), Can: tool.Can, Tokens: tool.Tokens(), Hidden: tool.Hidden, Changes: tool.Changes()}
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
