package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/credential"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A Request is a client's request on its way to the upstream.
type Request struct {
	Peer         *peer.Peer
	Method       string
	Params, Meta wire.Object
	// Direct says that the result goes to the client as it is, and that the client's
	// next round would come here too. The upstream can then ask a stateless client itself.
	Direct bool
	// Credential is the caller's own for the upstream, if that has been looked up already.
	Credential *credential.Credential
	// BeforeSend, if set, can still refuse the request once it has waited its turn.
	// It is given the definitions that the instance lists now, by name.
	BeforeSend func(tools map[string]json.RawMessage) error
	// Task, if set, is the task that the request is about, or that it may make.
	Task *upstreams.Task
	// Stored says that the ledger will keep the answer, under an idempotency key or for a task.
	Stored bool
	// Tool and Revision are only for the span.
	Tool, Revision string
}

// Send forwards a request once, in a span of its own, and says how long that took.
func (b *Backend) Send(ctx context.Context, r Request) (outcome.Outcome, time.Duration) {
	out := telemetry.Outbound{Method: r.Method, Upstream: b.cfg.Name, Tool: r.Tool, Revision: r.Revision, Address: b.address}
	if b.Started() {
		out.Transport = peer.Transport(b.cfg.URL != "")
	}
	meta, span := b.opts.Telemetry.Send(ctx, out, wire.EndToEnd(r.Meta))
	o := outcome.Of(b.send(ctx, r, meta))
	if o.Err != nil { // A refusal just before sending is a tool error to the caller, and not to the upstream.
		return o, span.End(ctx, outcome.ErrorType(o.Err))
	}
	return o, span.End(ctx, o.ErrorType)
}

func (b *Backend) send(ctx context.Context, r Request, meta wire.Object) (result json.RawMessage, err error) {
	server, release, err := b.instanceFor(ctx, r.Peer, r.Credential)
	defer func() { err = b.callerError(ctx, r.Peer, server, err) }()
	if err != nil {
		return nil, err
	}
	defer release()
	if r.Stored {
		defer func() { result = server.redactStored(result, err) }()
	}
	if r.Task == nil || r.Task.ID == "" { // A poll must not wait for a client whose call is over.
		if err := b.syncRoots(ctx, server, r.Peer); err != nil {
			return nil, err
		}
	}
	out := upstreams.Request{Method: r.Method, Params: r.Params.JSON(), Vet: r.BeforeSend, Task: r.Task}
	if len(meta) > 0 {
		out.Meta = meta.JSON()
	}
	if in := r.Peer.Request; in != nil {
		out.Caller = upstreams.Caller{
			Session: r.Peer.SessionID(), LogLevel: in.LogLevel,
			Progress: !wire.Absent(in.Meta.Get(wire.MetaProgress)), Notify: in.Notify, Ask: withRPCErrors(in.Ask),
		}
	}
	out.Caller.Capabilities = b.capabilitiesFor(r)
	if !r.Direct || !r.Peer.Stateless() {
		return server.Do(ctx, out)
	}
	out.Caller.Interim = true
	out.InputResponses, out.RequestState = r.Peer.UpstreamInput()
	result, err = server.Do(ctx, out)
	return peer.EscapeState(result), err
}

// capabilitiesFor returns what a server is told of a request's client. The client's
// extensions pass as they are, but for tasks: those end at the gateway, which
// declares them for the requests whose tasks it will follow.
func (b *Backend) capabilitiesFor(r Request) json.RawMessage {
	var capabilities wire.Object
	if in := r.Peer.Request; in != nil {
		capabilities = b.capabilitiesOf(in)
	}
	if r.Task != nil {
		return wire.WithExtension(capabilities, wire.ExtensionTasks, nil).JSON()
	}
	return wire.WithoutExtension(capabilities, wire.ExtensionTasks).JSON()
}

type askFunc = func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error)

// withRPCErrors lets a client's own error object reach the server that asked.
func withRPCErrors(ask askFunc) askFunc {
	return func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
		result, err := ask(ctx, method, params)
		if refusal, ok := errors.AsType[*wire.Error](err); ok {
			return nil, (*upstreams.RPCError)(refusal)
		}
		return result, err
	}
}

// Subscribe passes the updates of a resource to notify, until stop is called.
func (b *Backend) Subscribe(ctx context.Context, p *peer.Peer, uri string, notify func(params json.RawMessage)) (stop func(), err error) {
	server, release, err := b.instanceFor(ctx, p, nil)
	defer func() { err = b.callerError(ctx, p, server, err) }()
	if err != nil {
		return nil, err
	}
	unsubscribe, err := server.Subscribe(ctx, uri, notify)
	if err != nil {
		release()
		return nil, err
	}
	return func() { unsubscribe(); release() }, nil
}

// addressOf returns the host and port of an upstream's URL, unless the host is a secret.
func addressOf(cfg upstreams.Config) string {
	u, err := url.Parse(cfg.URL)
	if err != nil || u.Host == "" || cfg.Redactor()(u.Host) != u.Host {
		return ""
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}
