package warn

import (
	"fmt"
	"unicode/utf8"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/clientconfig"
	"github.com/mcpgate/mcpgate/seal"
)

const (
	ruleName        = "name-too-long"
	ruleDescription = "description-too-long"
	ruleContract    = "contract-too-large"
)

// Clients' limits. Gemini CLI's on names is the tightest: it cuts at 63, with
// "mcp_gate_" in front. Cursor cuts at about 60, with the server's name.
const (
	maxName        = clientconfig.MaxNameInGemini
	maxListedName  = 64
	maxDescription = 4096
	maxContract    = 5000
)

// Limits checks a tool, as it would be listed, against what known clients take.
func Limits(name, description string, contract []byte) []seal.Change {
	var found []seal.Change
	report := func(rule, format string, args ...any) {
		found = append(found, seal.Change{Rule: rule, Level: seal.Warning, Message: fmt.Sprintf(format, args...)})
	}
	if n := utf8.RuneCountInString(name); n > maxListedName {
		report(ruleName, "The name has %d characters, so it is cut to %d and ends in a hash; set a shorter prefix, or rename it.", n, maxListedName)
	} else if n > maxName {
		report(ruleName, "The name has %d characters, and Gemini CLI cuts it past %d; set a shorter prefix, or rename it.", n, maxName)
	}
	if n := utf8.RuneCountInString(description); n > maxDescription {
		report(ruleDescription, "The description has %d characters, and Claude Code cuts it at %d.", n, maxDescription)
	}
	if len(contract) > maxContract {
		report(ruleContract, "The contract has %d bytes, and past %d Codex drops its descriptions, then its structure.", len(contract), maxContract)
	}
	return found
}
