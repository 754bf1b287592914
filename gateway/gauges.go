package gateway

import (
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/telemetry"
)

// state is what the gauges show.
func (g *Gateway) state() telemetry.State {
	state := telemetry.State{Sessions: g.endpoint.SessionCount(), CallsInFlight: int(g.callsInFlight.Load())}
	for _, u := range g.registry.Current().Upstreams {
		state.Upstreams = append(state.Upstreams, telemetry.UpstreamState{Name: u.Name, Up: u.Phase == catalog.Live, ToolsWithheld: countWithheld(&u)})
	}
	return state
}

// countWithheld counts the tools that a server lists, and that would be served if they were approved.
func countWithheld(u *catalog.Upstream) (count int) {
	if u.Reported == nil {
		return 0
	}
	approved := map[string]bool{}
	for _, t := range u.Tools {
		approved[t.Name] = !t.Withheld
	}
	for _, t := range u.Reported.Tools {
		if !approved[t.Name] && u.Curation.Hides(t.Name) == "" {
			count++
		}
	}
	return count
}
