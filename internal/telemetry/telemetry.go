// Package telemetry makes spans and metrics by OpenTelemetry's conventions for
// MCP. The standard OTEL_* variables say where they go. Without those, no span
// is made and nothing is sent; the metrics wait to be scraped.
package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0" // the last with mcp.*
	"go.opentelemetry.io/otel/trace"

	"github.com/mcpgate/mcpgate/internal/version"
)

const (
	scope = "github.com/mcpgate/mcpgate"
	// shutdownTimeout is how long a collector that is down may delay an exit.
	shutdownTimeout = 2 * time.Second
)

// Telemetry is safe for concurrent use. It sets none of OpenTelemetry's globals.
type Telemetry struct {
	tracer    trace.Tracer // nil unless spans are exported
	meter     metric.Meter
	metrics   *metrics
	scrape    http.Handler
	shutdowns []func(context.Context) error
}

// New reads the environment. lost counts the calls that went unrecorded.
func New(ctx context.Context, log *slog.Logger, lost func() int64) (*Telemetry, error) {
	service, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName("mcpgate"), semconv.ServiceVersion(version.String())),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		log.Warn("ignoring part of OTEL_RESOURCE_ATTRIBUTES", "error", err)
	}
	registry := prometheus.NewRegistry()
	reader, err := otelprom.New(otelprom.WithRegisterer(registry), otelprom.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	t := &Telemetry{scrape: promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}
	options := []sdkmetric.Option{sdkmetric.WithResource(service), sdkmetric.WithReader(reader), sdkmetric.WithCardinalityLimit(maxSeries)}

	if traceSignal.exported(log) {
		exporter, err := newSpanExporter(ctx)
		if err != nil {
			return nil, err
		}
		provider := sdktrace.NewTracerProvider(sdktrace.WithResource(service), sdktrace.WithBatcher(exporter))
		t.tracer, t.shutdowns = provider.Tracer(scope), append(t.shutdowns, provider.Shutdown)
	} else {
		options = append(options, sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter))
	}
	if metricSignal.exported(log) {
		exporter, err := newMetricExporter(ctx)
		if err != nil {
			return nil, errors.Join(err, t.Close())
		}
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	provider := sdkmetric.NewMeterProvider(options...)
	t.shutdowns = append(t.shutdowns, provider.Shutdown)
	t.meter = provider.Meter(scope)
	if t.metrics, err = newMetrics(t.meter, lost); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// Metrics serves Prometheus's text format.
func (t *Telemetry) Metrics() http.Handler { return t.scrape }

// Close sends what is waiting.
func (t *Telemetry) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	errs := make([]error, len(t.shutdowns))
	var all sync.WaitGroup
	for i, shutdown := range t.shutdowns {
		all.Go(func() { errs[i] = shutdown(ctx) })
	}
	all.Wait()
	return errors.Join(errs...)
}
