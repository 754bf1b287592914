// Package printable gives the commands the escaping that the gateway's replies have too.
package printable

import "github.com/mcpgate/mcpgate/internal/printable"

// Text escapes s, keeping its line breaks and tabs.
func Text(s string) string { return printable.Text(s) }

// Line also escapes line breaks and tabs.
func Line(s string) string { return printable.Line(s) }
