package offline

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/provider"
	"github.com/mcpgate/mcpgate/seal"
)

// An Export holds the tool definitions for a provider's API, and says which of
// them went without strict mode.
type Export struct {
	Format    provider.Format  `json:"format"`
	Profile   seal.Profile     `json:"profile"`
	Strict    bool             `json:"strict"`
	Tools     jsontext.Value   `json:"tools"`
	NotStrict []provider.Loose `json:"not_strict"`
	Native    []string         `json:"native"`
	Warnings  []string         `json:"warnings"`
}

// Export declares the caller's tools in a provider's format. The tools in
// strictFirst have first claim on a limited budget for strict mode.
func (v *View) Export(format provider.Format, strictFirst []string) Export {
	r := Export{Format: format, Profile: v.Row.Profile, Strict: *v.Row.Strict}
	r.Native = format.UseNative(v.Tools, v.Row.Shape)
	if r.Strict && format.HasBudget(r.Profile) {
		r.NotStrict = provider.FitBudget(v.Tools, strictFirst)
	}
	r.Tools, r.Warnings = jsontext.Value(format.Declare(v.Tools, r.Profile)), format.Warnings(v.Tools, r.Profile)
	if format.NeedsReasoningOff(v.Row.Model) {
		r.Warnings = append(r.Warnings, `on Chat Completions this model takes tools only with "reasoning_effort": "none"; to let it reason, use --api openai-responses`)
	}
	return r
}
