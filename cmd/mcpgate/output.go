package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// show writes a report: as JSON if the command has --json set, or else as text.
func show(cmd *cobra.Command, value any, text string) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return printJSON(cmd.OutOrStdout(), value)
	}
	_, err := io.WriteString(cmd.OutOrStdout(), text)
	return err
}

// conclude writes a line after a report. With --json it goes to stderr, so that
// stdout stays valid JSON.
func conclude(cmd *cobra.Command, format string, args ...any) {
	out := cmd.OutOrStdout()
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		out = cmd.ErrOrStderr()
	}
	fmt.Fprintln(out, printable.Text(fmt.Sprintf(format, args...)))
}

func printJSON(w io.Writer, value any) error {
	text, err := report.Indented(value)
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	return err
}

// printRecord writes a recorded call as JSON. It uses encoding/json, whose rules decide
// which fields of a record are left out, and how its empty lists are written.
func printRecord(w io.Writer, value any, indent string) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, printable.Text(text.String()))
	return err
}

// commandLine writes a command for the user to run next, on the same configuration.
// A path with a space gets double quotes, since cmd.exe takes no others.
func commandLine(cmd *cobra.Command, words string) string {
	if path, _ := cmd.Flags().GetString("config"); strings.Contains(path, " ") {
		words += ` --config "` + path + `"`
	} else if path != "" {
		words += " --config " + path
	}
	return "`mcpgate " + words + "`"
}
