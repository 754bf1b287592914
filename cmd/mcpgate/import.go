package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/clientconfig"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/printable"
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

type importedFile struct {
	File    string           `json:"file"`
	Client  string           `json:"client,omitzero"`
	Error   string           `json:"error,omitzero"`
	Servers []importedServer `json:"servers"`
	Notes   []string         `json:"notes"`

	read []clientconfig.Server
}

type importedServer struct {
	Name string `json:"name"`
	// Outcome is "added", "disabled", "present", "skipped" or "failed".
	Outcome string   `json:"outcome"`
	As      string   `json:"as,omitzero"` // its name in the configuration
	Notes   []string `json:"notes"`
}

func runImport(cmd *cobra.Command, args []string) error {
	cfg, err := config.LoadOrNew(cmd.Flags())
	if err != nil {
		return err
	}
	files, err := readClientFiles(cmd, cfg, args)
	if err != nil {
		return err
	}
	bringIn := func(draft *config.Draft) error {
		for i := range files {
			for _, server := range files[i].read {
				files[i].Servers = append(files[i].Servers, importServer(draft, server, files[i].Client))
			}
		}
		return nil
	}
	dryRun, _ := cmd.Flags().GetBool("dry-run")
	if !dryRun {
		err = cfg.Edit(bringIn)
	} else if draft, failure := cfg.Draft(); failure == nil {
		err = bringIn(draft)
	} else {
		err = failure
	}
	if err != nil {
		return err
	}

	text, outcomes := importText(files)
	if err := show(cmd, struct {
		Files []importedFile `json:"files"`
	}{files}, text); err != nil {
		return err
	}
	written := counted(outcomes["added"]+outcomes["disabled"], "server")
	if dryRun {
		conclude(cmd, "This would write %s to %s.", written, cfg.Path())
	} else {
		conclude(cmd, "Wrote %s to %s.", written, cfg.Path())
	}
	if !dryRun && outcomes["added"]+outcomes["present"] > 0 {
		conclude(cmd, "Next, look them over and pin them with %s, then point your client at mcpgate: %s.",
			commandLine(cmd, "approve"), commandLine(cmd, "connect "+files[0].connectAs()))
	}
	if outcomes["failed"] > 0 {
		return errFinding
	}
	return nil
}

func (f importedFile) connectAs() string { return cmp.Or(f.Client, "CLIENT") }

// readClientFiles reads the file that is named, or else those that are found.
// One of those that cannot be read costs only itself.
func readClientFiles(cmd *cobra.Command, cfg *config.Config, paths []string) (files []importedFile, err error) {
	var client clientconfig.Client
	if name, _ := cmd.Flags().GetString("client"); name != "" {
		if client, err = clientconfig.Named(name); err != nil {
			return nil, usageError{err}
		}
	}
	named := len(paths) > 0
	if !named {
		paths = client.UsualFiles()
	}
	for _, path := range paths {
		if sameFile(path, cfg.Path()) {
			return nil, usagef("%s would be both read and written, and import never changes a client's file; name another with --config", path)
		}
		file, err := clientconfig.Read(path, client, filepath.Dir(cfg.Path()))
		switch {
		case err != nil && named:
			return nil, err
		case err != nil:
			files = append(files, importedFile{File: path, Error: err.Error()})
		case len(file.Servers)+len(file.Notes) > 0:
			files = append(files, importedFile{File: path, Client: file.Client.Name, Notes: file.Notes, read: file.Servers})
		}
	}
	switch {
	case len(files) > 0:
		return files, nil
	case named:
		return nil, fmt.Errorf("%s has no servers under mcpServers, servers, mcp_servers, context_servers or mcp", paths[0])
	}
	return nil, fmt.Errorf("found no servers in the clients' usual places; name a file, as in %s", commandLine(cmd, "import FILE"))
}

func importServer(draft *config.Draft, server clientconfig.Server, client string) importedServer {
	out := importedServer{Name: server.Name, Outcome: "failed"}
	if server.Err != nil {
		out.Notes = []string{server.Err.Error()}
		return out
	}
	if server.Skip != "" {
		out.Outcome, out.Notes = "skipped", []string{server.Skip}
		return out
	}
	// Two clients often use one name for servers that differ.
	names := []string{server.Name, server.Name + "-" + client}
	if i := slices.IndexFunc(names, func(name string) bool { return draft.HasServer(name, server.Entry) }); i >= 0 {
		out.Outcome, out.As = "present", names[i]
		return out
	}
	name := server.Name
	if draft.Has(name) {
		name, server.Entry.Prefix = names[1], nil
		server.Notes = append(server.Notes, fmt.Sprintf("named %q, since %q is another server", name, server.Name))
	}
	upstream, err := draft.Add(name, server.Entry)
	if err != nil {
		out.Notes = []string{err.Error()}
		return out
	}
	if out.Outcome, out.As, out.Notes = "added", name, server.Notes; server.Entry.Disabled {
		out.Outcome = "disabled"
	}
	if upstream.Err != nil {
		for line := range strings.Lines(upstream.Err.Error()) {
			out.Notes = append(out.Notes, "it cannot start yet: "+strings.TrimSpace(line))
		}
	}
	if server.Entry.HoldsSecret() {
		out.Notes = append(out.Notes, "it seems to hold a secret; put a ${VARIABLE} in its place before you commit the configuration")
	}
	return out
}

func importText(files []importedFile) (string, map[string]int) {
	var out strings.Builder
	outcomes := map[string]int{}
	for _, file := range files {
		if file.Error != "" {
			outcomes["failed"]++
			fmt.Fprintf(&out, "%s\n\n", printable.Line(file.Error))
			continue
		}
		say(&out, "%s (%s)", file.File, file.Client)
		for _, server := range file.Servers {
			outcomes[server.Outcome]++
			say(&out, "  %-8s  %s", server.Outcome, server.Name)
			for _, note := range server.Notes {
				say(&out, "              %s", note)
			}
		}
		for _, note := range file.Notes {
			say(&out, "  note: %s", note)
		}
		out.WriteString("\n")
	}
	return out.String(), outcomes
}
