package lint

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
)

// Locate gives each finding its line in the file that tools were read from.
func (r *Report) Locate(file string, text []byte, tools toollist.List) {
	r.File = file
	byTool := map[int][]*Finding{}
	for i := range r.Findings {
		byTool[r.Findings[i].tool] = append(byTool[r.Findings[i].tool], &r.Findings[i])
	}
	line := 1
	for i, tool := range tools {
		written, schema := []byte(tool.Item().Definition), "/inputSchema"
		if tool.IsBareSchema() {
			written, schema = tool.Source, ""
		}
		before, after, found := bytes.Cut(text, written)
		if !found {
			return
		}
		line += newlines(before)
		if findings := byTool[i]; len(findings) > 0 {
			lines := linesOf(written)
			for _, f := range findings {
				f.Line = line
				if f.Path != "" {
					f.Line += lines[jsontext.Pointer(schema+f.Path)]
				}
			}
		}
		text, line = after, line+newlines(written)
	}
}

// linesOf says how many lines into a JSON value each of its parts starts.
func linesOf(value []byte) map[jsontext.Pointer]int {
	lines := map[jsontext.Pointer]int{}
	decoder := jsontext.NewDecoder(bytes.NewReader(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for line, offset := 0, int64(0); ; offset = decoder.InputOffset() {
		if _, err := decoder.ReadToken(); err != nil {
			return lines
		}
		line += newlines(value[offset:decoder.InputOffset()])
		at := decoder.StackPointer()
		if _, seen := lines[at]; !seen {
			lines[at] = line
		}
	}
}

func newlines(text []byte) int { return bytes.Count(text, []byte("\n")) }
