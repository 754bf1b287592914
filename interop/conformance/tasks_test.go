//go:build !race

package conformance

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/tasktest"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// TestTasks runs each of the suite's scenarios for tasks against a server that has
// them. Every check must pass directly, and come out the same through mcpgate.
func TestTasks(t *testing.T) {
	needTools(t)
	listed, err := exec.CommandContext(t.Context(), "node", suite+"/dist/index.js", "list").Output()
	scenarios := regexp.MustCompile(`\btasks-[a-z-]+`).FindAllString(string(listed), -1)
	if scenarios = slices.Compact(slices.Sorted(slices.Values(scenarios))); len(scenarios) != 10 {
		t.Fatalf("the suite has the scenarios %q for tasks, %v; want 10", scenarios, err)
	}

	server := httptest.NewServer(&tasktest.Server{Stateless: true})
	t.Cleanup(server.Close)
	g, err := gateway.New(gateway.Config{
		Profile: seal.Exact, StateDir: t.TempDir(),
		Upstreams: []gateway.Upstream{{Config: upstreams.Config{Name: "jobs", URL: server.URL}, Prefix: new("")}},
	})
	if err != nil {
		t.Fatal(err)
	}
	front := httptest.NewServer(g.Handler())
	t.Cleanup(front.Close)
	t.Cleanup(func() { g.Close() })

	for _, scenario := range scenarios {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			direct, through := runScenario(t, server.URL, scenario), runScenario(t, front.URL+"/mcp", scenario)
			if !slices.Equal(direct, through) {
				t.Errorf("directly: %q\nthrough mcpgate: %q", direct, through)
			}
			t.Log(through)
		})
	}
}

// runScenario returns the id and the status of each check, none of which may fail.
func runScenario(t *testing.T, url, scenario string) (statuses []string) {
	results := t.TempDir()
	output, _ := exec.CommandContext(t.Context(), "node", suite+"/dist/index.js", "server", "--url", url, "--scenario", scenario, "-o", results).CombinedOutput()
	files, _ := filepath.Glob(filepath.Join(results, "*", "checks.json"))
	if len(files) != 1 {
		t.Fatalf("the suite left no results:\n%s", output)
	}
	var checks []struct{ ID, Status, ErrorMessage string }
	text, err := os.ReadFile(files[0])
	if err == nil {
		err = json.Unmarshal(text, &checks)
	}
	if err != nil || len(checks) == 0 {
		t.Fatalf("%s has %d checks: %v", files[0], len(checks), err)
	}
	for _, check := range checks {
		if check.Status == "FAILURE" {
			t.Errorf("%s at %s: %s", check.ID, url, check.ErrorMessage)
		}
		statuses = append(statuses, check.ID+" "+check.Status)
	}
	return statuses
}
