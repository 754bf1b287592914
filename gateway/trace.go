package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/internal/wire"
)

func inboundOf(request endpoint.Request) telemetry.Inbound {
	return telemetry.Inbound{
		Method: request.Method, Meta: request.Params.Get("_meta"), Header: request.Header,
		Transport: networkTransport(request.Header != nil), Revision: string(request.Client.Revision), RequestID: request.ID,
	}
}

// networkTransport has the words of the conventions.
func networkTransport(overHTTP bool) string {
	if overHTTP {
		return "tcp"
	}
	return "pipe"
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
