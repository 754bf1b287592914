// Package telemetry makes spans and metrics by OpenTelemetry's conventions for
// MCP. The standard OTEL_* variables say where they go. Without those, no span
// is made and nothing is sent; the metrics wait to be scraped.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	scraped "go.opentelemetry.io/otel/exporters/prometheus"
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
	// farewell is how long a collector that is down may delay an exit.
	farewell = 2 * time.Second
)

// Telemetry is safe for concurrent use. It sets none of OpenTelemetry's globals.
type Telemetry struct {
	tracer    trace.Tracer // nil unless spans are exported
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
	reader, err := scraped.New(scraped.WithRegisterer(registry), scraped.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	t := &Telemetry{scrape: promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}
	options := []sdkmetric.Option{sdkmetric.WithResource(service), sdkmetric.WithReader(reader), sdkmetric.WithCardinalityLimit(maxSeries)}

	if exported("TRACES", log) {
		exporter, err := otlptracehttp.New(ctx)
		if err != nil {
			return nil, err
		}
		provider := sdktrace.NewTracerProvider(sdktrace.WithResource(service), sdktrace.WithBatcher(exporter))
		t.tracer, t.shutdowns = provider.Tracer(scope), append(t.shutdowns, provider.Shutdown)
	} else {
		options = append(options, sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter))
	}
	if exported("METRICS", log) {
		exporter, err := otlpmetrichttp.New(ctx)
		if err != nil {
			return nil, errors.Join(err, t.Close())
		}
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	provider := sdkmetric.NewMeterProvider(options...)
	t.shutdowns = append(t.shutdowns, provider.Shutdown)
	if t.metrics, err = newMetrics(provider.Meter(scope), lost); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// exported reports whether the environment asks for a signal to be sent. The
// SDK would otherwise send to localhost unasked.
func exported(signal string, log *slog.Logger) bool {
	variable := "OTEL_" + signal + "_EXPORTER"
	exporters := strings.ToLower(strings.ReplaceAll(os.Getenv(variable), " ", ""))
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), exporters == "none", exporters == "prometheus":
		return false
	case exporters == "" && setting("ENDPOINT") == "":
		return false
	case exporters != "" && !slices.Contains(strings.Split(exporters, ","), "otlp"):
		log.Warn("nothing is exported, since the only exporter is otlp", "variable", variable)
		return false
	case setting("PROTOCOL") == "grpc":
		log.Warn("nothing is exported, since gRPC is not spoken; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and the collector's HTTP port", "signal", strings.ToLower(signal))
		return false
	}
	return true
}

// Metrics serves Prometheus's text format.
func (t *Telemetry) Metrics() http.Handler { return t.scrape }

// Close sends what is waiting.
func (t *Telemetry) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	errs := make([]error, len(t.shutdowns))
	var all sync.WaitGroup
	for i, shutdown := range t.shutdowns {
		all.Go(func() { errs[i] = shutdown(ctx) })
	}
	all.Wait()
	return errors.Join(errs...)
}
