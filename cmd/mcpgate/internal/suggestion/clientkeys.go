package suggestion

import (
	"maps"
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// clientKeys tells the keys that a client adds from those that its model invents.
// A model can leave its key out when it is told to, so one call without the key ends its run.
type clientKeys struct {
	routes map[*ledger.Route]bool
	tools  map[string]bool    // all that the client called
	runs   map[string]*keyRun // by the undeclared top-level keys of its latest call
}

// A keyRun is a client's latest calls, all of which had one key.
type keyRun struct {
	tools map[string]bool
	calls int
	ended bool
}

func (h *history) client(name string) *clientKeys {
	if h.clients[name] == nil {
		h.clients[name] = &clientKeys{routes: map[*ledger.Route]bool{}, tools: map[string]bool{}}
	}
	return h.clients[name]
}

// add takes the client's calls, the latest first. The tool is nil if it is no longer served.
func (c *clientKeys) add(route *ledger.Route, t *tool, violations []ledger.Violation) {
	if t == nil {
		return
	}
	c.routes[route], c.tools[route.Tool] = true, true
	if c.runs == nil {
		c.runs = map[string]*keyRun{}
		for _, key := range topLevelKeys(violations) {
			c.runs[key] = &keyRun{tools: map[string]bool{}}
		}
	}
	for key, run := range c.runs {
		if run.ended = run.ended || !slices.Contains(topLevelKeys(violations), key); !run.ended {
			run.tools[route.Tool] = true
			run.calls++
		}
	}
}

func topLevelKeys(violations []ledger.Violation) (keys []string) {
	for _, v := range violations {
		if steps := jsontree.Split(v.Path); v.Rule == unknownKey && len(steps) == 1 {
			keys = append(keys, steps[0])
		}
	}
	return keys
}

// addedBy returns the keys that a client has lately put in every call, to every tool
// that it uses. One that resembles a declared key is the model's, and asks for something.
func (h *history) addedBy(client string) (keys []string) {
	c := h.client(client)
	for _, key := range slices.Sorted(maps.Keys(c.runs)) {
		run := c.runs[key]
		enough := len(run.tools) >= 3 || len(run.tools) == 2 && run.calls >= 6
		resembles := slices.ContainsFunc(slices.Collect(maps.Keys(c.tools)), func(name string) bool {
			_, near := suggest.Closest(key, h.tools[name].declaredKeys())
			return near
		})
		if enough && len(run.tools) == len(c.tools) && !resembles {
			keys = append(keys, key)
		}
	}
	return keys
}
