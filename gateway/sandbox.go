package gateway

import (
	"slices"

	"github.com/mcpgate/mcpgate/internal/statedir"
	"github.com/mcpgate/mcpgate/upstreams"
)

// sandboxOf returns an upstream's sandbox with the gateway's own files out of its reach.
func (cfg Config) sandboxOf(u Upstream) *upstreams.Sandbox {
	if u.Sandbox == nil {
		return nil
	}
	sandbox := *u.Sandbox
	if cfg.LockFile != "" {
		sandbox.Protected = append(slices.Clip(sandbox.Protected), cfg.LockFile)
	}
	if cfg.StateDir != "" {
		sandbox.Hidden = append(slices.Clip(sandbox.Hidden), cfg.StateDir)
	}
	if sandbox.Home == "" {
		sandbox.Home = statedir.SandboxHome(cfg.StateDir, cfg.LockFile, u.Name)
	}
	return &sandbox
}
