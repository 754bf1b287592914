package userfile

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	envName  = regexp.MustCompile(`^(?:export\s+)?([A-Za-z_][\w.-]*)[ \t]*=`)
	envValue = regexp.MustCompile(`^[ \t]*?(?:` +
		`"((?:[^"\\]|\\.)*)"|` + // in double quotes, with escapes
		`'([^']*)'|` + // in single quotes, as it is
		`([^"'\s].*?)??` + // bare, or empty
		`)(?:[ \t]+#.*|[ \t]*)(?:\n|$)`)
)

// Env reads NAME=value lines. Nothing is expanded and no error quotes the
// file, which is why this is not a dotenv library: those cut a password short
// at its $, and print the line that they cannot read.
func (f File) Env() (map[string]string, error) {
	unescape := strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`)
	env := map[string]string{}
	text := strings.TrimRightFunc(string(f.Text), unicode.IsSpace)
	for rest := strings.TrimSpace(text); rest != ""; rest = strings.TrimSpace(rest) {
		if rest[0] == '#' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		name := envName.FindStringSubmatch(rest)
		if name == nil {
			return nil, f.Errorf(f.lineAt(len(text)-len(rest)), "expected NAME=value")
		}
		value := envValue.FindStringSubmatch(rest[len(name[0]):])
		if value == nil {
			return nil, f.Errorf(f.lineAt(len(text)-len(rest)), "the value of %s must end with the quote that opens it", name[1])
		}
		env[name[1]] = unescape.Replace(value[1]) + value[2] + value[3]
		rest = rest[len(name[0])+len(value[0]):]
	}
	return env, nil
}
