package survey

import (
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/gateway"
)

// Choose returns the upstreams of the given names, or all if there are none.
func Choose(cfg *config.Config, names []string) ([]gateway.Upstream, error) {
	for _, name := range names {
		if _, ok := cfg.Upstream(name); !ok {
			return nil, NoSuchUpstream(cfg, name)
		}
	}
	return slices.DeleteFunc(slices.Clone(cfg.Upstreams), func(u gateway.Upstream) bool {
		return len(names) > 0 && !slices.Contains(names, u.Name)
	}), nil
}

// NoSuchUpstream returns the error for a name that is not configured, with a hint.
func NoSuchUpstream(cfg *config.Config, name string) error {
	names := Names(cfg.Upstreams)
	hint := "it has " + strings.Join(names, ", ")
	if len(names) == 0 {
		hint = "add one with `mcpgate add`"
	}
	return usage.Errorf("%s has no enabled upstream named %q; %s", cfg.File, name, usage.Hint(name, names, hint))
}

// Names returns the names of upstreams, in order.
func Names(all []gateway.Upstream) []string {
	var names []string
	for _, upstream := range all {
		names = append(names, upstream.Name)
	}
	return names
}
