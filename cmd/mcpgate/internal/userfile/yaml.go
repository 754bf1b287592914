package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Tree parses a YAML or JSON file into nodes that keep their order, their
// lines and their text as typed. An empty YAML file is a null node.
func (f File) Tree() (*yaml.Node, error) {
	tree, err := f.JSONTree()
	if err == nil || strings.HasPrefix(strings.ToLower(filepath.Ext(f.Name)), ".json") {
		return tree, err
	}
	tree = &yaml.Node{Kind: yaml.ScalarNode, Line: 1}
	for decoder := yaml.NewDecoder(bytes.NewReader(f.Text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return tree, f.checkProperties(tree)
		case err != nil:
			return nil, f.yamlError(err)
		case IsNull(document.Content[0]):
		case !IsNull(tree):
			return nil, f.Errorf(document.Line, "a second YAML document starts here; remove the --- to join the two")
		default:
			tree = document.Content[0]
		}
	}
}

// IsNull reports whether node is null or was left empty.
func IsNull(node *yaml.Node) bool {
	return node.ShortTag() == "!!null"
}

var (
	yamlErrorPattern = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor    = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	// indicator finds a value that starts like a tag, an anchor or an alias.
	indicator = regexp.MustCompile(`(?:[:-] +|[,[] *)[!&*]`)
)

func (f File) yamlError(err error) error {
	match := yamlErrorPattern.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1])
	message, advice := match[2], "check the indentation and quotes from here on"
	if name := unknownAnchor.FindStringSubmatch(message); name != nil { // The name may be a password.
		return f.Errorf(f.lineAt(max(bytes.Index(f.Text, []byte("*"+name[1])), 0)), "YAML takes a leading * for an alias, and no anchor above has this name; if it is text, put it in quotes")
	}
	lines := bytes.Split(f.Text, []byte("\n"))
	switch offset := bytes.IndexRune(f.Text, '\u00a0'); {
	case offset >= 0 && f.lineAt(offset) <= line:
		advice = fmt.Sprintf("line %d has a no-break space, as text from a web page may; retype it", f.lineAt(offset))
	case line <= len(lines) && indicator.Match(lines[max(line, 1)-1]):
		advice = "if a value starts with !, & or *, put it in quotes"
	case strings.Contains(message, "cannot start any token"), strings.Contains(message, "tab character"):
		advice = "indent with spaces, and quote a value that starts with @, % or `"
	case strings.Contains(message, "expected ','"):
		advice = `close the bracket, and quote a value such as "${NAME}" inside brackets`
	case strings.Contains(message, "escape"), strings.Contains(message, "hexdecimal"):
		advice = "put a value with backslashes in single quotes"
	}
	return f.Errorf(line, "not valid YAML: %s; %s", message, advice)
}
