package userfile

import (
	"strings"
	"testing"
)

func TestTagsAndAnchorsThatWereMeantAsTextAreErrors(t *testing.T) {
	for _, line := range []string{
		`when: ! args.path.startsWith("/srv/")`, `when: !args.dry && true`, `when: !(args.a || args.b)`, `when: !!args.a`, `when: ! "a" `,
		`when: &a ! args.b`, `when: ! [a]`, `größe: ! a`, `P: !`, `P: !Secret123`, `env: {P: !Secret123}`, `env: {P: !Secret123 }`, `args: [a, !Secret123, b]`, `P: !!binary Secret123`,
		`P: &Secret123`, `env: {P: &Secret123}`, `P: &Secret123:4`, `P: &Secret123?4`, `P: &Secret123!`, `P: *Secret123`, `P: !Secret123"`,
	} {
		_, err := File{Name: "f.yaml", Text: []byte("a: 1\nb:\n  " + line + "\n")}.Tree()
		if err == nil || !strings.HasPrefix(err.Error(), "f.yaml:3: ") || !strings.Contains(err.Error(), "put it in quotes") || strings.Contains(err.Error(), "Secret123") {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestTagsAndAnchorsThatWereMeantAreRead(t *testing.T) {
	for text, want := range map[string]string{
		`a: "! b"`: "! b", `a: '&b'`: "&b", `a: !!str 007`: "007", `a: b ! c & d`: "b ! c & d", "a: >-\n  ! b": "! b", "a: &x 5s": "5s",
		`a: &x ""`: "", "a: &x\nb: *x": "", "a: &x !!str 1": "1", "a: b\nc: &x\n  !!str d: e\nf: {<<: *x}": "b", "a: # !b\nc:": "",
	} {
		if tree, err := (File{Name: "f.yaml", Text: []byte(text)}).Tree(); err != nil || tree.Content[1].Value != want {
			t.Errorf("%s: %v", text, err)
		}
	}
}
