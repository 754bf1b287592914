package edit

import (
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

func TestSetKeepsTheRest(t *testing.T) {
	for _, c := range []struct{ path, before, after string }{
		{"a.b.c", "# top\na:\n    x: [1,  2]  # one\n\n# next\nz:   1\n", "# top\na:\n    x: [1,  2]  # one\n    b:\n      c: v\n\n# next\nz:   1\n"},
		{"a.b", "a:\n  args:\n  - x\nz:   1", "a:\n  args:\n  - x\n  b: v\nz:   1\n"},
		{"a.b", "z:   1\n\n# above\na: {x: 1} # beside\n\n# below\ny:   2\n", "z:   1\n\n# above\na: {x: 1, b: v} # beside\n\n# below\ny:   2\n"},
		{"a.b", "a:\n  # above\n  b: old # beside\n  # below\n\n  c:   1\n", "a:\n  # above\n  b: v # beside\n  # below\n\n  c:   1\n"},
		{"a.b", "a: # none yet\nz:   1\n", "a: # none yet\n  b: v\nz:   1\n"},
		{"m.1.k", "m:\n  - x:   1\n  - y: 2\n  - z: 3\n", "m:\n  - x:   1\n  - y: 2\n    k: v\n  - z: 3\n"},
		{"m.0.k", "m:\n  # first\n  - {x: 1} # one\n  - z:   3\n", "m:\n  # first\n  - {x: 1, k: v} # one\n  - z:   3\n"},
		{"a.b", "c: &c {x: 1}\na:\n  <<: *c\n", "c: &c {x: 1}\na:\n  <<: *c\n  b: v\n"},
		{"a.b.c", "c: &c {b: {x: 1}}\na:\n  <<: *c\n", "by hand"},
		{"a.b", "a: &c {x: 1}\nz: *c\n", "by hand"},
		{"a.b", "z: &c {x: 1}\na: *c\n", "by hand"},
		{"a.b.c", "{\n  // top\n  \"a\": {\n    \"x\": 1 // one\n  }\n}\n", "{\n  // top\n  \"a\": {\n    \"x\": 1, // one\n    \"b\": {\"c\":\"v\"}\n  }\n}\n"},
		{"m.0.k", `{"m": [{"k": "old"}]}`, `{"m": [{"k": "v"}]}` + "\n"},
	} {
		got, err := Set(userfile.File{Name: "f", Text: []byte(c.before)}, strings.Split(c.path, "."), jsontree.Str("v"))
		if string(got) != c.after && (err == nil || !strings.HasSuffix(err.Error(), c.after)) {
			t.Errorf("%s in %q\n got %q, %v\nwant %q", c.path, c.before, got, err, c.after)
		}
	}
}

func TestPrepend(t *testing.T) {
	for before, after := range map[string]string{
		"z:   1\n":                "z:   1\nm:\n  - {k: \"true\"}\n",
		"m:\n# old\n- a:   1\n":   "m:\n- {k: \"true\"}\n# old\n- a:   1\n",
		"m: [{a: 1}]\n\nz:   1\n": "m: [{k: \"true\"}, {a: 1}]\n\nz:   1\n",
		"m:\nz:   1\n":            "m:\n  - {k: \"true\"}\nz:   1\n",
		"{\"m\": [\n  {}\n]}\n":   "{\"m\": [\n  {\"k\":\"true\"},\n  {}\n]}\n",
		"{\"z\": 1}\n":            "{\"z\": 1, \"m\": [{\"k\":\"true\"}]}\n",
	} {
		got, err := Prepend(userfile.File{Name: "f", Text: []byte(before)}, "m", jsontree.Obj("k", jsontree.Str("true")))
		if string(got) != after {
			t.Errorf("%q\n got %q, %v\nwant %q", before, got, err, after)
		}
	}
}
