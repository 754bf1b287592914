package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"time"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

func inboundOf(request endpoint.Request) telemetry.Inbound {
	return telemetry.Inbound{
		Method: request.Method, Meta: request.Params.Get("_meta"), Header: request.Header, Address: request.RemoteAddr,
		Transport: networkTransport(request.Header != nil), Revision: string(request.Client.Revision), RequestID: request.ID,
	}
}

// outbound describes a request to the upstream.
func (m *member) outbound(method, tool string) telemetry.Outbound {
	out := telemetry.Outbound{Method: method, Upstream: m.name, Tool: tool, Revision: m.listing.Revision}
	if m.link != nil {
		out.Transport, out.Address = networkTransport(m.link.cfg.URL != ""), m.link.address
	}
	return out
}

// addressOf returns the host and port of an upstream's URL, less any secret.
func addressOf(cfg upstreams.Config) string {
	u, err := url.Parse(cfg.URL)
	if err != nil || u.Host == "" || cfg.Redactor()(u.Host) != u.Host {
		return ""
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

func networkTransport(overHTTP bool) string {
	if overHTTP {
		return telemetry.TCP
	}
	return telemetry.Pipe
}

func (g *Gateway) sessionEnded(overHTTP bool, lasted time.Duration) {
	g.telemetry.SessionEnded(networkTransport(overHTTP), lasted)
}

// serveTraced gives a request its span. That of a tool call comes with its record.
func (g *Gateway) serveTraced(ctx context.Context, request endpoint.Request) (json.RawMessage, error) {
	if request.Method == wire.MethodCallTool {
		return g.serve(ctx, request)
	}
	ctx, span := g.telemetry.Serve(ctx, inboundOf(request))
	result, err := g.serve(ctx, request)
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.CodeMethodNotFound {
		span.Unserved()
	}
	span.End(ctx, errorTypeOf(err))
	return result, err
}

// answered ends the span of a call's request to its upstream.
func (a *attempt) answered(ctx context.Context, span *telemetry.Operation, result json.RawMessage, err error) {
	errorType := errorTypeOf(err)
	if err == nil && isToolError(result) {
		errorType = toolError
	}
	a.record.UpstreamDuration += span.End(ctx, errorType)
}
