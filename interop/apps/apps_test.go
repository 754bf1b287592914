// Package apps runs an MCP App in Chromium, with mcpgate between its host and its server.
package apps

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestSystemMonitorInChromium(t *testing.T) {
	_, noModules := os.Stat("node_modules/@modelcontextprotocol/ext-apps")
	_, noNode := exec.LookPath("node")
	_, noBrowser := exec.LookPath("chromium")
	if err := errors.Join(noModules, noNode, noBrowser); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("needs chromium, Node 20 or later and `npm ci --prefix interop/apps`: %v", err)
	}

	binary := filepath.Join(t.TempDir(), "mcpgate.exe") // Windows needs the suffix, and the others ignore it
	for _, args := range [][]string{
		{"go", "build", "-o", binary, "../../cmd/mcpgate"},
		{"node", "--test", "--test-reporter=spec", "apps.test.mjs"},
	} {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Env = append(os.Environ(), "GATEWAY_BINARY="+binary)
		cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
		if err := cmd.Run(); err != nil {
			t.Fatalf("%s: %v", cmd, err)
		}
	}
}
