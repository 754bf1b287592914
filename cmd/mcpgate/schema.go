package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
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
			return printJSON(cmd.OutOrStdout(), json.RawMessage(config.JSONSchema()))
		},
	}
}
