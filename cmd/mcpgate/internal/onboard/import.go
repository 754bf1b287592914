package onboard

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/clientconfig"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
)

// An ImportedFile is a client's file, with what became of each of its servers.
type ImportedFile struct {
	File    string           `json:"file"`
	Client  string           `json:"client,omitzero"`
	Error   string           `json:"error,omitzero"`
	Servers []ImportedServer `json:"servers"`
	Notes   []string         `json:"notes"`

	read []clientconfig.Server
}

// An ImportedServer says what became of one server of a client's file.
type ImportedServer struct {
	Name string `json:"name"`
	// Outcome is "added", "disabled", "present", "skipped" or "failed".
	Outcome string   `json:"outcome"`
	As      string   `json:"as,omitzero"` // its name in the configuration
	Notes   []string `json:"notes"`
}

// ErrNoClientFiles means that no client's usual places hold any server.
var ErrNoClientFiles = errors.New("found no servers in the clients' usual places")

// ReadClientFiles reads the file that paths names, or else those in the client's
// usual places. One of the latter that cannot be read does not stop the others.
func ReadClientFiles(cfg *config.Config, client clientconfig.Client, paths []string) (files []ImportedFile, _ error) {
	named := len(paths) > 0
	if !named {
		paths = client.UsualFiles()
	}
	for _, path := range paths {
		if userfile.Same(path, cfg.Path()) {
			return nil, usage.Errorf("%s would be both read and written, and import never changes a client's file; name another with --config", path)
		}
		file, err := clientconfig.Read(path, client, filepath.Dir(cfg.Path()))
		switch {
		case err != nil && named:
			return nil, err
		case err != nil:
			files = append(files, ImportedFile{File: path, Error: err.Error()})
		case len(file.Servers)+len(file.Notes) > 0:
			files = append(files, ImportedFile{File: path, Client: file.Client.Name, Notes: file.Notes, read: file.Servers})
		}
	}
	switch {
	case len(files) > 0:
		return files, nil
	case named:
		return nil, fmt.Errorf("%s has no servers under mcpServers, servers, mcp_servers, context_servers or mcp", paths[0])
	}
	return nil, ErrNoClientFiles
}

// Import adds the servers of files to the configuration, and records the outcome
// of each in files. A dry run writes nothing.
func Import(cfg *config.Config, files []ImportedFile, dryRun bool) error {
	addAll := func(draft *config.Draft) error {
		for i := range files {
			for _, server := range files[i].read {
				files[i].Servers = append(files[i].Servers, importServer(draft, server, files[i].Client))
			}
		}
		return nil
	}
	if !dryRun {
		return cfg.Edit(addAll)
	}
	draft, err := cfg.Draft()
	if err != nil {
		return err
	}
	return addAll(draft)
}

func importServer(draft *config.Draft, server clientconfig.Server, client string) ImportedServer {
	out := ImportedServer{Name: server.Name, Outcome: "failed"}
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
	out.Outcome, out.As, out.Notes = "added", name, server.Notes
	if server.Entry.Disabled {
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
