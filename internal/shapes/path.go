package shapes

import (
	"path"
	"strings"
	"unicode"
)

// The upstream may run on another system than the gateway, so a path's own
// form says whose rules apply, and package filepath is of no use.

// volume returns the drive or share that starts a Windows path, or "".
func volume(name string) string {
	if len(name) >= 2 && name[1] == ':' && unicode.IsLetter(rune(name[0])) && (len(name) == 2 || name[2] == '/' || name[2] == '\\') {
		return strings.ToUpper(name[:2])
	}
	if rest, ok := strings.CutPrefix(name, `\\`); ok {
		parts := strings.SplitN(strings.ReplaceAll(rest, "/", `\`), `\`, 3)
		return `\\` + strings.Join(parts[:min(len(parts), 2)], `\`)
	}
	return ""
}

// IsAbs reports whether a path is absolute, on Unix or on Windows.
func IsAbs(name string) bool { return strings.HasPrefix(name, "/") || volume(name) != "" }

// clean returns the shortest spelling of a path.
func clean(name string) string {
	v := volume(name)
	if v == "" {
		return path.Clean(name)
	}
	rest := path.Clean("/" + strings.ReplaceAll(name[len(v):], `\`, "/"))
	return v + strings.ReplaceAll(rest, "/", `\`)
}

func parent(name string) string { return clean(name + "/..") }

func checkPath(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return refuse(badPath, "the path is empty")
	case strings.ContainsFunc(name, unicode.IsControl):
		return refuse(badPath, "the path has a control character in it")
	case name == "~" || strings.HasPrefix(name, "~/") || strings.HasPrefix(name, `~\`):
		return refuse(badPath, "give the path in full, without `~`")
	}
	return nil
}
