package main

import (
	"testing"

	"github.com/spf13/cobra"
)

func TestAHintQuotesTheConfigurationAsCmdExeTakesIt(t *testing.T) {
	for path, want := range map[string]string{
		``:                      `mcpgate diff`,
		`C:\work\gate.yaml`:     `mcpgate diff --config C:\work\gate.yaml`,
		`C:\my work\gate.yaml`:  `mcpgate diff --config "C:\my work\gate.yaml"`,
		`/srv/my work/gate.yml`: `mcpgate diff --config "/srv/my work/gate.yml"`,
	} {
		cmd := newDiff()
		if err := cmd.Flags().Set("config", path); err != nil {
			t.Fatal(err)
		}
		if got := commandLine(cmd, "diff"); got != "`"+want+"`" {
			t.Errorf("got %s, want `%s`", got, want)
		}
	}
}

func TestAHintNamesTheSameLedger(t *testing.T) {
	for _, c := range []struct{ flag, value, next, want string }{
		{"state-dir", "my state", "suggest", `suggest --state-dir "my state"`},
		{"ledger", "postgres://u:hunter2@db/x", "suggest --tool t", "suggest --tool t --ledger URL"},
		{"ledger", "postgres://u:hunter2@db/x", "diff", "diff"}, // It has no such flag.
	} {
		stats := newStats()
		new(cobra.Command).AddCommand(stats, newSuggest(), newDiff())
		if err := stats.Flags().Set(c.flag, c.value); err != nil {
			t.Fatal(err)
		}
		if got := commandLine(stats, c.next); got != "`mcpgate "+c.want+"`" {
			t.Errorf("got %s, want `mcpgate %s`", got, c.want)
		}
	}
}
