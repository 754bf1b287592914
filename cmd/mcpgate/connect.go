package main

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/clientconfig"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/onboard"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/internal/loopback"
)

func newConnect() *cobra.Command {
	var launch clientconfig.Launch
	var remote clientconfig.Remote
	names := strings.Join(clientconfig.Names(), ", ")
	cmd := &cobra.Command{
		Use:   "connect CLIENT",
		Short: "Print the entry that points a client at mcpgate",
		Long: `Print the entry that points a client at mcpgate. No file is changed.

The entry goes to stdout, and where to paste it to stderr. CLIENT is one of
` + names + ".",
		Example: `  mcpgate connect codex
  mcpgate connect claude-code --model claude-opus-5-5
  mcpgate connect cursor --url https://mcp.example/mcp`,
		ValidArgs: clientconfig.Names(),
		Args:      argCount(1, 1, "connect needs one CLIENT: "+names),
		RunE:      func(cmd *cobra.Command, args []string) error { return runConnect(cmd, args[0], launch, remote) },
	}
	cmd.Flags().StringVar(&launch.Model, "model", "", "`id` of the model that the client runs, for stats and the model table")
	cmd.Flags().StringVar(&launch.Toolset, "toolset", "", "give the client only the toolset of this `name`")
	cmd.Flags().BoolVar(&launch.WithValues, "with-values", false, "write out the values of variables, secrets too, for a client that cannot forward them")
	cmd.Flags().StringVar(&remote.URL, "url", "", "use the shared gateway at this `URL`, instead of starting one")
	cmd.Flags().StringVar(&remote.TokenVariable, "token-var", "MCPGATE_TOKEN", "with --url, the `variable` that has your token; empty if the gateway has no tokens, or the client signs in by OIDC")
	cmd.Flags().Bool("json", false, "write the entry, its files and the notes as JSON")
	config.AddFlags(cmd.Flags())
	return cmd
}

func runConnect(cmd *cobra.Command, name string, launch clientconfig.Launch, remote clientconfig.Remote) error {
	client, err := clientconfig.Named(name)
	if err != nil {
		return err
	}
	connection, err := connectionFor(cmd, client, launch, remote)
	if err != nil {
		return err
	}
	if wantsJSON(cmd) {
		return show(cmd, connection, "")
	}
	notes := cmd.ErrOrStderr()
	terminal.Linef(notes, "Add this to %s:", strings.Join(connection.Files, " or "))
	fmt.Fprintln(notes)
	if err := show(cmd, nil, connection.Entry); err != nil {
		return err
	}
	fmt.Fprintln(notes)
	for _, note := range connection.Notes {
		terminal.Linef(notes, "%s", note)
	}
	return nil
}

// connectionFor reads the configuration only for a gateway that the client is to start.
func connectionFor(cmd *cobra.Command, client clientconfig.Client, launch clientconfig.Launch, remote clientconfig.Remote) (clientconfig.Connection, error) {
	if cmd.Flags().Changed("url") {
		connection, err := client.ConnectTo(remote, launch)
		if err != nil {
			return connection, usage.Error{Err: err}
		}
		if u, err := url.Parse(remote.URL); err == nil && loopback.Host(u.Hostname()) && !cmd.Flags().Changed("token-var") {
			connection.Notes = append(connection.Notes, "If this gateway has no tokens, run this again with --token-var= for an entry that sends none.")
		}
		return connection, nil
	}
	cfg, _, err := configureQuietly(cmd)
	if err != nil {
		return clientconfig.Connection{}, err
	}
	return onboard.Connect(cfg, client, launch)
}
