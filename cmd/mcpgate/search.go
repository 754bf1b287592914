package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/internal/wire"
)

type searchFlags struct {
	view  viewFlags
	limit int
}

func newSearch() *cobra.Command {
	var f searchFlags
	f.view.Search = true
	cmd := &cobra.Command{
		Use:   "search WORDS...",
		Short: "Show the tools that search_tools would give a model",
		Long: `Show the tools that search_tools would give a model, best first.

It works whether or not tool_search is on, and records nothing. The exit code
is 1 if no tool is found.`,
		Example: `  mcpgate search read a file
  mcpgate search --toolset review --json pull request`,
		Args: argCount(1, 1000, "search needs the WORDS to look for"),
		RunE: f.run,
	}
	cmd.Flags().IntVar(&f.limit, "limit", 5, "how many tools to show, up to 50")
	cmd.Flags().Bool("json", false, "write the tools whole, as the model gets them")
	f.view.add(cmd)
	return cmd
}

func (f *searchFlags) run(cmd *cobra.Command, words []string) error {
	if f.limit < 1 || f.limit > 50 {
		return usage.Errorf("--limit takes a number from 1 to 50")
	}
	ctx, stop := untilStopped(cmd)
	defer stop()
	view, err := f.view.open(ctx, cmd, "")
	if err != nil {
		return err
	}
	defer view.Close()
	arguments := wire.Object{{Key: "query", Value: wire.String(strings.Join(words, " "))}, {Key: "limit", Value: json.RawMessage(strconv.Itoa(f.limit))}}
	raw, err := view.CallTool(ctx, view.Caller, gateway.Call{Name: "search_tools", Arguments: arguments.JSON()})
	if err != nil {
		return err
	}
	result, _ := wire.ParseObject(raw)
	found := result.Get("structuredContent")
	if found == nil {
		return usage.Errorf("%s", strings.TrimSpace(resultText(result)))
	}
	tools, _ := wire.ParseArray(result.Object("structuredContent").Get("tools"))
	var rows table
	for _, raw := range tools {
		tool, _ := wire.ParseObject(raw)
		rows.add(tool.Text("name"), fmt.Sprintf("%.100s", printable.Line(strings.Join(strings.Fields(tool.Text("description")), " "))))
	}
	if err := show(cmd, found, rows.String()); err != nil {
		return err
	}
	if len(tools) == 0 {
		conclude(cmd, "No tool has any of these words.")
		return errFinding
	}
	conclude(cmd, "\nWith their contracts, which --json shows, these cost a model about %s.", report.Count(len(found)/4, "token"))
	return nil
}
