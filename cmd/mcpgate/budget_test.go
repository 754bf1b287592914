package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// runInProcess runs a command line with an empty configuration.
func runInProcess(t *testing.T, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	config := filepath.Join(t.TempDir(), "mcpgate.yaml")
	if err := os.WriteFile(config, []byte("upstreams: {}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, notes bytes.Buffer
	root := newRoot()
	root.SetOut(&out)
	root.SetErr(&notes)
	root.SetArgs(append(args, "--config", config))
	code = printError(root.ExecuteContextC(t.Context()))
	return out.String(), notes.String(), code
}

// The count here shares nothing with the product's. It reads a schema as plain
// JSON, and charges a definition at each use.
func TestAnthropicExportIsWithinBudget(t *testing.T) {
	files, _ := filepath.Glob(repository + "/testdata/thirdparty/*.json")
	corpus, _ := filepath.Glob(repository + "/../shared/corpus/*/*.json")
	var fullest [3]int
	// Under strict every optional field is a union, so the other budget binds.
	for profile, files := range map[string][]string{"anthropic": slices.Concat(files, corpus), "strict": files} {
		for _, file := range files {
			stdout, stderr, _ := runInProcess(t, "export", "--api", "anthropic", "--model", "claude-opus-5", "--profile", profile, "--tools", file)
			var tools []struct {
				Name   string
				Strict bool
				Schema map[string]any `json:"input_schema"`
			}
			if err := json.Unmarshal([]byte(stdout), &tools); err != nil || len(tools) == 0 {
				t.Fatalf("%s: no tools were exported: %v\n%s", file, err, stderr)
			}
			var used [3]int
			for _, tool := range tools {
				optional, unions := tally(tool.Schema, tool.Schema)
				if tool.Strict {
					used = [3]int{used[0] + 1, used[1] + optional, used[2] + unions}
				} else if !strings.Contains(stderr, "  "+tool.Name+": ") {
					t.Errorf("%s: nothing says why %s is not strict", file, tool.Name)
				}
			}
			if used[0] > 20 || used[1] > 24 || used[2] > 16 {
				t.Errorf("%s under %s: %d strict tools, %d optional parameters and %d unions", file, profile, used[0], used[1], used[2])
			}
			for _, tool := range tools {
				if optional, unions := tally(tool.Schema, tool.Schema); !tool.Strict && used[0] < 20 && used[1]+optional <= 24 && used[2]+unions <= 16 {
					t.Errorf("%s under %s: there was room for %s", file, profile, tool.Name)
				}
			}
			for i := range used {
				fullest[i] = max(fullest[i], used[i])
			}
		}
	}
	if slices.Contains(fullest[:], 0) {
		t.Errorf("some budget was never drawn on: %v", fullest)
	}
	t.Logf("%d fixtures and %d files of the corpus used at most %v", len(files), len(corpus), fullest)
}

func tally(root map[string]any, node any) (optional, unions int) {
	schema, _ := node.(map[string]any)
	var below []any
	if ref, ok := schema["$ref"].(string); ok {
		below = append(below, root["$defs"].(map[string]any)[strings.TrimPrefix(ref, "#/$defs/")].(map[string]any))
	}
	if items, ok := schema["items"]; ok {
		below = append(below, items)
	}
	branches, _ := schema["anyOf"].([]any)
	if _, several := schema["type"].([]any); several || branches != nil {
		unions = 1
	}
	properties, _ := schema["properties"].(map[string]any)
	required, _ := schema["required"].([]any)
	optional = len(properties) - len(required)
	for _, property := range properties {
		below = append(below, property)
	}
	for _, child := range append(below, branches...) {
		o, u := tally(root, child)
		optional, unions = optional+o, unions+u
	}
	return optional, unions
}
