package main

import (
	jsonv1 "encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// show writes a report: as JSON if the command has --json set, or else as text.
func show(cmd *cobra.Command, value any, text string) (err error) {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		if text, err = report.Indented(value); err != nil {
			return err
		}
	}
	_, err = io.WriteString(cmd.OutOrStdout(), text)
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
	text, err := json.Marshal(value, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = fmt.Fprintln(w, printable.Text(string(text)))
	}
	return err
}

// printRecord writes a recorded call as JSON. Unlike printJSON, it lets through the
// duplicate keys that a rejected call may have had.
func printRecord(w io.Writer, value any, indent string) error {
	var text strings.Builder
	encoder := jsonv1.NewEncoder(&text)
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

// confirm asks on stderr, so that stdout has only the report.
func confirm(cmd *cobra.Command, question string) error {
	if yes, _ := cmd.Flags().GetBool("yes"); yes {
		return nil
	}
	answer, err := askLine(cmd, "\n"+printable.Line(question)+" [y/N] ")
	if err != nil || strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes") {
		return err
	}
	return errDeclined
}
