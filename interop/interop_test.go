// Package interop puts mcpgate between the official TypeScript client and the
// official reference servers.
package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestOfficialClientAndServers(t *testing.T) {
	_, err := os.Stat("node_modules/@modelcontextprotocol/sdk")
	if err == nil {
		_, err = exec.LookPath("node")
	}
	if err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("needs Node 20 or later and `npm ci --prefix interop`: %v", err)
	}

	binary := filepath.Join(t.TempDir(), "mcpgate.exe") // Windows needs the suffix, and the others ignore it
	run(t, exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../cmd/mcpgate"))
	node := exec.CommandContext(t.Context(), "node", "--test", "--test-reporter=spec", "gateway.test.mjs", "editing.test.mjs", "oauth.test.mjs", "sandbox.test.mjs", "tasks.test.mjs")
	node.Env = append(os.Environ(), "GATEWAY_BINARY="+binary)
	run(t, node)
}

func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
}
