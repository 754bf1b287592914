package main

import (
	"os"
	"path/filepath"
	"strings"
)

// exposing returns an argument that names a folder with the configuration
// somewhere in it, or "". A server that writes there lets a model add a command
// of its own, which a running gateway would reload and start.
func exposing(args []string, configuration string) string {
	configuration, _ = filepath.Abs(configuration)
	for _, arg := range args {
		path := arg
		if _, value, joined := strings.Cut(arg, "="); joined {
			path = value
		}
		named, err := os.Stat(path)
		if err != nil {
			continue
		}
		for below, folder := configuration, filepath.Dir(configuration); folder != below; below, folder = folder, filepath.Dir(folder) {
			if holder, err := os.Stat(folder); err == nil && os.SameFile(named, holder) {
				return arg
			}
		}
	}
	return ""
}
