package edit

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
)

// AddKey returns the file's text with a key first in an entry. The key and its value
// must be plain words. It fails if the entry has the key, or if an anchor shares the entry.
func AddKey(file userfile.File, section, name, key, value string) (_ []byte, ok bool) {
	locate := locateYAML
	if isJSON(file) {
		locate = locateJSON
	}
	offset, format, ok := locate(file, section, name, key)
	if !ok {
		return nil, false
	}
	separator := []byte(" ")
	if indent := file.Text[bytes.LastIndexByte(file.Text[:offset], '\n')+1 : offset]; len(bytes.TrimSpace(indent)) == 0 {
		separator = append([]byte("\n"), indent...)
	}
	return slices.Concat(file.Text[:offset], fmt.Appendf(nil, format, key, value), separator, file.Text[offset:]), true
}

// locateJSON returns the offset of an entry's first key, and the format of one more.
func locateJSON(file userfile.File, section, name, key string) (offset int, format string, ok bool) {
	root, err := hujson.Parse(file.Text)
	object, ok := root.Value.(*hujson.Object)
	for _, step := range []string{section, name} {
		if err != nil || !ok || memberIndex(object, step) < 0 {
			return 0, "", false
		}
		object, ok = object.Members[memberIndex(object, step)].Value.Value.(*hujson.Object)
	}
	if !ok || len(object.Members) == 0 || memberIndex(object, key) >= 0 {
		return 0, "", false
	}
	return object.Members[0].Name.StartOffset, "%q: %q,", true
}

// locateYAML is locateJSON for YAML.
func locateYAML(file userfile.File, section, name, key string) (offset int, format string, ok bool) {
	node, err := file.Tree()
	for _, step := range []string{section, name} {
		if err != nil || node.Kind != yaml.MappingNode || keyIndex(node, step) < 0 {
			return 0, "", false
		}
		node = node.Content[keyIndex(node, step)+1]
	}
	if node.Kind != yaml.MappingNode || node.Anchor != "" || len(node.Content) == 0 || keyIndex(node, key) >= 0 {
		return 0, "", false
	}
	first, lines := node.Content[0], bytes.SplitAfter(file.Text, []byte("\n"))
	if first.Line > len(lines) {
		return 0, "", false
	}
	line := []rune(string(lines[first.Line-1])) // A column counts characters.
	offset = len(bytes.Join(lines[:first.Line-1], nil)) + len(string(line[:min(first.Column-1, len(line))]))
	if node.Style&yaml.FlowStyle != 0 {
		return offset, "%s: %s,", true
	}
	return offset, "%s: %s", true
}
