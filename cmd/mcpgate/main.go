// Mcpgate serves the tools of many MCP servers through one endpoint, with every
// schema sealed and every call checked.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/internal/version"
)

func main() {
	cmd, err := newRoot().ExecuteC()
	os.Exit(printError(cmd, err))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "mcpgate",
		Short: "One endpoint for your MCP servers, with every schema sealed and every call checked",
		Long: `One endpoint for your MCP servers, with every schema sealed and every call checked.

The exit code is 1 for a finding, such as a tool that is set aside, or a failure,
such as a server that does not start. It is 2 for wrong usage or configuration,
or a file that cannot be read.`,
		Example: `  mcpgate demo                 see a bad call stopped
  mcpgate add NAME -- CMD...   look a server over, add it and pin it
  mcpgate serve                serve the upstreams in mcpgate.yaml`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group(root, "Serve", newDemo(), newServe(), newStatus(), newCall(), newSearch())
	group(root, "Add servers and clients", newAdd(), newRemove(), newApprove(), newDiff(), newImport(), newConnect())
	group(root, "Look at contracts", newSeal(), newLint(), newEncode(), newModels(), newExport(), newCheck(), newProbe())
	group(root, "Trace calls", newWhy(), newSuggest(), newCalls(), newStats(), newConsole())
	group(root, "Control access", newToken(), newLogin(), newLogout(), newLogins())
	root.AddCommand(newSchema(), newVersion())
	addCompletion(root)
	addHelp(root)
	wrapCommandErrors(root)
	return root
}
