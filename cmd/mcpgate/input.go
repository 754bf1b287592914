package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
)

// readInput reads a whole file. "-" is standard input.
func readInput(cmd *cobra.Command, path string) (userfile.File, error) {
	if path == "-" {
		return userfile.Read("stdin", cmd.InOrStdin())
	}
	return userfile.Open(path)
}

// openInput opens a file to be read as it arrives. "-" is standard input.
func openInput(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, usage.Errorf("%s is a folder; name a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, usage.Error{Err: err}
	}
	return file, nil
}
