package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/seal"
)

func TestALongListStaysShort(t *testing.T) {
	var tools toollist.List
	for i := range 200 {
		tools = append(tools, toollist.Tool{Name: fmt.Sprint("plain_", i), Source: []byte(`{"type": "object"}`)})
	}
	var closed []string
	for i := range 50 {
		closed = append(closed, fmt.Sprintf(`"p%d": {"type": "object", "additionalProperties": false}`, i))
	}
	tools = append(tools,
		toollist.Tool{Name: "with_map", Source: []byte(`{"type": "object", "properties": {"m": {"type": "object", "additionalProperties": {"type": "string"}}}}`)},
		toollist.Tool{Name: "only_empty", Source: []byte(`{"type": "object", "properties": {` + strings.Join(closed, ",") + `}}`)},
	)
	tools.Seal(seal.Options{Profile: seal.Strict})

	summary := Summary(tools, seal.Strict)
	if lines := strings.Count(summary, "\n"); lines > 45 {
		t.Errorf("%d lines:\n%s", lines, summary)
	}
	if !strings.HasPrefix(summary, "With warnings\n  only_empty\n") {
		t.Errorf("the warnings are not first:\n%s", summary)
	}
	for _, tool := range tools {
		if !strings.Contains(summary, "  "+tool.Name) {
			t.Errorf("%s is missing", tool.Name)
		}
	}
}
