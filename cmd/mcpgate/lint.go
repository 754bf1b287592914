package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/lint"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
)

type lintFlags struct {
	sealFlags
	failOn string
	sarif  bool
}

func newLint() *cobra.Command {
	var f lintFlags
	cmd := &cobra.Command{
		Use:   "lint {FILE | UPSTREAM | --url URL | -- COMMAND...}",
		Short: "Check a server's tools for poisoning and broken schemas",
		Long: `Check a server's tools, and say how to mend each finding. No tool is called.

The sources are those of seal. The exit code is 1 on an error, which is a sign of
poisoning or a tool that cannot be sealed. The checks on text are heuristics.`,
		Example: `  mcpgate lint tools.json
  mcpgate lint --fail-on warning -- node build/server.js
  mcpgate lint tools.json --sarif > mcpgate.sarif`,
		Args: f.checkArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.tool, "tool", "", "check only the tool with this `name`")
	flags.StringVar(&f.failOn, "fail-on", string(lint.Error), "the least `level` that makes the exit code 1: error or warning")
	flags.Bool("json", false, "write the report as JSON")
	flags.BoolVar(&f.sarif, "sarif", false, "write the findings as SARIF 2.1.0")
	f.addSourceFlags(cmd)
	return cmd
}

func (f *lintFlags) run(cmd *cobra.Command, args []string) error {
	failOn := lint.Level(f.failOn)
	if failOn != lint.Error && failOn != lint.Warning {
		return usage.Errorf("--fail-on takes error or warning")
	}
	if wantsJSON(cmd) && f.sarif {
		return usage.Errorf("give --json or --sarif, not both")
	}
	cfg, review, err := f.review(cmd, args)
	if err != nil {
		return err
	}
	found := lint.Check(review, cfg.Profile)
	if len(args) == 1 && cmd.ArgsLenAtDash() != 0 {
		if _, configured := cfg.Upstream(args[0]); configured {
			found.File = cfg.File
		} else {
			locate(&found, args[0], review.Tools)
		}
	}
	if f.sarif {
		var text string
		if text, err = found.SARIF(); err == nil {
			_, err = io.WriteString(cmd.OutOrStdout(), text)
		}
	} else {
		err = show(cmd, found, found.Text())
	}
	if err == nil && found.Fails(failOn) {
		return errFinding
	}
	return err
}

// locate adds lines to the findings, unless path is a pipe, which cannot be read again.
func locate(found *lint.Report, path string, tools toollist.List) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	if file, err := userfile.Open(path); err == nil {
		text, _ := file.JSON() // It has been parsed once already.
		found.Locate(path, text, tools)
	}
}
