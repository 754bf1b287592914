package telemetry

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/semconv/v1.41.0/mcpconv"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// The bounds on labels. Callers choose their models' names, so those have their own.
const (
	maxSeries = 2000
	maxModels = 50
	// Other stands for a value that would leave a label unbounded.
	Other = "_OTHER"
)

type metrics struct {
	server, client, overhead     metric.Float64Histogram
	serverSession, clientSession metric.Float64Histogram
	calls                        metric.Int64Counter

	mu     sync.RWMutex
	series map[labels]*series
	models map[string]bool
}

// labels are all that any instrument is labelled with. Empty ones are left out.
type labels struct {
	method, tool, upstream, errorType, transport, model, outcome, reason string
}

// A series holds its labels as the SDK takes them, which is costly to make.
type series struct {
	record []metric.RecordOption
	add    []metric.AddOption
}

func newMetrics(meter metric.Meter, lost func() int64) (*metrics, error) {
	buckets := metric.WithExplicitBucketBoundaries(0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)
	server, errServer := mcpconv.NewServerOperationDuration(meter, buckets)
	client, errClient := mcpconv.NewClientOperationDuration(meter, buckets)
	serverSession, errServerSession := mcpconv.NewServerSessionDuration(meter, buckets)
	clientSession, errClientSession := mcpconv.NewClientSessionDuration(meter, buckets)
	overhead, errOverhead := meter.Float64Histogram("mcpgate.overhead.duration", metric.WithUnit("s"),
		metric.WithDescription("The time of a tool call that was not spent waiting for its upstream."),
		metric.WithExplicitBucketBoundaries(25e-6, 50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 5e-3, 10e-3, 50e-3, 250e-3, 1))
	calls, errCalls := meter.Int64Counter("mcpgate.calls", metric.WithUnit("{call}"), metric.WithDescription("Tool calls, by how they ended."))
	_, errLost := meter.Int64ObservableCounter("mcpgate.ledger.lost_records", metric.WithUnit("{record}"),
		metric.WithDescription("Calls that could not be written to the ledger."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(lost())
			return nil
		}))
	return &metrics{
		server: server.Inst(), client: client.Inst(), serverSession: serverSession.Inst(), clientSession: clientSession.Inst(),
		overhead: overhead, calls: calls, series: map[labels]*series{}, models: map[string]bool{},
	}, errors.Join(errServer, errClient, errServerSession, errClientSession, errOverhead, errCalls, errLost)
}

func (l labels) attributes() []attribute.KeyValue {
	var all []attribute.KeyValue
	for _, a := range []attribute.KeyValue{
		semconv.McpMethodNameKey.String(l.method), semconv.GenAIToolName(l.tool), semconv.ErrorTypeKey.String(l.errorType),
		semconv.NetworkTransportKey.String(l.transport), attribute.String("mcpgate.upstream", l.upstream),
		attribute.String("mcpgate.model", l.model), attribute.String("mcpgate.outcome", l.outcome), attribute.String("mcpgate.reason", l.reason),
	} {
		if a.Value.AsString() != "" {
			all = append(all, a)
		}
	}
	if l.method == wire.MethodCallTool {
		all = append(all, semconv.GenAIOperationNameExecuteTool)
	}
	return all
}

func (m *metrics) of(l labels) *series {
	m.mu.RLock()
	s := m.series[l]
	m.mu.RUnlock()
	if s != nil {
		return s
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	bounded := l
	if !m.models[l.model] && l.model != "" {
		if len(m.models) < maxModels {
			m.models[l.model] = true
		} else {
			bounded.model = Other
		}
	}
	set := metric.WithAttributeSet(attribute.NewSet(bounded.attributes()...))
	s = &series{[]metric.RecordOption{set}, []metric.AddOption{set}}
	if len(m.series) >= 4*maxSeries {
		clear(m.series)
	}
	m.series[l] = s
	return s
}

// SessionEnded measures a client's session.
func (t *Telemetry) SessionEnded(transport string, lasted time.Duration) {
	t.metrics.serverSession.Record(context.Background(), lasted.Seconds(), t.metrics.of(labels{transport: transport}).record...)
}

// UpstreamSessionEnded measures a session with an upstream. lost says that it
// was not the gateway that ended it.
func (t *Telemetry) UpstreamSessionEnded(upstream, transport string, lasted time.Duration, lost bool) {
	l := labels{upstream: upstream, transport: transport}
	if lost {
		l.errorType = "connection_lost"
	}
	t.metrics.clientSession.Record(context.Background(), lasted.Seconds(), t.metrics.of(l).record...)
}
