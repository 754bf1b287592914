package edit

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// Set returns the file's text with value at a path of keys, which it adds if need be.
// A step into a list is the index of an item that is there. The value is made of
// objects, lists and strings.
func Set(file userfile.File, path []string, value jsontree.Value) ([]byte, error) {
	return set(file, path, value, false)
}

// Prepend returns the file's text with item first in a top-level list, which it adds if need be.
func Prepend(file userfile.File, key string, item jsontree.Value) ([]byte, error) {
	return set(file, []string{key}, jsontree.List(item), true)
}

// set puts value at path. With prepend it is a list, whose one item goes before those that are there.
func set(file userfile.File, path []string, value jsontree.Value, prepend bool) ([]byte, error) {
	failure := file.Errorf(0, "cannot change %s and leave the rest as it is, perhaps for a YAML anchor; edit the file by hand", strings.Join(path, "."))
	if isJSON(file) {
		root, _ := parseJSON(file)
		if !setJSON(&root, path, value, prepend) {
			return nil, failure
		}
		return root.Pack(), nil
	}
	f, err := parseYAML(file)
	if err != nil {
		return nil, err
	}
	if !f.set(path, value, prepend) {
		return nil, failure
	}
	return f.text(failure)
}

func (f *yamlFile) set(path []string, value jsontree.Value, prepend bool) bool {
	isBlock := func(n *yaml.Node) bool { return len(n.Content) > 0 && n.Style&yaml.FlowStyle == 0 }
	// The member is the last on the path that has lines of its own: a key and its value, or an item.
	node, member := f.top, (*yaml.Node)(nil)
	for ; len(path) > 0; path = path[1:] {
		var child, own *yaml.Node
		if i := keyIndex(node, path[0]); i >= 0 {
			child, own = node.Content[i+1], &yaml.Node{Kind: yaml.MappingNode, Content: node.Content[i : i+2]}
		} else if i, err := strconv.Atoi(path[0]); err == nil && node.Kind == yaml.SequenceNode && i < len(node.Content) {
			child, own = node.Content[i], node.Content[i]
		} else {
			break
		}
		if child.Kind == yaml.AliasNode || child.Anchor != "" {
			return false // Another place shares it.
		}
		if isBlock(node) {
			member = own
		}
		node = child
	}

	var merged map[string]yaml.Node
	switch added := nested(path, value, prepend); {
	case len(path) == 0 && prepend && node.Kind == yaml.SequenceNode:
		if isBlock(node) {
			at := node.Content[0].Line - 1
			for at > 0 && strings.HasPrefix(strings.TrimSpace(f.lines[at-1]), "#") {
				at-- // The comment is about the item below it.
			}
			f.splice(at, at, strings.Repeat(" ", node.Column-1), added)
			member = nil
		}
		node.Content = slices.Insert(node.Content, 0, added.Content...)
	case len(path) == 0 || userfile.IsNull(node):
		added.LineComment = node.LineComment
		if added.Style&yaml.FlowStyle == 0 && added.Kind != yaml.ScalarNode && member != nil && member.Line == 0 {
			key := member.Content[0]
			key.LineComment, added.LineComment = cmp.Or(key.LineComment, node.LineComment), ""
		}
		*node = *added
	case node.Decode(&merged) != nil || merged[path[0]].Kind != 0:
		return false // It is no mapping, or takes the key from another with <<.
	default:
		if isBlock(node) {
			column := node.Content[0].Column
			end := f.endOf(&yaml.Node{Line: node.Content[0].Line, Column: column - 1})
			f.splice(end, end, strings.Repeat(" ", column-1), added)
			member = nil
		}
		node.Content = append(node.Content, added.Content...)
	}
	if member != nil {
		f.rewrite(member)
	}
	return true
}

// rewrite writes a member's lines again from the tree. The comments above and below them stay as they are.
func (f *yamlFile) rewrite(member *yaml.Node) {
	bare := *member
	start := &bare
	if member.Line == 0 { // a key and its value
		start = new(*member.Content[0])
		bare.Content = []*yaml.Node{start, member.Content[1]}
	}
	start.HeadComment, start.FootComment = "", ""
	before := []rune(f.lines[start.Line-1])[:start.Column-1]
	f.splice(start.Line-1, f.endOf(start), string(before), &bare)
}

// splice replaces lines with those of a node. The first has the prefix, and the others as many spaces.
func (f *yamlFile) splice(from, to int, prefix string, node *yaml.Node) {
	text, _ := encode(node, f.step) // If it fails the lines differ from the tree, which [yamlFile.text] finds.
	var lines []string
	for line := range strings.Lines(string(text)) {
		lines = append(lines, prefix+line)
		prefix = strings.Repeat(" ", len([]rune(prefix)))
	}
	f.lines = slices.Replace(f.lines, from, to, lines...)
}

// nested returns value under a path of keys, each on its own line. So are its items, with asBlock.
func nested(path []string, value jsontree.Value, asBlock bool) *yaml.Node {
	if len(path) > 0 {
		return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{yamlText(path[0]), nested(path[1:], value, asBlock)}}
	}
	node := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	switch {
	case value.Kind == jsontree.String:
		return yamlText(value.Text)
	case asBlock:
		node.Kind, node.Style = yaml.SequenceNode, 0
	case value.Kind == jsontree.Array:
		node.Kind = yaml.SequenceNode
	}
	for _, item := range value.Items {
		node.Content = append(node.Content, nested(nil, item, false))
	}
	for _, m := range value.Members {
		node.Content = append(node.Content, yamlText(m.Key), nested(nil, m.Value, false))
	}
	return node
}

func yamlText(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if text == "<<" || strings.Contains(text, "\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func setJSON(node *hujson.Value, path []string, value jsontree.Value, prepend bool) bool {
	for ; len(path) > 0; path = path[1:] {
		object, _ := node.Value.(*hujson.Object)
		list, _ := node.Value.(*hujson.Array)
		if i := memberIndex(object, path[0]); i >= 0 {
			node = &object.Members[i].Value
		} else if i, err := strconv.Atoi(path[0]); err == nil && list != nil && i < len(list.Elements) {
			node = &list.Elements[i]
		} else {
			break
		}
	}
	for _, key := range slices.Backward(path) {
		value = jsontree.Obj(key, value)
	}
	added, err := hujson.Parse(value.Append(nil))
	if err != nil || node.Value == nil {
		return false
	}
	object, _ := node.Value.(*hujson.Object)
	list, _ := node.Value.(*hujson.Array)
	switch {
	case len(path) == 0 && prepend && list != nil && len(list.Elements) > 0:
		item := added.Value.(*hujson.Array).Elements[0]
		item.BeforeExtra = lineStart(list.Elements[0].BeforeExtra)
		list.Elements = slices.Insert(list.Elements, 0, item)
	case len(path) == 0 && prepend && list != nil:
		list.Elements = added.Value.(*hujson.Array).Elements
	case len(path) == 0 || node.Value.Kind() == 'n':
		node.Value = added.Value
	case object == nil:
		return false
	default:
		member := added.Value.(*hujson.Object).Members[0]
		member.Value.BeforeExtra = []byte(" ")
		if n := len(object.Members); n > 0 {
			// A comment after the last member stays with it.
			comments := strings.TrimRight(string(object.AfterExtra), space)
			start := lineStart(object.Members[n-1].Name.BeforeExtra)
			if comments != "" && !slices.Contains(start, '\n') {
				start = []byte("\n")
			}
			member.Name.BeforeExtra, object.AfterExtra = append([]byte(comments), start...), object.AfterExtra[len(comments):]
		}
		object.Members = append(object.Members, member)
	}
	return true
}

// lineStart returns the line break and indentation that the text before a value ends with, or a space.
func lineStart(before hujson.Extra) hujson.Extra {
	i := strings.LastIndexByte(string(before), '\n')
	if i < 0 {
		return []byte(" ")
	}
	line := string(before[i:])
	return []byte(line[:len(line)-len(strings.TrimLeft(line, space))])
}
