package gateway

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// serve turns a client's request into a call of the gateway's own methods.
func (g *Gateway) serve(ctx context.Context, request endpoint.Request) (json.RawMessage, error) {
	caller, err := authenticated(request).withNames(request.Client)
	if err != nil {
		return nil, err
	}
	switch request.Method {
	case wire.MethodInitialize, wire.MethodDiscover:
		return json.RawMessage(`{"capabilities":{"tools":{"listChanged":true}}}`), nil
	case wire.MethodListTools:
		return g.serveList(ctx, caller, request.Params)
	case wire.MethodCallTool:
		return g.serveCall(ctx, caller, request)
	}
	return nil, wire.MethodNotFound(request.Method)
}

// serveList answers in one page, since some clients read only the first.
func (g *Gateway) serveList(ctx context.Context, caller Caller, params wire.Object) (json.RawMessage, error) {
	if cursor := params.Get("cursor"); !wire.Absent(cursor) && string(cursor) != `""` {
		return nil, wire.Errorf(wire.CodeInvalidParams, "the cursor is not one of mcpgate's, whose list has one page; leave it out")
	}
	tools, err := g.ListTools(ctx, caller)
	if err != nil {
		return nil, err
	}
	return wire.Object{{Key: "tools", Value: wire.Array(tools...)}}.JSON(), nil
}

func (g *Gateway) serveCall(ctx context.Context, caller Caller, request endpoint.Request) (json.RawMessage, error) {
	params := request.Params
	call := Call{Name: params.Text("name"), Arguments: params.Get("arguments"), Meta: params.Get("_meta"), inbound: inboundOf(request)}
	if call.Name == "" {
		return nil, wire.Errorf(wire.CodeInvalidParams, `params: "name" must be the name of a tool`)
	}
	result, err := g.CallTool(ctx, caller, call)
	if answer, ok := errors.AsType[*upstreams.RPCError](err); ok {
		return nil, (*wire.Error)(answer)
	}
	if errors.Is(err, ErrUnknownTool) || errors.Is(err, errBadMeta) {
		return nil, wire.Errorf(wire.CodeInvalidParams, "%v", err)
	}
	return result, err
}
