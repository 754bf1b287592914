package gateway

import (
	"errors"
	"strings"

	"github.com/mcpgate/mcpgate/policy"
)

// warnOfUnmatchedRules logs, once, the globs that match no tool.
func (g *Gateway) warnOfUnmatchedRules(old, c *catalog) {
	if now := c.unmatchedRules(); now != "" && now != old.unmatchedRules() {
		for line := range strings.SplitSeq(now, "\n") {
			g.log.Warn("part of the policy has no effect", "where", "policy."+line)
		}
	}
}

// unmatchedRules says nothing while some upstream's tools are not known.
func (c *catalog) unmatchedRules() string {
	if c.policy == nil || c.has(func(p phase) bool { return p != live }) {
		return ""
	}
	tools := make([]policy.Target, len(c.entries))
	for i, e := range c.entries {
		tools[i] = e.target()
	}
	if err := errors.Join(c.policy.Unmatched(tools)...); err != nil {
		return err.Error()
	}
	return ""
}
