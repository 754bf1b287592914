package seal

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// pythonToken is what may come next outside a string: white space, a constant,
// a comma before a closing bracket, other punctuation, or a number.
var pythonToken = regexp.MustCompile(`^(?:\s+|True|False|None|,\s*[\]}]|[\[\]{}:,]|[-\d][-+.\deE]*)`)

// pythonBytesPerStep is low because each token is matched by itself.
const pythonBytesPerStep = 8

// looksLikePython reports whether text is one of Python's constants, or starts like a list or a dict.
func looksLikePython(text string) bool {
	trimmed := strings.TrimSpace(text)
	return text == "True" || text == "False" || text == "None" || strings.HasPrefix(trimmed, "[") || strings.HasPrefix(trimmed, "{")
}

// parsePython reads a string that holds a Python literal with a JSON
// counterpart: a list, a dict, a string, a number, True, False or None. It only
// respells the tokens, and leaves the grammar and the limits to the JSON parser.
func parsePython(v jsontree.Value) (jsontree.Value, bool) {
	var out []byte
	opened := false // the last token opened a list or a dict
	for rest := v.Text; rest != ""; {
		if rest[0] == '\'' || rest[0] == '"' {
			text, after, ok := cutPythonString(rest)
			if !ok {
				return jsontree.Value{}, false
			}
			out, rest, opened = jsontree.Str(text).Append(out), after, false
			continue
		}
		token := pythonToken.FindString(rest)
		rest = rest[len(token):]
		switch {
		case token == "" || token[0] == ',' && opened:
			return jsontree.Value{}, false
		case token == "None":
			token = "null"
		case token == "True" || token == "False":
			token = strings.ToLower(token)
		case token[0] == ',':
			token = token[len(token)-1:] // Python allows a comma after the last item.
		}
		out, opened = append(out, token...), token == "[" || token == "{" || opened && strings.TrimSpace(token) == ""
	}
	parsed, err := jsontree.Parse(out)
	return placedAt(parsed, v.Pos), err == nil
}

// cutPythonString reads the string literal that s starts with. It refuses an
// unknown escape, which Python would keep and JSON might not.
func cutPythonString(s string) (text, rest string, ok bool) {
	var b strings.Builder
	delimiter, rest := s[0], s[1:]
	for rest != "" && rest[0] != '\n' && rest[0] != '\r' {
		if rest[0] == delimiter {
			return b.String(), rest[1:], true
		}
		if strings.HasPrefix(rest, `\'`) || strings.HasPrefix(rest, `\"`) {
			b.WriteByte(rest[1])
			rest = rest[2:]
			continue
		}
		r, _, tail, err := strconv.UnquoteChar(rest, delimiter)
		if err != nil {
			break
		}
		b.WriteRune(r)
		rest = tail
	}
	return "", "", false
}
