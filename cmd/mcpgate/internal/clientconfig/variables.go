package clientconfig

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
)

var (
	anyReference = regexp.MustCompile(`\$\{[^{}]+\}|\$[A-Za-z_]\w*|\{(?:env|file):[^{}]+\}`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*(?::-.*)?$`)
	notInName    = regexp.MustCompile(`\W+`)
)

// expand rewrites the client's variables as mcpgate's, and keeps all else
// literal. It never reads a variable's value: that would copy secrets into a file.
func (t *translator) expand(text string) string {
	var out strings.Builder
	end := 0
	for _, span := range anyReference.FindAllStringIndex(text, -1) {
		if inside, ok := t.client.variables.inside(text[span[0]:span[1]]); ok {
			out.WriteString(config.Literal(text[end:span[0]]) + t.variable(inside))
			end = span[1]
		}
	}
	return out.String() + config.Literal(text[end:])
}

// inside returns what a reference names, if it is one in this syntax.
func (s syntax) inside(reference string) (string, bool) {
	name := strings.Trim(reference, "${}")
	switch {
	case reference[0] == '{':
		return name, s == bracesOnly
	case reference[1] == '{':
		return name, s != noVariables && s != bracesOnly
	}
	return name, s == shellStyle
}

func (t *translator) variable(inside string) string {
	home, _ := os.UserHomeDir()
	switch name := strings.TrimPrefix(inside, "env:"); {
	case inside == "userHome" && home != "":
		return config.Literal(home)
	case inside == "pathSeparator", inside == "/":
		return string(filepath.Separator)
	case inside == "workspaceFolder" && t.workspace != "":
		return config.Literal(t.workspace)
	case inside == "workspaceFolderBasename" && t.workspace != "":
		return config.Literal(filepath.Base(t.workspace))
	case variableName.MatchString(name) && !strings.HasPrefix(inside, "workspaceFolder"):
		return "${" + name + "}"
	}
	// Only the client can fill this one in, by asking or from its own state.
	name := strings.ToUpper(strings.Trim(notInName.ReplaceAllString(strings.TrimPrefix(inside, "input:"), "_"), "_"))
	t.note("${%s} needs a value from you: set the variable %s", inside, name)
	return "${" + name + "}"
}
