package main

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
)

func newSchema() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the configuration's JSON Schema, for an editor",
		Example: `  mcpgate schema > mcpgate.schema.json
  # then, as the first line of mcpgate.yaml:
  # yaml-language-server: $schema=./mcpgate.schema.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := report.Indented(json.RawMessage(config.JSONSchema()))
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
}
