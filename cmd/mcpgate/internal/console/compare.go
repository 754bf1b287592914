package console

import (
	"net/url"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/explain"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A comparedRow has a line of the source beside the same line of the contract.
// A side that lacks the line is nil.
type comparedRow struct {
	Source, Contract *explain.Line
	Differs          bool
}

// A value is the lines of one JSON value.
type value []explain.Line

func opens(line explain.Line) bool { return line.Value == "{" || line.Value == "[" }

// members returns the values inside an object or an array.
func (v value) members() []value {
	var members []value
	for start, i := 1, 1; i < len(v)-1; i++ {
		if v[i].Indent == v[1].Indent && !opens(v[i]) {
			members, start = append(members, v[start:i+1]), i+1
		}
	}
	return members
}

// identity is what a value has in common with its counterpart. A name in a list
// such as required is known by its text, since its index may have changed.
func (v value) identity() string {
	if v[0].Key == "" && len(v) == 1 {
		return v[0].Value
	}
	return v[0].Path
}

// compare lines two schemas up key by key, in the order of the source.
func compare(source, contract value) []comparedRow {
	rows := appendRows(nil, source, contract)
	var lastSource, lastContract *explain.Line
	for i, row := range rows {
		rows[i].Differs = row.Differs && contract != nil
		lastSource, lastContract = setComma(lastSource, row.Source), setComma(lastContract, row.Contract)
	}
	return rows
}

// setComma corrects the comma between two lines that may have been moved or left
// out, and returns the later line.
func setComma(previous, next *explain.Line) *explain.Line {
	if next == nil {
		return previous
	}
	if previous != nil {
		previous.Comma = !opens(*previous) && !next.Closes()
	}
	return next
}

func appendRows(rows []comparedRow, source, contract value) []comparedRow {
	if len(source) == 0 || len(contract) == 0 || source[0].Value != contract[0].Value {
		for i := range max(len(source), len(contract)) {
			row := comparedRow{Differs: true}
			if i < len(source) {
				row.Source = &source[i]
			}
			if i < len(contract) {
				row.Contract = &contract[i]
			}
			rows = append(rows, row)
		}
		return rows
	}
	rows = append(rows, comparedRow{Source: &source[0], Contract: &contract[0]})
	if len(source) == 1 {
		return rows
	}
	unpaired := map[string]value{}
	for _, member := range contract.members() {
		unpaired[member.identity()] = member
	}
	for _, member := range source.members() {
		rows = appendRows(rows, member, unpaired[member.identity()])
		delete(unpaired, member.identity())
	}
	for _, member := range contract.members() {
		if unpaired[member.identity()] != nil {
			rows = appendRows(rows, nil, member)
		}
	}
	return append(rows, comparedRow{Source: &source[len(source)-1], Contract: &contract[len(contract)-1]})
}

// definitionAt returns the pointer of the root's definition that a pointer leads into, or "".
func definitionAt(pointer string) string {
	steps := jsontree.Split(pointer)
	if len(steps) < 2 || steps[0] != "$defs" && steps[0] != "definitions" {
		return ""
	}
	return jsontree.Join("/"+steps[0], steps[1])
}

// splitUnused takes out of a schema the definitions that no reference leads to.
// Some servers put all of theirs into every tool.
func splitUnused(schema value) (used, unused value) {
	references := map[string][]string{}
	for _, line := range schema {
		if !slices.Contains([]string{`"$ref"`, `"$dynamicRef"`}, line.Key) || !strings.HasPrefix(line.Value, `"`) {
			continue
		}
		pointer, err := url.PathUnescape(strings.Trim(line.Value, `"`))
		if err != nil || !strings.HasPrefix(pointer+"/", "#/") || strings.Contains(pointer, `\`) {
			return schema, nil // An anchor or an address could mean any of them.
		}
		from := definitionAt(line.Path)
		references[from] = append(references[from], definitionAt(pointer[1:]))
	}
	reached := map[string]bool{}
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		if !reached[queue[0]] {
			reached[queue[0]] = true
			queue = append(queue, references[queue[0]]...)
		}
	}
	for _, line := range schema {
		if reached[definitionAt(line.Path)] {
			used = append(used, line)
		} else {
			unused = append(unused, line)
		}
	}
	return used, unused
}
