package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// toTheMinute is how a table writes a time.
const toTheMinute = "2006-01-02 15:04"

// wantsJSON reports whether --json was given.
func wantsJSON(cmd *cobra.Command) bool {
	asJSON, _ := cmd.Flags().GetBool("json")
	return asJSON
}

// show writes a report: as JSON with --json, or else as text.
func show(cmd *cobra.Command, value any, text string) error {
	if wantsJSON(cmd) {
		return printJSON(cmd.OutOrStdout(), value)
	}
	_, err := io.WriteString(cmd.OutOrStdout(), text)
	return err
}

// aside returns where the text around a report goes. With --json that is stderr, so
// that stdout stays valid JSON.
func aside(cmd *cobra.Command) io.Writer {
	if wantsJSON(cmd) {
		return cmd.ErrOrStderr()
	}
	return cmd.OutOrStdout()
}

// conclude writes a line after a report.
func conclude(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(aside(cmd), printable.Text(fmt.Sprintf(format, args...)))
}

// A table is rows of cells, which may be other people's text.
type table [][]any

func (t *table) add(cells ...any) { *t = append(*t, cells) }

// String escapes the cells, and aligns them in columns.
func (t table) String() string {
	var out strings.Builder
	aligned := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable.Line(fmt.Sprint(cell))
		}
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	_ = aligned.Flush() // Writing to a Builder cannot fail.
	return out.String()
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

// commandLine writes a command for the user to run next, on the same configuration and ledger.
// A path with a space gets double quotes, since cmd.exe takes no others.
func commandLine(cmd *cobra.Command, words string) string {
	next, _, _ := cmd.Root().Find(strings.Fields(words)) // It returns a command even with an error.
	for _, name := range []string{"config", "state-dir", "ledger"} {
		flag := cmd.Flags().Lookup(name)
		if flag == nil || flag.Value.String() == "" || name != "config" && (!flag.Changed || next.Flags().Lookup(name) == nil) {
			continue
		}
		value := flag.Value.String()
		if name == "ledger" {
			value = "URL" // The real one may hold a password.
		} else if strings.Contains(value, " ") {
			value = `"` + value + `"`
		}
		words += " --" + name + " " + value
	}
	return "`mcpgate " + words + "`"
}
