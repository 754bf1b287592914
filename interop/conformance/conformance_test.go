//go:build !race

// Package conformance runs the official suite through mcpgate, in front of the
// Go SDK's reference server.
package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	suite           = "node_modules/@modelcontextprotocol/conformance"
	capabilityCheck = "input-required-result-capability-check"
)

// TestScores demands exactly the documented misses: a new pass fails it too,
// so that the docs stay true. All the misses are between a suite of one era and a
// server of the other:
//
//   - The four scenarios of sampling and elicitation call tools that fail in the
//     reference server itself when it is stateless.
//   - input-required-result-basic-elicitation expects the key user_name, but a
//     request of the handshake era has no key.
//   - input-required-result-capability-check and server-stateless fail because a
//     shared server is told that its client has every input capability, and so asks
//     for one that this caller lacks.
func TestScores(t *testing.T) {
	needTools(t)
	manual, err := os.ReadFile("../../docs/reference/protocol.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		revision, server string
		required         int
		misses           []string
		// raced passes or fails by which of two messages is first, and counts as missed.
		raced string
	}{
		{"2025-11-25", "stateful", 30, nil, ""},
		{"2026-07-28", "stateless", 37, nil, ""},
		{"2025-11-25", "stateless", 30, []string{"elicitation-sep1034-defaults", "elicitation-sep1330-enums", "tools-call-elicitation", "tools-call-sampling"}, ""},
		{"2026-07-28", "stateful", 37, []string{"input-required-result-basic-elicitation", capabilityCheck, "server-stateless"}, capabilityCheck},
	} {
		t.Run(tt.revision+" "+tt.server, func(t *testing.T) {
			required := requiredBy(t, tt.revision)
			// The suite gives some answers half a second, which a busy machine can miss.
			var missed []string
			for range 3 {
				faults := run(t, serve(t, reference(t, tt.server == "stateless")), tt.revision)
				delete(faults, tt.raced)
				if missed = misses(t, required, faults); slices.Equal(missed, tt.misses) {
					break
				}
			}
			if len(required) != tt.required || !slices.Equal(missed, tt.misses) {
				t.Errorf("of %d scenarios, missed %q; want %d, and %q", len(required), missed, tt.required, tt.misses)
			}
			row := fmt.Sprintf("| %s | %s | %d of %d |", tt.revision, tt.server, len(required)-len(missed), len(required))
			if !bytes.Contains(manual, []byte(row)) {
				t.Errorf("docs/reference/protocol.md lacks the row %s", row)
			}
		})
	}
}

func misses(t *testing.T, required []string, faults map[string][]string) (missed []string) {
	for _, scenario := range slices.Sorted(slices.Values(required)) {
		if found, ran := faults[scenario]; !ran || len(found) > 0 {
			missed = append(missed, scenario)
			t.Logf("%s (ran: %v): %.600q", scenario, ran, found)
		}
	}
	return missed
}

func needTools(t *testing.T) {
	_, err := os.Stat(suite)
	if err == nil {
		_, err = exec.LookPath("everything-server")
	}
	if err == nil {
		err = exec.CommandContext(t.Context(), "node", "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)").Run()
	}
	if err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("needs Node 22, the Go SDK's everything-server and `npm ci --prefix interop/conformance`; see .ci/run: %v", err)
	}
}

func requiredBy(t *testing.T, revision string) []string {
	var requirements struct{ Server []string }
	text, err := os.ReadFile(filepath.Join(suite, "requirements", revision+".yaml"))
	if err == nil {
		err = yaml.Unmarshal(text, &requirements)
	}
	if err != nil {
		t.Fatal(err)
	}
	return requirements.Server
}

// reference starts the server and returns its URL. The gateway keeps trying
// until it listens.
func reference(t *testing.T, stateless bool) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	server := exec.CommandContext(t.Context(), "everything-server", "-http="+free.Addr().String(), fmt.Sprint("-stateless=", stateless))
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	return "http://" + free.Addr().String() + "/mcp"
}

func serve(t *testing.T, upstream string) string {
	g, err := gateway.New(gateway.Config{
		Profile:   seal.Exact,
		Upstreams: []gateway.Upstream{{Config: upstreams.Config{Name: "reference", URL: upstream}, Prefix: new("")}},
	})
	if err != nil {
		t.Fatal(err)
	}
	listener := httptest.NewServer(g.Handler())
	t.Cleanup(listener.Close)
	t.Cleanup(func() { g.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		if tools, err := g.ListTools(ctx, gateway.Caller{}); err != nil {
			t.Fatalf("the reference server did not come up: %v", err)
		} else if len(tools) > 0 {
			return listener.URL + "/mcp"
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// run returns the failed checks of each scenario that ran.
func run(t *testing.T, url, revision string) map[string][]string {
	results := t.TempDir()
	// Its exit code only says whether anything was missed.
	output, _ := exec.CommandContext(t.Context(), "node", suite+"/dist/index.js", "server", "--url", url, "--requirements", revision, "-o", results).CombinedOutput()
	files, _ := filepath.Glob(filepath.Join(results, "*", "checks.json"))
	if len(files) == 0 {
		t.Fatalf("the suite left no results:\n%s", output)
	}
	faults := map[string][]string{}
	for _, file := range files {
		var checks []struct{ ID, Status, ErrorMessage string }
		text, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(text, &checks)
		}
		if err != nil || len(checks) == 0 {
			t.Fatalf("%s has %d checks: %v", file, len(checks), err)
		}
		folder := strings.TrimPrefix(filepath.Base(filepath.Dir(file)), "server-")
		scenario := folder[:len(folder)-len("-2006-01-02T15-04-05-000Z")]
		faults[scenario] = nil
		for _, check := range checks {
			switch check.Status {
			case "FAILURE":
				faults[scenario] = append(faults[scenario], check.ID+": "+check.ErrorMessage)
			case "WARNING":
				t.Logf("%s warns: %s: %s", scenario, check.ID, check.ErrorMessage)
			}
		}
	}
	return faults
}
