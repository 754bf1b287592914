package config

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
)

// Variables lists the variables that the file needs from mcpgate's environment:
// those with no other source, and those with a default that are set now.
func (c *Config) Variables() ([]string, error) {
	file, err := userfile.Open(c.File)
	if err != nil {
		return nil, err
	}
	tree, err := file.Tree()
	if err != nil {
		return nil, err
	}
	folder, err := filepath.Abs(filepath.Dir(c.File))
	if err != nil {
		return nil, err
	}
	d := &decoder{folder: folder}
	builtin := d.editorVariables()
	needed := map[string]bool{}
	var within []*yaml.Node // An anchor can hold itself.
	var walk func(node *yaml.Node, provided map[string]string)
	walk = func(node *yaml.Node, provided map[string]string) {
		if node = unalias(node); slices.Contains(within, node) {
			return
		}
		within = append(within, node)
		defer func() { within = within[:len(within)-1] }()
		for _, name := range template(node.Value).needs() {
			if _, ok := provided[name]; !ok && builtin[name] == "" {
				needed[name] = true
			}
		}
		if node.Kind != yaml.MappingNode {
			for _, item := range node.Content {
				walk(item, provided)
			}
			return
		}
		members := d.members(node, location{})
		for _, m := range members {
			if m.name == "disabled" && m.value.Value == "true" || m.name == "enabled" && m.value.Value == "false" {
				return
			}
			if m.name == "env_file" || m.name == "envFile" {
				provided, _ = readEnvFile(d.path((&resolver{builtin: builtin}).text(m.at, template(m.value.Value))))
			}
		}
		for _, m := range members {
			if m.name != "patch" && m.name != "list_headers" {
				walk(m.value, provided)
			}
		}
	}
	walk(tree, nil)
	return slices.Sorted(maps.Keys(needed)), nil
}

func (t template) needs() []string {
	var names []string
	for _, match := range reference.FindAllString(string(t), -1) {
		name, _, hasDefault := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(match[len("${"):], "env:"), "}"), ":-")
		if match != "$${" && name != "" && !isCallerReference(match) && (!hasDefault || os.Getenv(name) != "") {
			names = append(names, name)
		}
	}
	return names
}
