package onboard

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/clientconfig"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
)

// Connect returns the entry with which a client starts this program on this
// configuration, with notes on what may keep it from working.
func Connect(cfg *config.Config, client clientconfig.Client, launch clientconfig.Launch) (connection clientconfig.Connection, err error) {
	if launch.Variables, err = cfg.Variables(); err != nil {
		return connection, err
	}
	if launch.Config, err = filepath.Abs(cfg.File); err != nil {
		return connection, err
	}
	if launch.Program, err = ownPath(); err != nil {
		return connection, err
	}
	if connection, err = client.Connect(launch); err != nil {
		return connection, err
	}
	for _, variable := range launch.Variables {
		if _, set := os.LookupEnv(variable); !set {
			connection.Notes = append(connection.Notes, variable+" is not set in this shell. The upstream that uses it is served only if the client has it.")
		}
	}
	if strings.Contains(launch.Program, "go-build") {
		connection.Notes = append(connection.Notes, "This mcpgate is a temporary build. Install it with `go install`, and run connect again.")
	}
	return connection, nil
}

// ownPath prefers the name on PATH: a package manager keeps that link, while
// the file behind it changes with each version.
func ownPath() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	if onPath, err := exec.LookPath("mcpgate"); err == nil && userfile.Same(onPath, path) {
		return filepath.Abs(onPath)
	}
	return path, nil
}
