package telemetry

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// A State is what a gateway is doing at one moment.
type State struct {
	Upstreams     []UpstreamState
	Sessions      int
	CallsInFlight int
}

// An UpstreamState is one upstream's part of a [State].
type UpstreamState struct {
	Name          string
	Up            bool
	ToolsWithheld int
}

// Observe adds the gauges. They call read when metrics are collected, and cost nothing otherwise.
func (t *Telemetry) Observe(read func() State) (err error) {
	gauge := func(name, description string) metric.Int64ObservableGauge {
		g, failure := t.meter.Int64ObservableGauge(name, metric.WithDescription(description))
		err = errors.Join(err, failure)
		return g
	}
	up := gauge("mcpgate.upstream.up", "Whether an upstream answers: 1 or 0.")
	withheld := gauge("mcpgate.tools.withheld", "Tools of an upstream that wait for approval.")
	sessions := gauge("mcpgate.sessions", "Open MCP sessions of clients.")
	inFlight := gauge("mcpgate.calls.in_flight", "Tool calls of clients that have no answer yet.")
	_, failure := t.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		state := read()
		for _, u := range state.Upstreams {
			name, isUp := metric.WithAttributes(attribute.String("mcpgate.upstream", u.Name)), int64(0)
			if u.Up {
				isUp = 1
			}
			o.ObserveInt64(up, isUp, name)
			o.ObserveInt64(withheld, int64(u.ToolsWithheld), name)
		}
		o.ObserveInt64(sessions, int64(state.Sessions))
		o.ObserveInt64(inFlight, int64(state.CallsInFlight))
		return nil
	}, up, withheld, sessions, inFlight)
	return errors.Join(err, failure)
}
