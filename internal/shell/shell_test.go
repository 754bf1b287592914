package shell

import (
	"os/exec"
	"testing"
)

func TestQuote(t *testing.T) {
	sh, noShell := exec.LookPath("sh")
	for word, want := range map[string]string{
		"read_file":        "read_file",
		"@scope/a-b.c:run": "@scope/a-b.c:run",
		"":                 "''",
		"my robot":         "'my robot'",
		"it's":             `'it'\''s'`,
		"a\n":              "'a\n'",
		"~":                "'~'",
		"$(echo a);*":      "'$(echo a);*'",
	} {
		got := Quote(word)
		if got != want {
			t.Errorf("%q: got %s, want %s", word, got, want)
		}
		if noShell == nil {
			if read, err := exec.Command(sh, "-c", "printf %s "+got).Output(); err != nil || string(read) != word {
				t.Errorf("the shell read %s as %q: %v", got, read, err)
			}
		}
	}
}
