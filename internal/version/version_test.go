package version

import (
	"runtime/debug"
	"testing"
)

func TestFind(t *testing.T) {
	for want, info := range map[string]*debug.BuildInfo{
		"v1.2.3": {Main: debug.Module{Path: module, Version: "v1.2.3"}},
		"devel":  {Main: debug.Module{Path: module, Version: "(devel)"}},
		"v0.4.0": {Main: debug.Module{Path: "example.com/agent", Version: "v9.0.0"}, Deps: []*debug.Module{{Path: module, Version: "v0.4.0"}}},
	} {
		if got := find(info); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
