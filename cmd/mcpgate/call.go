package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/internal/wire"
)

func newCall() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call TOOL [JSON | @FILE | -]",
		Short: "Make one call through the gateway",
		Long: `Make one call, along the same path as a client's.

TOOL is the name that clients see, and the arguments are in the shape of its
contract. The exit code is 1 if the call is rejected or fails, or the tool reports an error.`,
		Example: `  mcpgate call files__list_directory '{"path": "."}'
  mcpgate call files__edit_file @arguments.json`,
		Args: argCount(1, 2, "call needs a TOOL, and its arguments as one JSON object in quotes"),
		RunE: runCall,
	}
	cmd.Flags().Bool("json", false, "write the whole result as JSON")
	cmd.Flags().Duration("timeout", 0, "how long to wait for the result (default no limit)")
	cmd.Flags().String("model", "", "call as the model with this `id`")
	cmd.Flags().String("toolset", "", "call within the toolset of this `name`")
	config.AddFlags(cmd.Flags(), "tool_search", "state_dir", "ledger", "profile", "on_mismatch", "formats", "log_level")
	return cmd
}

func runCall(cmd *cobra.Command, args []string) error {
	cfg, log, err := configureQuietly(cmd)
	if err != nil {
		return err
	}
	call := gateway.Call{Name: args[0]}
	if len(args) > 1 {
		if call.Arguments, err = readArguments(cmd, args[1]); err != nil {
			return err
		}
	}
	ctx, stop := untilStopped(cmd)
	defer stop()
	if timeout, _ := cmd.Flags().GetDuration("timeout"); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no result within the --timeout of %s", timeout))
		defer cancel()
	}
	gw, err := newOneOffGateway(cmd, cfg, log)
	if err != nil {
		return err
	}
	defer gw.Close()

	model, _ := cmd.Flags().GetString("model")
	caller := gateway.Caller{Client: "mcpgate-call", Model: model, Profile: profileFlag(cmd, cfg)}
	result, err := gw.CallTool(ctx, caller, call)
	if errors.Is(err, gateway.ErrUnknownTool) {
		return errors.Join(err, fmt.Errorf("%s says which tools are served, and why others are not", commandLine(cmd, "status")), upstreamErrors(ctx, gw, caller))
	}
	if err != nil {
		return err
	}
	fields, _ := wire.ParseObject(result)
	if err := show(cmd, result, resultText(fields)); err != nil {
		return err
	}
	if fields.Object("_meta").Object("mcpgate/failure").Text("outcome") == "not_sent" {
		return cmp.Or(upstreamErrors(ctx, gw, caller), errFinding)
	}
	if string(fields.Get("isError")) == "true" {
		return errFinding
	}
	return nil
}

func readArguments(cmd *cobra.Command, word string) (json.RawMessage, error) {
	var file userfile.File
	var err error
	if path, ok := strings.CutPrefix(word, "@"); ok {
		file, err = userfile.Open(path)
	} else if word == "-" {
		file, err = readInput(cmd, word)
	} else {
		file, err = userfile.Read("the arguments", strings.NewReader(word))
	}
	if err != nil {
		return nil, err
	}
	return file.JSON()
}

// upstreamErrors returns what a model is not told: why upstreams are down.
func upstreamErrors(ctx context.Context, gw *gateway.Gateway, caller gateway.Caller) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	all, _ := gw.Status(ctx, caller)
	var causes []error
	for _, s := range all {
		if s.Error != "" {
			causes = append(causes, fmt.Errorf("%s does not answer: %s", s.Name, s.Error))
		}
	}
	return errors.Join(causes...)
}

// resultText shows a result's text, and names its other content.
func resultText(result wire.Object) string {
	var out strings.Builder
	blocks, _ := wire.ParseArray(result.Get("content"))
	for _, raw := range blocks {
		block, _ := wire.ParseObject(raw)
		text := cmp.Or(block.Text("text"), block.Object("resource").Text("text"))
		if text == "" && block.Text("type") != "text" {
			text = "(" + block.Text("type") + " content; --json shows it)"
		}
		fmt.Fprintln(&out, printable.Text(strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n")))
	}
	if len(blocks) == 0 {
		fmt.Fprintln(&out, printable.Text(cmp.Or(string(result.Get("structuredContent")), "(no content)")))
	}
	return out.String()
}
