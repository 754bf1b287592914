package approval

import (
	"fmt"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// A SavedList is the tools in a file.
type SavedList struct {
	Name  string
	Tools toollist.List
}

// CompareFiles compares two saved lists as if the older were pinned, and describes
// the result.
func CompareFiles(older, newer SavedList, cfg *config.Config) (c Comparison, text string, _ error) {
	pin, err := older.pin()
	if err != nil {
		return c, "", err
	}
	var listed survey.Result
	listed.Upstream.Name = newer.Name
	if listed.Found, err = newer.pin(); err != nil {
		return c, "", err
	}
	c = Compare(listed, lock.File{newer.Name: pin}, cfg)
	if !c.IsNew() {
		return c, printable.Line(fmt.Sprintf("%s has the same tools as %s.", newer.Name, older.Name)) + "\n", nil
	}
	return c, printable.Line(fmt.Sprintf("%s differs from %s: %s.", newer.Name, older.Name, report.Tally(c.Drift))) + "\n" + c.changes(), nil
}

func (l SavedList) pin() (lock.Pin, error) {
	items := make([]lock.Item, len(l.Tools))
	for i, tool := range l.Tools {
		if tool.Err != nil {
			return lock.Pin{}, usage.Errorf("%s: cannot compare %s: %v", l.Name, tool.Name, tool.Err)
		}
		if tool.IsBareSchema() {
			tool.Name = "schema" // It is named after its file, and the two files have different names.
		}
		items[i] = tool.Item()
	}
	return lock.NewPin(items, []lock.Item(nil), "", func(text string) string { return text }), nil
}
