package report

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/seal"
)

// Diff shows one sealed tool's source against its contract, then every change.
// Both are written as YAML, where no line differs for a comma or a bracket.
func Diff(tool toollist.Tool, profile seal.Profile) (string, error) {
	if tool.Contract == nil {
		return printable.Line(fmt.Sprintf("%s is set aside: %v", tool.Name, tool.Err)) + "\n", nil
	}
	source, err := tree(tool.Source)
	if err != nil {
		return "", err
	}
	contract, err := tree(tool.Contract.Schema())
	if err != nil {
		return "", err
	}
	align(source, contract)
	before, err := render(source)
	if err != nil {
		return "", err
	}
	after, err := render(contract)
	if err != nil {
		return "", err
	}

	// The whole schema is the context: a keyword means little without its property.
	name := printable.Line(tool.Name)
	diff, err := udiff.ToUnified(name+" (source)", fmt.Sprintf("%s (%s contract)", name, profile),
		before, udiff.Lines(before, after), strings.Count(before, "\n"))
	if err != nil {
		return "", err
	}
	var out strings.Builder
	out.WriteString(printable.Text(cmp.Or(diff, "The contract reads the same as the source:\n\n"+after)))
	for i, change := range tool.Changes() {
		if i == 0 {
			out.WriteString("\n")
		}
		fmt.Fprintf(&out, "%-7s  %s\n", change.Level, describe(change))
	}
	return out.String(), nil
}

func tree(schema []byte) (*yaml.Node, error) {
	if len(schema) == 0 {
		schema = []byte("null")
	}
	return userfile.File{Name: "schema", Text: schema}.JSONTree()
}

// align puts the source's keys in the contract's order, so that a keyword that
// only moved is no difference. A key that the contract lacks stays behind the
// one that it followed.
func align(source, contract *yaml.Node) {
	if source.Kind != contract.Kind {
		return
	}
	if source.Kind == yaml.SequenceNode {
		for i := range min(len(source.Content), len(contract.Content)) {
			align(source.Content[i], contract.Content[i])
		}
		return
	}
	position := map[string]int{}
	for i := 0; i < len(contract.Content); i += 2 {
		position[contract.Content[i].Value] = i
	}
	pairs := slices.Collect(slices.Chunk(source.Content, 2))
	rank, last := map[*yaml.Node]int{}, -1
	for _, pair := range pairs {
		if i, ok := position[pair[0].Value]; ok {
			align(pair[1], contract.Content[i+1])
			last = i
		}
		rank[pair[0]] = last
	}
	slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return rank[a[0]] - rank[b[0]] })
	source.Content = slices.Concat(pairs...)
}

func render(node *yaml.Node) (string, error) {
	inlineLists(node)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(node), encoder.Close())
	return out.String(), err
}

// inlineLists keeps lists of plain values, such as enum and required, on one line.
func inlineLists(node *yaml.Node) {
	flat := node.Kind == yaml.SequenceNode
	for _, child := range node.Content {
		inlineLists(child)
		flat = flat && child.Kind == yaml.ScalarNode
	}
	if flat {
		node.Style = yaml.FlowStyle
	}
}
