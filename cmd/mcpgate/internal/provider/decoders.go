package provider

import (
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/seal"
)

// BeyondLocalDecoders points to what llama.cpp, xgrammar or llguidance is known
// to refuse or misread in a tool's schema: what the local profile would change,
// and exact would not.
func BeyondLocalDecoders(tool Tool) []string {
	exact, err := seal.Seal(tool.Schema, seal.Options{Profile: seal.Exact})
	local, localErr := seal.Seal(tool.Schema, seal.Options{Profile: seal.Local})
	if err != nil || localErr != nil {
		return nil
	}
	harmless := map[seal.Change]bool{}
	for _, change := range exact.Changes() {
		harmless[change] = true
	}
	var pointers []string
	for _, change := range local.Changes() {
		if !harmless[change] && change.Path != "" && !strings.Contains(change.Path, "/x-") {
			pointers = append(pointers, change.Path)
		}
	}
	slices.Sort(pointers)
	return slices.Compact(pointers)
}
