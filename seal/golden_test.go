package seal_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/seal"
)

var update = flag.Bool("update", false, "rewrite the golden contracts")

const fixtures = "../testdata/thirdparty"

type fixture struct {
	Name        string
	InputSchema json.RawMessage
}

func readFixtures(t testing.TB) map[string][]fixture {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(fixtures, "*.json"))
	all := map[string][]fixture{}
	for _, path := range paths {
		var file struct{ Tools []fixture }
		data, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(data, &file)
		}
		if err != nil {
			t.Fatal(err)
		}
		all[strings.TrimSuffix(filepath.Base(path), ".json")] = file.Tools
	}
	if len(all) == 0 {
		t.Fatalf("no fixtures in %s", fixtures)
	}
	return all
}

func TestGoldenContracts(t *testing.T) {
	t.Parallel()
	for generator, tools := range readFixtures(t) {
		var got bytes.Buffer
		for _, tool := range tools {
			for _, profile := range seal.Profiles() {
				fmt.Fprintf(&got, "== %s under %s\n", tool.Name, profile)
				contract, err := seal.Seal(tool.InputSchema, seal.Options{Profile: profile})
				if err != nil {
					fmt.Fprintf(&got, "set aside: %v\n\n", err)
					continue
				}
				for _, why := range refusals(decode(t, contract.Schema()).(object), profile) {
					t.Errorf("%s under %s is not accepted: %s", tool.Name, profile, why)
				}
				writeContract(t, &got, contract)
			}
		}
		path := filepath.Join(fixtures, "golden", generator+".txt")
		if *update {
			if err := os.WriteFile(path, got.Bytes(), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, _ := os.ReadFile(path)
		if diff := udiff.Unified(path, "now", strings.ReplaceAll(string(want), "\r\n", "\n"), got.String()); diff != "" {
			t.Errorf("if this is meant, run go test ./seal -run Golden -update\n%s", diff)
		}
	}
}

// writeContract gives each property and definition a line, so that a diff shows which one changed.
func writeContract(t *testing.T, out *bytes.Buffer, contract *seal.Contract) {
	schema, err := jsontree.Parse(contract.Schema())
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range schema.Members {
		if len(m.Value.Members) == 0 {
			fmt.Fprintf(out, "%s: %s\n", m.Key, m.Value)
		}
		for _, child := range m.Value.Members {
			fmt.Fprintf(out, "%s/%s: %s\n", m.Key, child.Key, child.Value)
		}
	}
	for _, c := range contract.Changes() {
		if c.Level != seal.Routine {
			fmt.Fprintf(out, "! %s #%s\n", c.Rule, c.Path)
		}
	}
	out.WriteString("\n")
}
