package main

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/seal"
)

// A tool in a fixture, a script, the demo or the docs is an example that
// someone will copy. It must seal, unless its name says that it cannot.
func TestEveryToolInTheRepositorySeals(t *testing.T) {
	found := map[string]int{}
	for _, path := range repositoryFiles(t) {
		for _, tool := range declaredIn(readFile(t, path)) {
			found[filepath.Ext(path)]++
			for _, profile := range seal.Profiles() {
				_, err := seal.Seal(tool.InputSchema, seal.Options{Profile: profile})
				if strings.HasPrefix(tool.Name, "unsealable") != (err != nil) {
					t.Errorf("%s: sealing %s under %s gave the error %v", path, tool.Name, profile, err)
				}
			}
		}
	}
	for _, kind := range []string{".json", ".txtar", ".md"} {
		if found[kind] == 0 {
			t.Errorf("found no tool in any %s file", kind)
		}
	}
}

// repositoryFiles returns the paths of the checkout's own regular files.
func repositoryFiles(t *testing.T) (paths []string) {
	err := filepath.WalkDir(repository, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.Type().IsRegular():
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

type declaredTool struct {
	Name        string         `json:"name"`
	InputSchema jsontext.Value `json:"inputSchema"`
}

// declaredIn finds the JSON objects with a name and an inputSchema in any text.
// Malformed JSON, which tests of bad input hold, declares nothing.
func declaredIn(text string) []declaredTool {
	if !strings.Contains(text, `"inputSchema"`) || strings.ContainsRune(text, 0) {
		return nil
	}
	var tools []declaredTool
	for _, opening := range regexp.MustCompile(`\{\s*"`).FindAllStringIndex(text, -1) {
		var tool declaredTool
		err := json.UnmarshalDecode(jsontext.NewDecoder(strings.NewReader(text[opening[0]:])), &tool)
		if err == nil && tool.Name != "" && tool.InputSchema != nil {
			tools = append(tools, tool)
		}
	}
	return tools
}
