package main

import "testing"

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
