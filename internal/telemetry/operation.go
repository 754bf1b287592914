package telemetry

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// The transports, in the words of the conventions.
const (
	TCP  = "tcp"
	Pipe = "pipe"
)

// An Inbound is a request, as far as it is known before it is read.
type Inbound struct {
	Method string
	// Meta and Header may each carry the caller's trace.
	Meta   json.RawMessage
	Header http.Header
	// Transport is [TCP], [Pipe], or empty for a call from Go.
	Transport, Revision string
	// Address is the client's host and port, if it has them.
	Address string
	// RequestID is the JSON-RPC id.
	RequestID json.RawMessage
}

// An Outbound is a request to an upstream.
type Outbound struct {
	Method, Upstream string
	// Tool is the upstream's name for it, if the request is a call.
	Tool                string
	Transport, Revision string
	// Address is the upstream's host and port, if it has them.
	Address string
}

// An Operation is one request, served or sent. It must be ended once.
type Operation struct {
	t      *Telemetry
	span   trace.Span // nil unless spans are exported
	start  time.Time
	labels labels
	client bool
}

// Serve begins a request from a client. The context that it returns has the
// caller's trace, also when no span is made.
func (t *Telemetry) Serve(ctx context.Context, in Inbound) (context.Context, Operation) {
	op := Operation{t: t, start: time.Now(), labels: labels{method: in.Method, transport: in.Transport}}
	ctx, transport := extract(ctx, in)
	if t.tracer == nil {
		return ctx, op
	}
	options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(op.start)}
	if transport.IsValid() && !transport.Equal(trace.SpanContextFromContext(ctx)) {
		options = append(options, trace.WithLinks(trace.Link{SpanContext: transport}))
	}
	ctx, op.span = t.tracer.Start(ctx, in.Method, options...)
	op.set(semconv.McpProtocolVersionKey.String(in.Revision), semconv.JSONRPCRequestIDKey.String(fmt.Sprintf("%.128s", bytes.Trim(in.RequestID, `"`))))
	op.setPeer(in.Address, semconv.ClientAddressKey, semconv.ClientPortKey)
	return ctx, op
}

// extract makes the trace in _meta the parent, or else that in the header,
// which it also returns.
func extract(ctx context.Context, in Inbound) (context.Context, trace.SpanContext) {
	var transport trace.SpanContext
	if len(in.Header["Traceparent"]) > 0 {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(in.Header))
		transport = trace.SpanContextFromContext(ctx)
	}
	if bytes.Contains(in.Meta, []byte("traceparent")) {
		meta, _ := wire.ParseObject(in.Meta) // Whoever reads the request reports that.
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": meta.Text("traceparent"), "tracestate": meta.Text("tracestate")})
	}
	return ctx, transport
}

// Send begins a request to an upstream, and returns meta with the trace in it.
func (t *Telemetry) Send(ctx context.Context, out Outbound, meta wire.Object) (wire.Object, Operation) {
	op := Operation{t: t, start: time.Now(), client: true, labels: labels{method: out.Method, upstream: out.Upstream, tool: out.Tool, transport: out.Transport}}
	if t.tracer != nil {
		ctx, op.span = t.tracer.Start(ctx, out.Method, trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(op.start))
		op.set(semconv.McpProtocolVersionKey.String(out.Revision))
		op.setPeer(out.Address, semconv.ServerAddressKey, semconv.ServerPortKey)
	}
	if trace.SpanContextFromContext(ctx).IsValid() {
		fields := propagation.MapCarrier{}
		propagation.TraceContext{}.Inject(ctx, fields)
		meta = meta.With("traceparent", wire.String(fields["traceparent"]))
		if fields["tracestate"] != "" {
			meta = meta.With("tracestate", wire.String(fields["tracestate"]))
		}
	}
	return meta, op
}

// TraceID returns the id of the trace in ctx, or "".
func TraceID(ctx context.Context) string {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		return span.TraceID().String()
	}
	return ""
}

// Started is when the operation began.
func (op *Operation) Started() time.Time { return op.start }

// Unserved hides the name of a method that a client made up.
func (op *Operation) Unserved() { op.labels.method = Other }

// End ends the operation, and returns how long it took. errorType is empty, a
// JSON-RPC code, or one of a few fixed words.
func (op *Operation) End(ctx context.Context, errorType string) time.Duration {
	took := time.Since(op.start)
	op.labels.errorType = errorType
	histogram := op.t.metrics.server
	if op.client {
		histogram = op.t.metrics.client
	}
	histogram.Record(ctx, took.Seconds(), op.t.metrics.of(op.labels).record...)
	if op.span == nil {
		return took
	}
	op.span.SetName(strings.TrimSpace(op.labels.method + " " + op.labels.tool))
	op.span.SetAttributes(op.labels.attributes()...)
	if errorType != "" {
		// No description: an upstream's message may quote a value.
		op.span.SetStatus(codes.Error, "")
		if strings.Trim(errorType, "-0123456789") == "" {
			op.set(semconv.RPCResponseStatusCodeKey.String(errorType))
		}
	}
	op.span.End()
	return took
}

// EndCall ends a served tools/call. Of its record, no value and no message is
// used, and the tool's name only if an upstream has it.
func (op *Operation) EndCall(ctx context.Context, r *ledger.Record, errorType string) {
	if r.Upstream != "" {
		op.labels.tool = r.Tool
	}
	m := op.t.metrics
	m.calls.Add(ctx, 1, m.of(labels{tool: op.labels.tool, upstream: r.Upstream, model: r.Model, outcome: string(r.Outcome), reason: r.Reason}).add...)
	if r.FirstID == "" { // A repeat may have spent its time waiting for the first.
		m.overhead.Record(ctx, (r.Duration - r.UpstreamDuration).Seconds())
	}
	if op.span != nil && op.span.IsRecording() {
		op.set(attribute.String("mcpgate.call.id", r.ID), attribute.String("mcpgate.outcome", string(r.Outcome)),
			attribute.String("mcpgate.upstream", r.Upstream), attribute.String("mcpgate.model", r.Model),
			attribute.String("mcpgate.profile", r.Profile), attribute.String("mcpgate.caller", r.Caller), semconv.GenAIToolCallIDKey.String(r.CallID))
		if r.Refused() {
			op.set(attribute.String("mcpgate.rejection.id", r.ID), attribute.String("mcpgate.rejection.reason", r.Reason))
		}
		op.list("mcpgate.rejection", r.Violations)
		op.list("mcpgate.repair", r.Repairs)
	}
	op.End(ctx, errorType)
}

func (op *Operation) set(attributes ...attribute.KeyValue) {
	for _, a := range attributes {
		if a.Value.AsString() != "" {
			op.span.SetAttributes(a)
		}
	}
}

// setPeer describes the other end of a request over HTTP.
func (op *Operation) setPeer(address string, hostKey, portKey attribute.Key) {
	if op.labels.transport == TCP {
		op.set(semconv.NetworkProtocolName("http"))
	}
	host, digits, _ := net.SplitHostPort(address)
	if port, err := strconv.Atoi(digits); err == nil {
		op.span.SetAttributes(hostKey.String(host), portKey.Int(port))
	}
}

func (op *Operation) list(prefix string, faults []ledger.Violation) {
	if len(faults) == 0 {
		return
	}
	rules, paths := make([]string, len(faults)), make([]string, len(faults))
	for i, fault := range faults {
		rules[i], paths[i] = fault.Rule, fault.Path
	}
	op.span.SetAttributes(attribute.StringSlice(prefix+".rules", rules), attribute.StringSlice(prefix+".paths", paths))
}

// Elapsed is how long the operation has taken so far.
func (op *Operation) Elapsed() time.Duration { return time.Since(op.start) }
