package userfile

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
)

// JSON returns the file as standard JSON. Comments and trailing commas become
// spaces, so everything else keeps its bytes and its line.
func (f File) JSON() ([]byte, error) {
	value, err := f.parseJSON()
	if err != nil {
		return nil, err
	}
	value.Standardize()
	return value.Pack(), nil
}

// JSONTree returns the file's JSON in the form that [File.Tree] gives. A YAML
// parser will not do: it refuses escapes and tabs that JSON allows.
func (f File) JSONTree() (*yaml.Node, error) {
	value, err := f.parseJSON()
	if err != nil {
		return nil, err
	}
	line, counted := 1, 0
	var convert func(hujson.Value) *yaml.Node
	convert = func(value hujson.Value) *yaml.Node {
		line += bytes.Count(f.Text[counted:value.StartOffset], []byte("\n"))
		counted = value.StartOffset
		node := &yaml.Node{Kind: yaml.ScalarNode, Line: line}
		switch value := value.Value.(type) {
		case *hujson.Object:
			node.Kind = yaml.MappingNode
			for _, member := range value.Members {
				node.Content = append(node.Content, convert(member.Name), convert(member.Value))
			}
		case *hujson.Array:
			node.Kind = yaml.SequenceNode
			for _, element := range value.Elements {
				node.Content = append(node.Content, convert(element))
			}
		case hujson.Literal:
			node.Value = value.String()
			if value.Kind() == '"' {
				node.Tag = "!!str"
			}
		}
		return node
	}
	return convert(value), nil
}

var jsonErrorPattern = regexp.MustCompile(`^hujson: line (\d+), column (\d+): (.*)`)

func (f File) parseJSON() (hujson.Value, error) {
	if len(bytes.TrimSpace(f.Text)) == 0 {
		return hujson.Value{}, f.Errorf(0, "empty, where JSON was expected")
	}
	if err := f.checkDepth(); err != nil {
		return hujson.Value{}, err
	}
	// The parser writes into its input, and wants a line end after a last comment.
	value, err := hujson.Parse(slices.Concat(bytes.TrimSuffix(f.Text, []byte("\n")), []byte("\n")))
	if err == nil {
		return value, nil
	}
	match := jsonErrorPattern.FindStringSubmatch(err.Error())
	if match == nil {
		return value, f.Errorf(0, "not valid JSON: %v", err)
	}
	line, _ := strconv.Atoi(match[1])
	column, _ := strconv.Atoi(match[2])
	return value, f.Errorf(line, "not valid JSON at column %d: %s", column, explainJSON(match[3]))
}

// maxDepth is far above any real file, and far below where the parser, which
// has no limit of its own, overflows the stack.
const maxDepth = 5000

var bracketStringOrComment = regexp.MustCompile(`[\[\]{}]|"(?:[^"\\]|\\.)*"|//.*|/\*(?s:.*?)(?:\*/|$)`)

func (f File) checkDepth() error {
	for depth, offset := 0, 0; ; {
		match := bracketStringOrComment.FindIndex(f.Text[offset:])
		if match == nil {
			return nil
		}
		switch f.Text[offset+match[0]] {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		offset += match[1]
		if depth > maxDepth {
			return f.Errorf(f.lineAt(offset), "nested more than %d levels deep; is it the right file?", maxDepth)
		}
	}
}

// explainJSON rewords the parser's message about a literal, which quotes the
// literal: in a configuration, that may be a secret.
func explainJSON(message string) string {
	switch {
	case strings.HasPrefix(message, `invalid literal: "`):
		return `the string has a line break or a bad escape; write a backslash as \\`
	case strings.HasPrefix(message, "invalid literal"):
		return "expected a value; put text in double quotes"
	}
	return message
}
