package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// A signal is a kind of telemetry, as the variables spell it.
type signal string

const (
	traceSignal  signal = "TRACES"
	metricSignal signal = "METRICS"
)

func (s signal) setting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+string(s)+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// exported reports whether the environment asks for a signal to be sent. The
// SDK would otherwise send to localhost unasked.
func (s signal) exported(log *slog.Logger) bool {
	variable := "OTEL_" + string(s) + "_EXPORTER"
	exporters := strings.ToLower(strings.ReplaceAll(os.Getenv(variable), " ", ""))
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), exporters == "none", exporters == "prometheus":
		return false
	case exporters == "" && s.setting("ENDPOINT") == "":
		return false
	case exporters != "" && !slices.Contains(strings.Split(exporters, ","), "otlp"):
		log.Warn("nothing is exported, since the only exporter is otlp", "variable", variable)
		return false
	}
	return true
}

func (s signal) overGRPC() bool { return strings.EqualFold(s.setting("PROTOCOL"), "grpc") }

func newSpanExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	if traceSignal.overGRPC() {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}

func newMetricExporter(ctx context.Context) (sdkmetric.Exporter, error) {
	if metricSignal.overGRPC() {
		return otlpmetricgrpc.New(ctx)
	}
	return otlpmetrichttp.New(ctx)
}
