package catalog

import (
	"fmt"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/policy"
)

// StartTimeout returns the longest timeout among the upstreams that are starting
// and could have a tool or a prompt of that name. An empty name stands for any.
func (c *Catalog) StartTimeout(name string) (longest time.Duration) {
	for i := range c.Upstreams {
		if u := &c.Upstreams[i]; u.Phase.Starting() && (name == "" || u.couldOwn(name)) {
			longest = max(longest, u.Backend.Timeout())
		}
	}
	return longest
}

// CheckListed returns an error if a call cannot be checked because its upstream has
// yet to list its tools. The name may well be right, so it is not an unknown tool.
// What the policy hides is left to [View.Find].
func (v *View) CheckListed(name string) error {
	known := v.byName[name]
	for i := range v.Upstreams {
		u := &v.Upstreams[i]
		if u.Phase == Live || !u.couldOwn(name) || known != nil && known.Upstream.Name != u.Name {
			continue
		}
		target := policy.Target{Kind: policy.Tool, Upstream: u.Name, Name: strings.TrimPrefix(name, legalName(u.Prefix)), ReadOnly: true}
		if known != nil {
			target = known.Target
		}
		switch {
		case v.Rules.Foresee(target).Effect == policy.Deny:
		case u.Phase.Starting():
			return &outcome.UnlistedError{Upstream: u.Name, Why: fmt.Sprintf("the server was still starting after %v, the upstream's timeout", u.Backend.Timeout())}
		// Without a prefix, any misspelt name could be this upstream's.
		case u.Reported == nil && u.Tools == nil && (u.Prefix != "" || len(v.Upstreams) == 1):
			return &outcome.UnlistedError{Upstream: u.Name, Why: "the server is down, and has not listed its tools"}
		}
	}
	return nil
}
