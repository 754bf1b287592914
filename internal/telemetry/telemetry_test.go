package telemetry

import (
	"log/slog"
	"os"
	"strings"
	"testing"
)

// No exporter is made here, so nothing is sent.
func TestOnlyTheEnvironmentTurnsExportOn(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=unused "
	for variables, want := range map[string]bool{
		"":                          false,
		"OTEL_SERVICE_NAME=gate":    false,
		"OTEL_TRACES_EXPORTER=otlp": true,
		endpoint:                    true,
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=unused":   true,
		"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=unused":  false,
		endpoint + "OTEL_TRACES_EXPORTER=none":        false,
		endpoint + "OTEL_TRACES_EXPORTER=zipkin":      false,
		endpoint + "OTEL_SDK_DISABLED=TRUE":           false,
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc": true,
	} {
		t.Run(variables, func(t *testing.T) {
			for _, variable := range os.Environ() {
				if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
					t.Setenv(name, "")
				}
			}
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			if got := traceSignal.exported(slog.New(slog.DiscardHandler)); got != want {
				t.Errorf("exported is %v", got)
			}
		})
	}
}
