package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/glob"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// CheckToolset returns an error for a name that is neither empty nor that of a toolset.
func (s Settings) CheckToolset(name string) error {
	if _, ok := s.Toolsets[name]; ok || name == "" {
		return nil
	}
	names := slices.Sorted(maps.Keys(s.Toolsets))
	if meant, ok := suggest.Closest(name, names); ok {
		return fmt.Errorf("unknown toolset %.64q; did you mean %q?", name, meant)
	}
	return fmt.Errorf("unknown toolset %.64q; the configuration's toolsets has %s", name, cmp.Or(strings.Join(names, ", "), "none"))
}

// forToolset returns c with only the tools of the caller's toolset, if it has one.
func (c *Catalog) forToolset(p *peer.Peer) (*Catalog, error) {
	name := cmp.Or(p.Toolset, c.Toolset)
	if name == "" {
		return c, nil
	}
	if err := c.CheckToolset(name); err != nil {
		return nil, err
	}
	type key string
	return Cached(c, key(name), func() *Catalog {
		chosen := map[*Tool]bool{}
		for _, e := range cmp.Or(c.whole, c).Entries { // The globs go by the prefixed names at /mcp/NAME too.
			chosen[e.Tool] = glob.MatchAny(c.Toolsets[name], e.Name)
		}
		return c.WithEntries(slices.DeleteFunc(slices.Clone(c.Entries), func(e *Entry) bool { return !chosen[e.Tool] }))
	}), nil
}
