package launcher

import (
	"strings"
	"testing"
)

func TestPinning(t *testing.T) {
	for line, want := range map[string]string{
		"npx -y @acme/notes docs":              "-y @acme/notes@1.2.3 docs",
		"/usr/bin/npx notes@latest -p 80":      "notes@1.2.3 -p 80",
		"NPX.CMD notes@^1":                     "notes@1.2.3",
		"npx --registry http://r -p notes run": "--registry http://r -p notes@1.2.3 run",
		"npx --package=notes@next run":         "--package=notes@1.2.3 run",
		"uvx --python 3.12 notes --port 1":     "--python 3.12 notes@1.2.3 --port 1",
		"uvx notes[cli]@latest":                "notes[cli]@1.2.3",
		"uvx --from notes>=1,<2 run":           "--from notes==1.2.3 run",

		"npx -y notes@1.0.0": "", "npx notes@1.0.0-rc.1": "", "uvx notes@1.0": "", "uvx --from notes==1.0 run": "",
		"npx ./notes": "", "npx .": "", "npx github:acme/notes": "", "npx acme/notes": "", "npx notes.tgz": "", "npx ${PACKAGE}": "",
		"uvx --from git+https://git.example/notes run": "", "npx --unknown value notes": "", "npx -p a -p b run": "",
		"npx -p": "", "npx": "", "node notes": "",
	} {
		words, got := strings.Fields(line), ""
		if p, ok := Unpinned(words[0], words[1:]); ok {
			got = strings.Join(p.Pin(words[1:], "1.2.3"), " ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
