package userfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
)

// A Value is the text of a JSON value, with the line that it starts on.
type Value struct {
	Line int
	Text []byte
}

var errUnfinished = errors.New("JSON over several lines that does not end; is the file cut short?")

// Values is [Lines] for a stream that may also hold indented JSON, which starts with
// a line of just { or [. An indented list is yielded an item at a time, so it may be
// of any length. So is an object whose first member is a list named listKey.
func Values(r io.Reader, listKey string) iter.Seq2[Value, error] {
	opensList := regexp.MustCompile(`^(?:\{\s*"` + regexp.QuoteMeta(listKey) + `"\s*:\s*)?\[$`)
	return func(yield func(Value, error) bool) {
		var value Value // being gathered, while depth is above zero
		var list Value  // the start of the list that is open, if listDepth is above zero
		number, depth, listDepth := 0, 0, 0
		for line, err := range rawLines(r) {
			number++
			// No object goes on with a brace, so the one before was a stray.
			if depth > 0 && (err != nil || string(value.Text) == "{" && bytes.HasPrefix(line, []byte("{"))) {
				if depth = 0; !yield(Value{Line: value.Line}, errUnfinished) {
					return
				}
			}
			switch {
			case len(line) == 0 && err == nil:
				continue
			case depth > 0:
				if depth += nesting(line); len(value.Text) <= maxSize {
					value.Text = append(append(value.Text, '\n'), line...)
				}
			case listDepth > 0 && err == nil && (line[0] == ']' || line[0] == '}') && len(bytes.Trim(line, "]}, ")) == 0:
				listDepth += nesting(line)
				continue
			case string(line) == "{" || opensList.Match(line):
				value, depth = Value{number, line}, nesting(line)
			default:
				value = Value{number, line}
			}
			if depth > 0 && listDepth <= 0 && len(value.Text) < 200 && opensList.Match(value.Text) {
				list, listDepth, depth = value, depth, 0
				continue
			}
			if depth > 0 {
				continue
			}
			if len(value.Text) > maxSize {
				value.Text, err = nil, fmt.Errorf("longer than %d MiB", maxSize>>20)
			}
			if value.Text = standardize(value.Text); bytes.IndexByte(value.Text, '\r') >= 0 && !json.Valid(value.Text) {
				err = errors.New("its lines end in a carriage return alone; save the file with LF or CRLF")
			}
			if !yield(value, err) {
				return
			}
		}
		if depth > 0 {
			yield(Value{Line: value.Line}, errUnfinished)
		} else if listDepth > 0 {
			yield(Value{Line: list.Line}, errUnfinished)
		}
	}
}

// nesting returns how many more brackets a line opens than it closes, outside strings and a closing comment.
func nesting(line []byte) (depth int) {
	inString := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case bytes.HasPrefix(line[i:], []byte("//")):
			return depth
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth
}
