package edit

import (
	"testing"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
)

func TestAddKey(t *testing.T) {
	for _, c := range []struct{ before, after string }{
		{"s:\n  a: # mine\n    x: 1\n\n  b: {x: 2}\n", "s:\n  a: # mine\n    k: v\n    x: 1\n\n  b: {x: 2}\n"},
		{"s: {é: {x: 2}, a: {x: 1}}\n", "s: {é: {x: 2}, a: {k: v, x: 1}}\n"},
		{`{"s": {"a": {"x": 1}}} // mine` + "\n", `{"s": {"a": {"k": "v", "x": 1}}} // mine` + "\n"},
		{"{\"s\": {\"a\": {\n\t\"x\": 1\n}}}", "{\"s\": {\"a\": {\n\t\"k\": \"v\",\n\t\"x\": 1\n}}}"},
		// These are refused.
		{"s:\n  a: &shared\n    x: 1\n  b: *shared\n", ""},
		{"s:\n  b: &shared\n    x: 1\n  a: *shared\n", ""},
		{"s:\n  a: {k: other}\n", ""},
		{`{"s": {"a": {"k": "other"}}}`, ""},
		{`{"s": {"b": {"x": 1}}}`, ""},
	} {
		got, ok := AddKey(userfile.File{Name: "file", Text: []byte(c.before)}, "s", "a", "k", "v")
		if string(got) != c.after || ok != (c.after != "") {
			t.Errorf("%q became %q, %v; want %q", c.before, got, ok, c.after)
		}
	}
}
