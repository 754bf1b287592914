package report

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/seal"
)

type jsonReport struct {
	Profile  seal.Profile  `json:"profile"`
	Tools    []jsonTool    `json:"tools"`
	Warnings []seal.Change `json:"warnings,omitempty"`
}

type jsonTool struct {
	Name     string         `json:"name"`
	Error    string         `json:"error,omitzero"`
	Hidden   string         `json:"hidden,omitzero"`
	Source   jsontext.Value `json:"source"`
	Contract jsontext.Value `json:"contract,omitzero"`
	Changes  []seal.Change  `json:"changes"`
}

// JSON gives everything, in the server's order. Schemas keep the order of
// their keys and the digits of their numbers.
func JSON(review toollist.Review, profile seal.Profile) (string, error) {
	report := jsonReport{Profile: profile, Warnings: review.Warnings}
	for _, tool := range review.Tools {
		entry := jsonTool{Name: tool.Name, Hidden: tool.Hidden, Source: tool.Source, Changes: tool.Changes()}
		if tool.Err != nil {
			entry.Error = tool.Err.Error()
		} else {
			entry.Contract = jsontext.Value(tool.Contract.Schema())
		}
		report.Tools = append(report.Tools, entry)
	}
	return Indented(report)
}
