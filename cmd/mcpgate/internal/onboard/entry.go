package onboard

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
)

// RebasePaths rewrites the paths of an entry, which were typed from the working
// folder, so that they mean the same in a configuration in folder.
func RebasePaths(e *config.Entry, folder string) {
	e.EnvFile = config.Rebase(e.EnvFile, folder)
	if strings.ContainsRune(filepath.ToSlash(e.Command), '/') {
		e.Command = config.Rebase(e.Command, folder)
	}
	if e.Cwd != "" {
		e.Cwd = config.Rebase(e.Cwd, folder)
	} else if here := config.Rebase(".", folder); here != "." && namesRelativePath(*e) {
		e.Cwd = here
	}
}

func namesLocalFile(arg string) bool {
	path := valueOf(arg)
	_, err := os.Stat(path)
	if folder := filepath.Dir(path); err != nil && folder != "." {
		_, err = os.Stat(folder) // The server is to make the file.
	}
	return !filepath.IsAbs(path) && (err == nil || strings.HasPrefix(path, "."))
}

// valueOf returns the value of an argument such as --root=notes, and any other as it is.
func valueOf(arg string) string {
	if _, value, joined := strings.Cut(arg, "="); joined {
		return value
	}
	return arg
}

// FolderArgument returns the first folder that an argument names, or "".
func FolderArgument(args []string) string {
	for _, arg := range args {
		if info, err := os.Stat(valueOf(arg)); err == nil && info.IsDir() {
			return valueOf(arg)
		}
	}
	return ""
}

// ArgumentExposing returns an argument that names a folder with the configuration
// somewhere in it, or "". A server that writes there lets a model add a command
// of its own, which a running gateway would reload and start.
func ArgumentExposing(args []string, configuration string) string {
	for _, arg := range args {
		if holds(valueOf(arg), configuration) {
			return arg
		}
	}
	return ""
}
