package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/clientconfig"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
)

func newConnect() *cobra.Command {
	var launch clientconfig.Launch
	names := strings.Join(clientconfig.Names(), ", ")
	cmd := &cobra.Command{
		Use:   "connect CLIENT",
		Short: "Print the entry that points a client at mcpgate",
		Long: `Print the entry that points a client at mcpgate. No file is changed.

The entry goes to stdout, and where to paste it to stderr. CLIENT is one of
` + names + ".",
		Example:   `  mcpgate connect codex`,
		ValidArgs: clientconfig.Names(),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("connect needs one CLIENT: " + names)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return runConnect(cmd, args[0], launch) },
	}
	cmd.Flags().BoolVar(&launch.WithValues, "with-values", false, "write out the values of variables, secrets too, for a client that cannot forward them")
	cmd.Flags().Bool("json", false, "write the entry, its files and the notes as JSON")
	config.AddFlags(cmd.Flags())
	return cmd
}

func runConnect(cmd *cobra.Command, name string, launch clientconfig.Launch) error {
	client, err := clientconfig.Named(name)
	if err != nil {
		return usageError{err}
	}
	cfg, _, err := configureQuietly(cmd)
	if err != nil {
		return err
	}
	if launch.Variables, err = cfg.Variables(); err != nil {
		return err
	}
	if launch.Config, err = filepath.Abs(cfg.File); err != nil {
		return err
	}
	if launch.Program, err = ownPath(); err != nil {
		return err
	}
	connection, err := client.Connect(launch)
	if err != nil {
		return err
	}
	for _, variable := range launch.Variables {
		if _, set := os.LookupEnv(variable); !set {
			connection.Notes = append(connection.Notes, variable+" is not set in this shell. The upstream that uses it is served only if the client has it.")
		}
	}
	if strings.Contains(launch.Program, "go-build") {
		connection.Notes = append(connection.Notes, "This mcpgate is a temporary build. Install it with `go install`, and run connect again.")
	}
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return show(cmd, connection, "")
	}
	notes := cmd.ErrOrStderr()
	say(notes, "Add this to %s:", strings.Join(connection.Files, " or "))
	fmt.Fprintln(notes)
	if err := show(cmd, nil, connection.Entry); err != nil {
		return err
	}
	fmt.Fprintln(notes)
	for _, note := range connection.Notes {
		say(notes, "%s", note)
	}
	return nil
}

// ownPath prefers the name on PATH: a package manager keeps that link, while
// the file behind it changes with each version.
func ownPath() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	if onPath, err := exec.LookPath("mcpgate"); err == nil && sameFile(onPath, path) {
		return filepath.Abs(onPath)
	}
	return path, nil
}

func sameFile(a, b string) bool {
	x, errA := os.Stat(a)
	y, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(x, y)
}
