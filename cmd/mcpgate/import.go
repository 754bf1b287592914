package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/clientconfig"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/onboard"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/internal/printable"
)

func newImport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Bring in the servers of a client's configuration",
		Long: `Bring in the servers of a client's configuration. With no FILE, look in the
usual places of ` + strings.Join(clientconfig.Names(), ", ") + `.

Nothing is started, and the client's file is not changed. A bad entry does not
stop the rest, and makes the exit code 1.`,
		Example: `  mcpgate import
  mcpgate import ~/.codex/config.toml`,
		Args: cobra.MaximumNArgs(1),
		RunE: runImport,
	}
	cmd.Flags().String("client", "", "read FILE as the client of this `name` does, or look only in its places")
	cmd.Flags().Bool("dry-run", false, "say what would be imported, and write nothing")
	cmd.Flags().BoolP("yes", "y", false, "accepted as in add; import does not ask")
	cmd.Flags().Bool("json", false, "write the report as JSON")
	config.AddFlags(cmd.Flags())
	return cmd
}

func runImport(cmd *cobra.Command, args []string) error {
	cfg, err := config.LoadOrNew(cmd.Flags())
	if err != nil {
		return err
	}
	var client clientconfig.Client
	if name, _ := cmd.Flags().GetString("client"); name != "" {
		if client, err = clientconfig.Named(name); err != nil {
			return err
		}
	}
	files, err := onboard.ReadClientFiles(cfg, client, args)
	if errors.Is(err, onboard.ErrNoClientFiles) {
		return fmt.Errorf("%w; name a file, as in %s", err, commandLine(cmd, "import FILE"))
	}
	if err != nil {
		return err
	}
	dryRun, _ := cmd.Flags().GetBool("dry-run")
	if err := onboard.Import(cfg, files, dryRun); err != nil {
		return err
	}

	text, outcomes := importText(files)
	if err := show(cmd, struct {
		Files []onboard.ImportedFile `json:"files"`
	}{files}, text); err != nil {
		return err
	}
	written := report.Count(outcomes["added"]+outcomes["disabled"], "server")
	if dryRun {
		conclude(cmd, "This would write %s to %s.", written, cfg.Path())
	} else {
		conclude(cmd, "Wrote %s to %s.", written, cfg.Path())
	}
	if !dryRun && outcomes["added"]+outcomes["present"] > 0 {
		conclude(cmd, "Next, look them over and pin them with %s, then point your client at mcpgate: %s.",
			commandLine(cmd, "approve"), commandLine(cmd, "connect "+cmp.Or(files[0].Client, "CLIENT")))
	}
	if outcomes["failed"] > 0 {
		return errFinding
	}
	return nil
}

func importText(files []onboard.ImportedFile) (string, map[string]int) {
	var out strings.Builder
	outcomes := map[string]int{}
	for _, file := range files {
		if file.Error != "" {
			outcomes["failed"]++
			fmt.Fprintf(&out, "%s\n\n", printable.Line(file.Error))
			continue
		}
		terminal.Linef(&out, "%s (%s)", file.File, file.Client)
		for _, server := range file.Servers {
			outcomes[server.Outcome]++
			terminal.Linef(&out, "  %-8s  %s", server.Outcome, server.Name)
			for _, note := range server.Notes {
				terminal.Linef(&out, "              %s", note)
			}
		}
		for _, note := range file.Notes {
			terminal.Linef(&out, "  note: %s", note)
		}
		out.WriteString("\n")
	}
	return out.String(), outcomes
}
