package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A link is the running side of an upstream. It passes from catalog to catalog,
// and across reloads, for as long as the way to its server stays the same.
type link struct {
	cfg       upstreams.Config
	address   string // for spans
	isolation *Isolation
	log       *slog.Logger
	telemetry *telemetry.Telemetry
	// patience is how long its resources may hold up a list.
	patience time.Duration
	// shared is the source of the lists and, without isolation, serves everyone.
	shared *station
	shelf  atomic.Pointer[shelf]
	// current ends when a reload replaces the link.
	current context.Context
	retire  context.CancelFunc

	mu       sync.Mutex
	privates map[string]*private
	closed   bool
	workers  sync.WaitGroup
}

func (g *Gateway) newLink(u Upstream) *link {
	l := &link{
		cfg: u.Config, address: addressOf(u.Config), isolation: u.Isolation, privates: map[string]*private{},
		log: g.log, telemetry: g.telemetry, patience: max(g.listWait, time.Second),
	}
	l.current, l.retire = context.WithCancel(context.Background())
	return l
}

// startServer starts one of the link's servers. sole is its only client, or nil.
func (l *link) startServer(sole *upstreams.Caller, report func(upstreams.Listing, error), restocked func()) *station {
	cfg := l.cfg
	cfg.Sole = sole
	cfg.Ended = func(lasted time.Duration, lost bool) {
		l.telemetry.UpstreamSessionEnded(l.cfg.Name, networkTransport(l.cfg.URL != ""), lasted, lost)
	}
	return &station{Server: upstreams.Start(cfg, l.log, report), restocked: restocked}
}

// spawn runs work in a goroutine that close waits for, unless it is too late.
func (l *link) spawn(work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.workers.Go(work)
	}
}

// An errand is a request on its way to an upstream.
type errand struct {
	caller       string // the name that it has proved, if any
	method       string
	params, meta wire.Object
	// direct says that the result goes to the client as it is, and that the
	// client's next round would come here too.
	direct bool
}

// send forwards a request, with a way back to the client that ctx belongs to.
// vet may be nil. Its errors are those of [upstreams.Server.Do].
func (l *link) send(ctx context.Context, e errand, vet vetFunc) (json.RawMessage, error) {
	if l == nil {
		return nil, fmt.Errorf("%w: the upstream could not be started", upstreams.ErrNotSent)
	}
	server, release, err := l.serverFor(ctx, e.caller)
	if err != nil {
		return nil, err
	}
	defer release()
	out := upstreams.Request{Method: e.method, Params: e.params.JSON(), Vet: vet}
	if len(e.meta) > 0 {
		out.Meta = e.meta.JSON()
	}
	if in := endpoint.RequestOf(ctx); in != nil {
		out.Caller = upstreams.Caller{
			Session: sessionOf(ctx), Capabilities: in.Client.Capabilities.JSON(), LogLevel: in.LogLevel,
			Progress: !wire.Absent(in.Meta.Get(wire.MetaProgress)), Notify: in.Notify, Ask: asking(in.Ask),
		}
		if e.direct && in.Client.Revision == wire.Stateless {
			out.Caller.Interim = true
			if !isConfirmation(in) {
				out.InputResponses, out.RequestState = in.Params.Get("inputResponses"), unescapeState(in.Params)
			}
		}
	}
	result, err := server.Do(ctx, out)
	if out.Caller.Interim {
		result = escapeState(result)
	}
	return result, err
}

// upstreamState goes before an upstream's requestState that could pass for one
// of ours, as it does when the upstream is another mcpgate.
const upstreamState = "mcpgate-upstream:"

func escapeState(result json.RawMessage) json.RawMessage {
	if wire.IsInterim(result) {
		interim, _ := wire.ParseObject(result)
		if state := interim.Text("requestState"); strings.HasPrefix(state, "mcpgate") {
			return interim.With("requestState", wire.String(upstreamState+state)).JSON()
		}
	}
	return result
}

func unescapeState(params wire.Object) json.RawMessage {
	if state, ok := strings.CutPrefix(params.Text("requestState"), upstreamState); ok {
		return wire.String(state)
	}
	return params.Get("requestState")
}

type askFunc = func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error)

// asking lets a client's own error object reach the server.
func asking(ask askFunc) askFunc {
	return func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
		result, err := ask(ctx, method, params)
		if refusal, ok := errors.AsType[*wire.Error](err); ok {
			return nil, (*upstreams.RPCError)(refusal)
		}
		return result, err
	}
}

// isDirect reports whether a call is the very one that the client made, rather
// than a step of one.
func (call admitted) isDirect(ctx context.Context) bool {
	in := endpoint.RequestOf(ctx)
	return in != nil && in.Client.Revision == wire.Stateless && in.Params.Text("name") == call.entry.name
}

// checkMirrors holds a stateless call's Mcp-Param-* headers to its arguments.
func checkMirrors(ctx context.Context, contract *seal.Contract, arguments json.RawMessage) error {
	in := endpoint.RequestOf(ctx)
	if in == nil || in.Header == nil || in.Client.Revision != wire.Stateless {
		return nil
	}
	return wire.ReadMirrors(contract.Schema()).Check(in.Header, arguments)
}

// relay forwards a request that is not a tool's, in a span of its own.
func (g *Gateway) relay(ctx context.Context, m *member, e errand) (json.RawMessage, error) {
	meta, span := g.telemetry.Send(ctx, m.outbound(e.method, ""), wire.EndToEnd(e.meta))
	e.meta = meta
	result, err := m.link.send(ctx, e, nil)
	span.End(ctx, errorTypeOf(err))
	return result, relayed(m, err)
}

// relayed returns the error that a client gets for an upstream's.
func relayed(m *member, err error) error {
	if answer, ok := errors.AsType[*upstreams.RPCError](err); ok {
		return (*wire.Error)(answer)
	} else if err != nil {
		return fmt.Errorf("the request to upstream %q failed, %w", m.name, err)
	}
	return nil
}

// offers reports whether the upstream has declared a capability.
func (m *member) offers(capability string) bool {
	return m.capability(capability) != nil
}

func (m *member) capability(name string) wire.Object {
	// What require_lock holds back has an empty pin that is not from the lock.
	if m.link == nil || m.approval.pin != nil && !m.approval.pinned {
		return nil
	}
	capabilities, _ := wire.ParseObject(m.listing.Capabilities)
	return capabilities.Object(name)
}

// drain waits until the requests in flight are answered, or ctx ends.
func (l *link) drain(ctx context.Context) {
	l.shared.Drain(ctx)
	for _, p := range l.allPrivates() {
		p.server.Drain(ctx)
	}
}

// close returns when all of the link's processes are gone.
func (l *link) close() {
	l.retire()
	l.mu.Lock()
	l.closed = true
	for _, p := range l.privates {
		l.dismiss(p)
	}
	l.mu.Unlock()
	l.shared.Close()
	l.workers.Wait()
}

func isStateless(ctx context.Context) bool {
	in := endpoint.RequestOf(ctx)
	return in != nil && in.Client.Revision == wire.Stateless
}

// sessionOf returns the id of the session that ctx belongs to, or "".
func sessionOf(ctx context.Context) string {
	if in := endpoint.RequestOf(ctx); in != nil && in.Session != nil {
		return in.Session.ID()
	}
	return ""
}
