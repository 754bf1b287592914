package gateway

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

const (
	clientTrace  = "4bf92f3577b34da6a3ce929d0e0e4736"
	clientSpan   = "00f067aa0ba902b7"
	clientParent = "00-" + clientTrace + "-" + clientSpan + "-01"
)

// A receiver is an OTLP/HTTP collector on loopback.
type receiver struct {
	mu     sync.Mutex
	spans  []*otlp.Span
	bodies map[string]string // by path
}

func newReceiver(t *testing.T) *receiver {
	rec := &receiver{bodies: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		rec.mu.Lock()
		defer rec.mu.Unlock()
		if rec.bodies[r.URL.Path] += string(body); r.URL.Path != "/v1/traces" {
			return
		}
		var export collector.ExportTraceServiceRequest
		if err := proto.Unmarshal(body, &export); err != nil {
			t.Error(err)
		}
		for _, resource := range export.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				rec.spans = append(rec.spans, scope.GetSpans()...)
			}
		}
	}))
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	return rec
}

// describe waits for no export: closing a gateway has done that.
func (rec *receiver) describe(i int) string {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	if i >= len(rec.spans) {
		return "no span"
	}
	s := rec.spans[i]
	text := fmt.Appendf(nil, "%s %s trace=%x parent=%x links=%d", s.GetKind(), s.GetName(), s.GetTraceId(), s.GetParentSpanId(), len(s.GetLinks()))
	for _, a := range s.GetAttributes() {
		text = fmt.Appendf(text, " %s=%s", a.GetKey(), a.GetValue().GetStringValue())
		if n := a.GetValue().GetIntValue(); n != 0 {
			text = fmt.Append(text, n)
		}
		for _, item := range a.GetValue().GetArrayValue().GetValues() {
			text = fmt.Appendf(text, "%s;", item.GetStringValue())
		}
	}
	return string(text)
}

func TestOneTraceRunsFromClientToUpstream(t *testing.T) {
	rec, b := newReceiver(t), newBank(t, nil)
	g := b.gateway()
	// The trace in _meta is the parent, and that of the HTTP hop only a link.
	payOverHTTP(t, g, oneCent, `"traceparent":"`+clientParent+`",`, "Traceparent", "00-"+strings.Repeat("1", 32)+"-"+clientSpan+"-01")
	payOverHTTP(t, g, `{"cents":1,"to_account":"private value"}`, "", "Traceparent", clientParent)
	g.Close()
	if rec.describe(2) == "no span" {
		t.Fatal("fewer than three spans were exported")
	}

	sent, served := hex.EncodeToString(rec.spans[0].GetSpanId()), hex.EncodeToString(rec.spans[1].GetSpanId())
	records := b.recorded("ok rejected")
	wantMatch(t, rec.describe(1), "SPAN_KIND_SERVER tools/call bank__pay trace="+clientTrace+" parent="+clientSpan+" links=1…"+
		"mcp.protocol.version=2026-07-28 jsonrpc.request.id=1…mcp.method.name=tools/call gen_ai.tool.name=bank__pay network.transport=tcp gen_ai.operation.name=execute_tool")
	wantMatch(t, rec.describe(0), "SPAN_KIND_CLIENT tools/call pay trace="+clientTrace+" parent="+served+"…mcpgate.upstream=bank…")
	port := strings.TrimPrefix(b.cfg.Upstreams[0].URL, "http://127.0.0.1:")
	wantMatch(t, rec.describe(0), "…mcp.protocol.version=2025-11-25 network.protocol.name=http server.address=127.0.0.1 server.port="+port+" …network.transport=tcp…")
	wantMatch(t, rec.describe(1), "…network.protocol.name=http client.address=192.0.2.1 client.port=1234 …") // httptest's made-up client
	wantMatch(t, *b.latest.Load(), `…"traceparent":"00-`+clientTrace+"-"+sent+`-01"…`)
	wantMatch(t, rec.describe(2), "…trace="+clientTrace+"…mcpgate.rejection.id="+records[1].ID+
		"…mcpgate.rejection.rules=unknown-key; mcpgate.rejection.paths=/to_account;…error.type=tool_error…")
	if strings.Contains(rec.bodies["/v1/traces"], "private value") || records[0].TraceID != clientTrace {
		t.Errorf("a value was exported, or %+v lacks its trace", records[0])
	}
	for _, name := range []string{"mcp.server.operation.duration", "mcp.client.operation.duration"} {
		wantMatch(t, rec.bodies["/v1/metrics"], "…"+name+"…")
	}
}

func TestExportOverGRPC(t *testing.T) {
	newReceiver(t) // for its clean environment
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var received sync.Map
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		var export emptypb.Empty // It keeps the fields that it does not know.
		err := stream.RecvMsg(&export)
		received.Store(path.Ext(path.Dir(method)), string(export.ProtoReflect().GetUnknown()))
		return errors.Join(err, stream.SendMsg(&emptypb.Empty{}))
	}))
	go server.Serve(listener) //nolint:errcheck // Stop ends it.
	defer server.Stop()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")

	g := newBank(t, nil).gateway()
	pay(t, g, Caller{}, oneCent, "")
	g.Close()
	for service, want := range map[string]string{".TraceService": "tools/call bank__pay", ".MetricsService": "mcp.client.session.duration"} {
		if got, _ := received.Load(service); !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%s got %q", service, got)
		}
	}
}

func TestWithoutExportTheCallersTracePassesThrough(t *testing.T) {
	rec, b := newReceiver(t), newBank(t, nil)
	t.Setenv("OTEL_SDK_DISABLED", "true")
	g := b.gateway()
	payOverHTTP(t, g, oneCent, "", "Traceparent", clientParent)
	g.Close()
	wantMatch(t, *b.latest.Load(), `…"traceparent":"`+clientParent+`"…`)
	if len(rec.bodies) > 0 {
		t.Errorf("exported %q", rec.bodies)
	}
}

func scrape(t *testing.T, g *Gateway) string {
	w := httptest.NewRecorder()
	g.audit.Telemetry.Metrics().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	return w.Body.String()
}

func TestCallersCannotMultiplyLabels(t *testing.T) {
	b := newBank(t, nil)
	b.cfg.StateDir = ""
	g := b.gateway()
	pay(t, g, Caller{Model: "model-a"}, oneCent, "")
	for i := range 200 {
		<-callAsync(t, g, Caller{Model: fmt.Sprint("model-", i)}, fmt.Sprint("invented-", i), "{}")
	}
	text := scrape(t, g)
	wantMatch(t, text, `…mcpgate_calls_total{gen_ai_tool_name="bank__pay",mcpgate_model="model-a",mcpgate_outcome="ok",mcpgate_upstream="bank"} 1…`)
	wantMatch(t, text, `…mcpgate_calls_total{mcpgate_model="_OTHER",mcpgate_outcome="rejected",mcpgate_reason="unknown_tool"} 151…`)
	if strings.Contains(text, "invented-") {
		t.Error("a tool that does not exist is a label")
	}
}

func TestASessionIsMeasured(t *testing.T) {
	g, _ := start(t, Config{})
	if err := g.ServeStdio(t.Context(), strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`+"\n"), io.Discard); err != nil {
		t.Fatal(err)
	}
	wantMatch(t, scrape(t, g), `…mcp_server_session_duration_seconds_count{network_transport="pipe"} 1…`)
}

func TestOperatorsPagesCheckHostAndOrigin(t *testing.T) {
	g, _ := start(t, Config{AllowedOrigins: []string{"https://app.example"}, Console: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})})
	for _, path := range []string{"/", "/metrics"} {
		for from, want := range map[[2]string]int{
			{"localhost", ""}: 200, {"localhost", "https://app.example"}: 200, {"other.example", ""}: 403, {"localhost", "https://other.example"}: 403,
		} {
			w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+from[0]+path, nil)
			r.Header.Set("Origin", from[1])
			if g.Handler().ServeHTTP(w, r); w.Code != want || w.Header().Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s from %q: %d %v", path, from, w.Code, w.Header())
			}
		}
	}
}
