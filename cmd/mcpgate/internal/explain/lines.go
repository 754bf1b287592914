package explain

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A Line is one line of indented JSON, with the JSON pointer of its value.
type Line struct {
	Path   string
	Indent string
	// Key is quoted, and empty in an array. Value is a scalar or a bracket.
	Key, Value string
	Comma      bool
	Faults     []Fault
}

// Closes reports whether the line ends an object or an array.
func (l Line) Closes() bool { return l.Value == "}" || l.Value == "]" }

func (l Line) String() string {
	text := l.Indent
	if l.Key != "" {
		text += l.Key + ": "
	}
	text += l.Value
	if l.Comma {
		text += ","
	}
	return text
}

// Lines lays JSON out as it was written, duplicate keys and all. It stops at a
// fault in the syntax.
func Lines(data []byte) []Line {
	var lines []Line
	dec := jsontext.NewDecoder(bytes.NewReader(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var read func(Line) bool
	read = func(line Line) bool {
		kind := dec.PeekKind()
		if kind != '{' && kind != '[' {
			value, err := dec.ReadValue()
			line.Value = string(value)
			if err == nil && kind == '"' {
				text, _ := jsontext.AppendUnquote(nil, value) // to undo needless escapes
				line.Value = jsontree.Str(string(text)).String()
			}
			lines = append(lines, line)
			return err == nil
		}
		_, _ = dec.ReadToken() // It has been peeked at.
		line.Value = kind.String()
		lines = append(lines, line)
		n := 0
		for ; dec.PeekKind() != '}' && dec.PeekKind() != ']'; n++ {
			lines[len(lines)-1].Comma = n > 0
			child := Line{Path: jsontree.Join(line.Path, strconv.Itoa(n)), Indent: line.Indent + "  "}
			if kind == '{' {
				key, err := dec.ReadToken()
				if err != nil {
					return false
				}
				child.Path, child.Key = jsontree.Join(line.Path, key.String()), jsontree.Str(key.String()).String()
			}
			if !read(child) {
				return false
			}
		}
		end, err := dec.ReadToken()
		lines = append(lines, Line{Path: line.Path, Indent: line.Indent, Value: end.Kind().String()})
		return err == nil
	}
	if len(data) > 0 {
		read(Line{})
	}
	return lines
}

// Sent lays out the arguments with each fault on its line, and returns nil if
// they were not kept.
func (e *Explanation) Sent() []Line {
	lines := Lines(e.Arguments)
	for _, fault := range e.Faults() {
		if len(lines) == 0 || fault.Path == "" && !fault.Repair && e.Reason != "invalid_arguments" {
			continue // It is the call that was refused, and no part of it.
		}
		// A path may lead to what is missing, or was cut; then its nearest ancestor will do.
		path := fault.Path
		var at int
		for ; ; path = path[:max(0, strings.LastIndexByte(path, '/'))] {
			if at = slices.IndexFunc(lines, func(l Line) bool { return l.Path == path }); at >= 0 {
				break
			}
		}
		if rest := jsontree.Split(fault.Path[len(path):]); fault.Rule == "missing-key" && len(rest) == 1 && lines[at].Value == "{" {
			missing := Line{Path: fault.Path, Indent: lines[at].Indent + "  ", Key: jsontree.Str(rest[0]).String(), Value: "(missing)"}
			at += slices.IndexFunc(lines[at:], func(l Line) bool { return l.Path == path && l.Closes() })
			lines = slices.Insert(lines, at, missing)
		}
		lines[at].Faults = append(lines[at].Faults, fault)
	}
	return lines
}
