package edit

import (
	"bytes"
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
)

// A yamlFile is edited in two forms. Editing its lines keeps every other byte.
// Editing its tree gives the value that those lines must then parse to.
type yamlFile struct {
	lines    []string
	document yaml.Node
	top      *yaml.Node
	step     int // by which new lines are indented at each level
}

func parseYAML(file userfile.File) (*yamlFile, error) {
	f := &yamlFile{step: 2}
	for line := range strings.Lines(string(file.Text)) {
		f.lines = append(f.lines, strings.TrimSuffix(line, "\n")+"\n")
	}
	if err := yaml.Unmarshal(file.Text, &f.document); err != nil {
		return nil, file.Errorf(0, "%v", err)
	}
	if len(f.document.Content) == 0 || userfile.IsNull(f.document.Content[0]) {
		f.document = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	}
	f.top = f.document.Content[0]
	return f, nil
}

var emptyValue = regexp.MustCompile(`:\s+(\{\s*\}|null|~)`)

func insertYAML(file userfile.File, section, name string, value any) ([]byte, error) {
	f, err := parseYAML(file)
	if err != nil {
		return nil, err
	}
	var entry yaml.Node
	if err := entry.Encode(map[string]any{name: value}); err != nil {
		return nil, err
	}
	if keyIndex(f.top, section) < 0 {
		f.lines = append(f.lines, section+":\n")
		f.top.Content = append(f.top.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: section, Line: len(f.lines), Column: 1}, &yaml.Node{})
	}
	i := keyIndex(f.top, section)
	key, entries := f.top.Content[i], f.top.Content[i+1]
	if entries.Kind == yaml.AliasNode {
		return nil, notEditable(file, section, name)
	}
	if len(entries.Content) == 0 {
		f.lines[key.Line-1] = emptyValue.ReplaceAllString(f.lines[key.Line-1], ":")
		*entries = yaml.Node{Kind: yaml.MappingNode}
	} else if entries.Style&yaml.FlowStyle == 0 {
		f.step = max(entries.Content[0].Column-key.Column, 1)
	}
	end := f.endOf(key)
	f.splice(end, end, strings.Repeat(" ", key.Column-1+f.step), &entry)
	entries.Content = append(entries.Content, entry.Content...)
	return f.text(notEditable(file, section, name))
}

func deleteYAML(file userfile.File, section, name string) ([]byte, error) {
	f, err := parseYAML(file)
	if err != nil {
		return nil, err
	}
	entries := &yaml.Node{}
	if i := keyIndex(f.top, section); i >= 0 {
		entries = f.top.Content[i+1]
	}
	i := keyIndex(entries, name)
	if i < 0 {
		return nil, notEditable(file, section, name)
	}
	key := entries.Content[i]
	f.lines = slices.Delete(f.lines, key.Line-1, f.endOf(key))
	if entries.Content = slices.Delete(entries.Content, i, i+2); len(entries.Content) == 0 && entries.Style&yaml.FlowStyle == 0 {
		*entries = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	return f.text(notEditable(file, section, name))
}

func keyIndex(mapping *yaml.Node, key string) int {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// endOf returns the number of the last line that is indented under key.
func (f *yamlFile) endOf(key *yaml.Node) int {
	end := key.Line
	for i := end; i < len(f.lines); i++ {
		switch text := strings.TrimLeft(f.lines[i], " "); {
		case strings.TrimSpace(text) == "":
		case len(f.lines[i])-len(text) >= key.Column:
			end = i + 1
		case text[0] != '#':
			return end
		}
	}
	return end
}

// text returns the changed lines if they mean what the tree does. If not, as in
// a file of {braces}, it writes the tree, which keeps comments but not spacing.
func (f *yamlFile) text(failure error) ([]byte, error) {
	var want any
	if f.document.Decode(&want) != nil {
		return nil, failure
	}
	rewritten, _ := encode(&f.document, 2)
	for _, text := range [][]byte{[]byte(strings.Join(f.lines, "")), rewritten} {
		var got any
		if yaml.Unmarshal(text, &got) == nil && reflect.DeepEqual(got, want) {
			return text, nil
		}
	}
	return nil, failure
}

func encode(node *yaml.Node, step int) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(step)
	err := cmp.Or(encoder.Encode(node), encoder.Close())
	return out.Bytes(), err
}
