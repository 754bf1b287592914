package main

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/internal/printable"
)

func newEncode() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "encode FILE",
		Short: "Rewrite calls from the upstream's shape to the contract's",
		Long: `Rewrite calls from the upstream's shape to the contract's.

FILE holds the tools. Each line of standard input is {"name", "arguments"}, and is
answered by one line: the same in the contract's shape, or {"name", "error"}.
The exit code is 1 if any line gave an error.`,
		Example: "  mcpgate encode tools.json --profile openai < calls.jsonl",
		Args:    argCount(1, 1, "encode needs one FILE of tools, and reads the calls from standard input"),
		RunE:    runEncode,
	}
	config.AddFlags(cmd.Flags(), "profile", "formats")
	return cmd
}

func runEncode(cmd *cobra.Command, args []string) error {
	cfg, _, err := configure(cmd)
	if err != nil {
		return err
	}
	tools, err := toollist.Open(args[0])
	if err != nil {
		return err
	}
	tools.Seal(cfg.SealOptions())

	var outcome error
	number := 0
	for line, err := range userfile.Lines(cmd.InOrStdin()) {
		number++
		var answer toollist.EncodedCall
		if err == nil && len(line) > 0 {
			answer, err = tools.Encode(line)
		}
		if err != nil {
			answer.Error, outcome = fmt.Sprintf("line %d: %v", number, err), errFinding
		}
		var text []byte // a blank line is answered by a blank line
		if err != nil || len(line) > 0 {
			if text, err = json.Marshal(answer, jsontext.AllowInvalidUTF8(true)); err != nil {
				return err
			}
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), printable.Text(string(text))); err != nil {
			return err
		}
	}
	return outcome
}
