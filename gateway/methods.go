package gateway

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/upstreams"
)

// serve turns a client's request into a call of the gateway's own methods.
func (g *Gateway) serve(ctx context.Context, request endpoint.Request) (json.RawMessage, error) {
	caller, err := authenticated(request).withNames(request.Client)
	if err != nil {
		return nil, err
	}
	done := json.RawMessage("{}")
	switch request.Method {
	case wire.MethodInitialize, wire.MethodDiscover:
		return g.describe(ctx, caller), nil
	case wire.MethodListTools, wire.MethodListPrompts, wire.MethodListResources, wire.MethodListTemplates:
		return g.serveList(ctx, caller, request)
	case wire.MethodCallTool:
		return g.serveCall(ctx, caller, request)
	case wire.MethodGetPrompt:
		return g.getPrompt(ctx, caller, request)
	case wire.MethodComplete:
		return g.complete(ctx, caller, request)
	case wire.MethodReadResource:
		return g.readResource(ctx, caller, request)
	case wire.MethodSubscribe:
		return done, g.subscribe(ctx, caller, request)
	case wire.MethodUnsubscribe:
		g.subscriptions.swap(subscription{request.Mailbox, request.Params.Text("uri")}, nil)
		return done, nil
	case wire.MethodRootsChanged:
		g.rootsChanged(request.Session)
		return done, nil
	}
	return nil, wire.MethodNotFound(request.Method)
}

func (g *Gateway) serveList(ctx context.Context, caller Caller, request endpoint.Request) (json.RawMessage, error) {
	if cursor := request.Params.Get("cursor"); !wire.Absent(cursor) && string(cursor) != `""` {
		return nil, wire.Errorf(wire.CodeInvalidParams, "the cursor is not one of mcpgate's, whose list has one page; leave it out")
	}
	switch request.Method {
	case wire.MethodListPrompts:
		return g.listPrompts(ctx, caller), nil
	case wire.MethodListResources:
		return g.listResources(ctx, caller, policy.Resource), nil
	case wire.MethodListTemplates:
		return g.listResources(ctx, caller, policy.Template), nil
	}
	tools, err := g.ListTools(ctx, caller)
	if err != nil {
		return nil, err
	}
	return g.listResult(ctx, "tools", tools), nil
}

func (g *Gateway) serveCall(ctx context.Context, caller Caller, request endpoint.Request) (json.RawMessage, error) {
	params := request.Params
	call := Call{Name: params.Text("name"), Arguments: params.Get("arguments"), Meta: params.Get("_meta"), meta: request.Meta, inbound: inboundOf(request)}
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
