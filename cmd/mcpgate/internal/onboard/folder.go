package onboard

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/gateway"
)

// ChooseFolder gives a command a working folder of its own, unless it has one or names
// a relative path. In the configuration's folder, a tool that saves a file by its name
// could replace the configuration or the lock.
func ChooseFolder(e *config.Entry, name string) {
	if e.Command != "" && e.Cwd == "" && !namesRelativePath(*e) {
		e.Cwd = config.OwnFolder(name)
	}
}

func namesRelativePath(e config.Entry) bool {
	return slices.ContainsFunc(e.Args, namesLocalFile) || slices.ContainsFunc(slices.Collect(maps.Values(e.Env)), func(value string) bool {
		return strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../")
	})
}

// WorksBesideConfiguration reports whether an upstream that no sandbox confines has the
// configuration in its working folder, or below it.
func WorksBesideConfiguration(cfg *config.Config, u gateway.Upstream) bool {
	return u.Command != "" && u.Sandbox == nil && holds(u.Dir, cfg.Path())
}

// holds reports whether file is somewhere in folder.
func holds(folder, file string) bool {
	file, _ = filepath.Abs(file)
	for below, above := file, filepath.Dir(file); above != below; below, above = above, filepath.Dir(above) {
		if userfile.Same(folder, above) {
			return true
		}
	}
	return false
}

// UndoFolder returns a function that removes the working folder that starting an
// upstream is about to make. It leaves one that is there already.
func UndoFolder(u gateway.Upstream) func() {
	var made []string // from the innermost out
	for folder := u.Dir; u.MakeDir && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Lstat(folder); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		made = append(made, folder)
	}
	return func() {
		remove := os.RemoveAll
		for _, folder := range made {
			_ = remove(folder) // One further out stays if something else has been put there.
			remove = os.Remove
		}
	}
}
