package edit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
)

func TestInsertAndDeleteLeaveTheRest(t *testing.T) {
	for _, tt := range []struct{ name, before, added, removed string }{
		{"c.yaml", "", "s:\n  new:\n    k: \"010\"\n", "s:\n"},
		{"c.yaml", "# mine", "# mine\ns:\n  new:\n    k: \"010\"\n", "# mine\ns:\n"},
		{"c.yaml", "s: {}  # none\nz: 1\n", "s:  # none\n  new:\n    k: \"010\"\nz: 1\n", "s:  # none\nz: 1\n"},
		{"c.yaml",
			"# top\n\nz:   1.10\ns:\n    a: &x {k: 'v'} # why\n# off\n    b: *x\n    # c: later\n\n# of y\ny: [ 1 ]\n",
			"# top\n\nz:   1.10\ns:\n    a: &x {k: 'v'} # why\n# off\n    b: *x\n    # c: later\n    new:\n        k: \"010\"\n\n# of y\ny: [ 1 ]\n", ""},
		{"c.yaml", "s: {a: 1} # why\n", "s: {a: 1, new: {k: \"010\"}} # why\n", ""},
		{"c.json", "", "{\n  \"s\": {\n    \"new\": {\n      \"k\": \"010\"\n    }\n  }\n}\n", "{\n  \"s\": {\n  }\n}\n"},
		{"c.json",
			"// top\n{\n\t\"s\": {\n\t\t\"a\": 1.0, // why\n\t},\n}\n",
			"// top\n{\n\t\"s\": {\n\t\t\"a\": 1.0, // why\n\t\t\"new\": {\n\t\t\t\"k\": \"010\"\n\t\t},\n\t},\n}\n", ""},
		{"c.json",
			"{\n  \"s\": {\n    \"a\": 1 // why\n  }\n}\n",
			"{\n  \"s\": {\n    \"a\": 1, // why\n    \"new\": {\n      \"k\": \"010\"\n    }\n  }\n}\n", ""},
	} {
		added, err := Insert(userfile.File{Name: tt.name, Text: []byte(tt.before)}, "s", "new", map[string]string{"k": "010"})
		if err != nil || string(added) != tt.added {
			t.Errorf("adding to %q gave %q, %v", tt.before, added, err)
		}
		if tt.removed == "" {
			tt.removed = tt.before
		}
		if removed, err := Delete(userfile.File{Name: tt.name, Text: added}, "s", "new"); err != nil || string(removed) != tt.removed {
			t.Errorf("removing from %q gave %q, %v", added, removed, err)
		}
	}
}

func TestDeleteRefusesToBreakAnAlias(t *testing.T) {
	text, err := Delete(userfile.File{Name: "c.yaml", Text: []byte("s:\n  a: &x {k: v}\n  b: *x\n")}, "s", "a")
	if err == nil || !strings.Contains(err.Error(), "by hand") {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestUpdateKeepsTheEncoding(t *testing.T) {
	wide := func(text string) string {
		out, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return out
	}
	for before, want := range map[string]string{"\ufeffé\r\n": "\ufeffé\r\nb\r\n", wide("é\r\n"): wide("é\r\nb\r\n")} {
		path := filepath.Join(t.TempDir(), "c.yaml")
		if err := os.WriteFile(path, []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		err := Update(path, func(f userfile.File) ([]byte, error) { return append(f.Text, "b\n"...), nil })
		if after, _ := os.ReadFile(path); err != nil || string(after) != want {
			t.Errorf("got %q, %v", after, err)
		}
	}
}
