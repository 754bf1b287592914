package gateway

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
)

// capabilities are all that mcpgate relays, but for tasks and apps, and not those of the moment's
// upstreams: a handshake is for good, while upstreams come and go.
const capabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"subscribe":true,"listChanged":true},"completions":{},"logging":{}}`

// serve answers a client's request, in a span. A tool call's span comes with its record.
func (g *Gateway) serve(ctx context.Context, request endpoint.Request) (json.RawMessage, error) {
	if request.Method == wire.MethodCallTool {
		return g.route(ctx, &request)
	}
	ctx, span := g.audit.Telemetry.Serve(ctx, peer.Inbound(&request))
	result, err := g.route(ctx, &request)
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.CodeMethodNotFound {
		span.Unserved()
	}
	span.End(ctx, outcome.ErrorType(err))
	return result, err
}

func (g *Gateway) route(ctx context.Context, request *endpoint.Request) (json.RawMessage, error) {
	p, err := peer.FromRequest(request)
	if err != nil {
		return nil, err
	}
	g.sole.Observe(request)
	if p.Toolset != "" {
		if err := g.registry.Current().CheckToolset(p.Toolset); err != nil {
			return nil, wire.Errorf(wire.CodeInvalidParams, "?toolset= in the URL: %v", err)
		}
	}
	const empty = "{}"
	switch request.Method {
	case wire.MethodCallTool:
		return g.serveCall(ctx, p)
	case wire.MethodInitialize, wire.MethodDiscover:
		return g.describe(ctx, p), nil
	case wire.MethodListTools, wire.MethodListPrompts, wire.MethodListResources, wire.MethodListTemplates:
		return g.serveList(ctx, p)
	case wire.MethodGetPrompt:
		return g.relay.GetPrompt(ctx, p)
	case wire.MethodComplete:
		return g.relay.Complete(ctx, p)
	case wire.MethodReadResource:
		return g.relay.ReadResource(ctx, p)
	case wire.MethodSubscribe:
		return json.RawMessage(empty), g.relay.Subscribe(ctx, p)
	case wire.MethodUnsubscribe:
		g.relay.Unsubscribe(p)
		return json.RawMessage(empty), nil
	case wire.MethodGetTask, wire.MethodTaskResult, wire.MethodListTasks, wire.MethodUpdateTask, wire.MethodCancelTask, endpoint.MethodWatchTask:
		return g.tasks.Serve(ctx, p)
	case wire.MethodRootsChanged:
		for _, u := range g.registry.Current().Upstreams {
			u.Backend.RootsChanged(p)
		}
		return json.RawMessage(empty), nil
	}
	return nil, wire.MethodNotFound(request.Method)
}

func (g *Gateway) serveCall(ctx context.Context, p *peer.Peer) (json.RawMessage, error) {
	params := p.Request.Params
	call := Call{Name: params.Text("name"), Arguments: params.Get("arguments"), Meta: params.Get("_meta")}
	if call.Name == "" {
		return nil, wire.Errorf(wire.CodeInvalidParams, `params: "name" must be the name of a tool`)
	}
	g.callsInFlight.Add(1)
	defer g.callsInFlight.Add(-1)
	o, reply := g.callTool(ctx, p, call)
	result, err := o.Reply(reply)
	return result, outcome.ProtocolError(err)
}

// describe answers initialize and server/discover.
func (g *Gateway) describe(ctx context.Context, p *peer.Peer) json.RawMessage {
	c := g.registry.AwaitHandshake(ctx, p)
	always, _ := wire.ParseObject([]byte(capabilities))
	description := wire.Object{{Key: "capabilities", Value: c.AdvertiseApps(g.tasks.Advertise(always, c, p), p).JSON()}}
	if text := c.Instructions(p); text != "" {
		description = description.With("instructions", wire.String(text))
	}
	return description.JSON()
}

func (g *Gateway) serveList(ctx context.Context, p *peer.Peer) (json.RawMessage, error) {
	if cursor := p.Request.Params.Get("cursor"); !wire.Absent(cursor) && string(cursor) != `""` {
		return nil, wire.Errorf(wire.CodeInvalidParams, "the cursor is not one of mcpgate's, whose list has one page; leave it out")
	}
	switch p.Request.Method {
	case wire.MethodListPrompts:
		return g.relay.ListPrompts(ctx, p), nil
	case wire.MethodListResources:
		return g.relay.ListResources(ctx, p, policy.Resource), nil
	case wire.MethodListTemplates:
		return g.relay.ListResources(ctx, p, policy.Template), nil
	}
	c, tools, err := g.listTools(ctx, p)
	if err != nil {
		return nil, err
	}
	return c.ListResult(p, "tools", tools), nil
}
