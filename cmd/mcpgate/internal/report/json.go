package report

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/seal"
)

type jsonReport struct {
	Profile seal.Profile `json:"profile"`
	Tools   []jsonTool   `json:"tools"`
}

type jsonTool struct {
	Name     string         `json:"name"`
	Error    string         `json:"error,omitzero"`
	Source   jsontext.Value `json:"source"`
	Contract jsontext.Value `json:"contract,omitzero"`
	Changes  []seal.Change  `json:"changes"`
}

// JSON gives everything, in the server's order. Schemas keep the order of
// their keys and the digits of their numbers.
func JSON(tools toollist.List, profile seal.Profile) (string, error) {
	report := jsonReport{Profile: profile}
	for _, tool := range tools {
		entry := jsonTool{Name: tool.Name, Source: tool.Source}
		if tool.Err != nil {
			entry.Error = tool.Err.Error()
		} else {
			entry.Contract, entry.Changes = jsontext.Value(tool.Contract.Schema()), tool.Contract.Changes()
		}
		report.Tools = append(report.Tools, entry)
	}
	// A source that was set aside for its JSON is still shown as it came.
	text, err := json.Marshal(report, jsontext.WithIndent("  "), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return printable.Text(string(text)) + "\n", err
}
