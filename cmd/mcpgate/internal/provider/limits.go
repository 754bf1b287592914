package provider

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/clientconfig"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/seal"
)

var reasonsByDefault = regexp.MustCompile(`(?i)gpt-(5\.([6-9]|\d\d)|[6-9])`)

// NeedsReasoningOff reports whether a model takes tools in this format only with
// "reasoning_effort": "none", as GPT-5.6 and later do on Chat Completions.
func (f Format) NeedsReasoningOff(model string) bool {
	return f == OpenAIChat && reasonsByDefault.MatchString(model)
}

// Warnings says where the tools pass a limit of the format's API or of a
// common client.
func (f Format) Warnings(tools []Tool, profile seal.Profile) []string {
	var warnings []string
	count := func(who string, most int) {
		if len(tools) > most {
			warnings = append(warnings, fmt.Sprintf("there are %d tools, and %s takes %d in one request; leave some out", len(tools), who, most))
		}
	}
	switch {
	case f == Gemini:
		count("Gemini", 512)
	case f != Anthropic && profile != seal.Local:
		count("OpenAI", 128)
	}
	count("VS Code", 128)

	length := func(who string, most int) {
		var long []string
		for _, tool := range tools {
			if len(tool.Name) > most {
				long = append(long, tool.Name)
			}
		}
		if len(long) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s cuts names over %d characters, from a server called %q; give a shorter prefix to %s",
				who, most, clientconfig.ServerName, report.FirstFew(long, 3)))
		}
	}
	length("Cursor", clientconfig.MaxNameInCursor)
	length("Gemini CLI", clientconfig.MaxNameInGemini)

	suits := profile == f.Profile() || profile == seal.Strict || profile == seal.Local || f == Gemini
	if !suits && slices.ContainsFunc(tools, func(t Tool) bool { return t.Strict }) {
		warnings = append(warnings, fmt.Sprintf("strict is on, but the %s profile is not made for the %s format; `mcpgate probe` shows whether it is accepted", profile, f))
	}
	return warnings
}
