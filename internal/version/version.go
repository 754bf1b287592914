// Package version says which build of mcpgate is running.
package version

import (
	"runtime/debug"
	"slices"
	"sync"
)

const module = "github.com/mcpgate/mcpgate"

// String returns the module's version as the Go tool recorded it, or "devel"
// if it recorded none.
func String() string { return recorded() }

// recorded is read once: a stateless request names the version each time.
var recorded = sync.OnceValue(func() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "devel"
	}
	return find(info)
})

// find also looks among the dependencies, where mcpgate is when another
// program embeds the gateway.
func find(info *debug.BuildInfo) string {
	for _, m := range slices.Concat([]*debug.Module{&info.Main}, info.Deps) {
		if m.Path == module && m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return "devel"
}
