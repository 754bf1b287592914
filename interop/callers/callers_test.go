// Package callers has callers act as themselves, against the official SDK's
// authorization server and against oidc-provider.
package callers

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestAgainstAuthorizationServers(t *testing.T) {
	_, err := exec.LookPath("node")
	for _, module := range []string{"../node_modules/@modelcontextprotocol/sdk", "node_modules/oidc-provider"} {
		if err == nil {
			_, err = os.Stat(module)
		}
	}
	if err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("needs Node 22 or later, `npm ci --prefix interop` and `npm ci --prefix interop/callers`: %v", err)
	}

	binary := filepath.Join(t.TempDir(), "mcpgate.exe") // Windows needs the suffix, and the others ignore it
	for _, args := range [][]string{
		{"go", "build", "-o", binary, "../../cmd/mcpgate"},
		{"node", "--test", "--test-reporter=spec", "callers.test.mjs"},
	} {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "GATEWAY_BINARY="+binary), t.Output(), t.Output()
		if err := cmd.Run(); err != nil {
			t.Fatalf("%s: %v", cmd, err)
		}
	}
}
