package gateway_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/upstreams"
)

func TestAnEmbeddedGatewayKeepsItsOwnFilesFromASandbox(t *testing.T) {
	project, state := t.TempDir(), t.TempDir()
	token := filepath.Join(state, "token")
	if err := os.WriteFile(token, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	cfg := gateway.Config{LockFile: filepath.Join(project, "mcpgate.lock"), StateDir: state}
	want := map[string]string{"lock": "covers " + cfg.LockFile, "state": "covers mcpgate's state", "token": "runs in mcpgate's sandbox"}
	for name, sandbox := range map[string]*upstreams.Sandbox{"lock": {Write: []string{project}}, "state": {Read: []string{state}}, "token": {}} {
		cfg.Upstreams = append(cfg.Upstreams, gateway.Upstream{Config: upstreams.Config{Name: name, Command: "cat", Args: []string{token}, Env: map[string]string{"LC_ALL": "C"}, Sandbox: sandbox}})
	}
	gw, err := gateway.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer gw.Close()
	all, err := gw.Status(t.Context(), gateway.Caller{})
	if err != nil || len(all) != len(want) {
		t.Fatalf("got %v, %v", all, err)
	}
	for _, status := range all {
		if strings.Contains(status.Error, "cannot be enforced") {
			t.Skip(status.Error)
		}
		if !strings.Contains(status.Error, want[status.Name]) {
			t.Errorf("%s: got %q, want %q", status.Name, status.Error, want[status.Name])
		}
	}
}
