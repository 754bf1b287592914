package tasks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/audit"
	"github.com/mcpgate/mcpgate/gateway/internal/backend"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// unansweredTimeout is how long a waiting client is kept while its upstream does not answer.
const unansweredTimeout = time.Minute

// runInCall runs a task for a client that knows none. The client sees a plain call,
// with progress and requests for input. If that call ends first, the task is cancelled.
func (m *Manager) runInCall(ctx context.Context, call *catalog.Call, record *audit.Record, request backend.Request) outcome.Outcome {
	p := request.Peer
	asking := questions{peer: p}
	defer asking.wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(m.ctx, func() { stop(errStopped) })()

	progress := &progress{peer: p, last: -1}
	r := m.newRemote(ctx, call.Entry.Upstream.Name, p)
	r.deliver(progress.relay)
	r.Ask = func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
		return ask(ctx, p, method, relateTo("", params))
	}
	first, o := r.create(ctx, call, record, request)
	if first == nil {
		return o
	}

	m.holdSession(r)
	defer m.releaseSession(context.WithoutCancel(ctx), r)

	began := time.Now()
	limited, cancel := context.WithTimeoutCause(ctx, maxLifetime, errTooLong)
	defer cancel()
	ended := false
	o = r.follow(limited, *first, func(report) time.Duration { return unansweredTimeout }, func(latest report) {
		if ended = latest.status.terminal(); ended {
			return
		}
		progress.report(cmp.Or(latest.message, string(latest.status)))
		asking.ask(ctx, latest.requests, "", func(key string, result json.RawMessage, err error) {
			if err == nil {
				err = r.answer(ctx, wire.Object{{Key: key, Value: result}}).Err
			}
			if err != nil {
				stop(fmt.Errorf("the task needs input to go on: %w", err))
			}
		})
	})
	record.AddUpstreamTime(time.Since(began))
	if o.Err != nil && o.RPCError == nil && !ended {
		r.cancel(context.WithoutCancel(ctx))
	}
	o.NoEffect = false // The task has run, whatever its error says.
	return o
}

// progress reports a task to a client that waits for it. It counts the polls, until
// the upstream sends progress of its own.
type progress struct {
	peer *peer.Peer

	mu      sync.Mutex
	last    float64 // progress must increase
	relayed bool
}

func (p *progress) report(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if in := p.peer.Request; in != nil && !p.relayed {
		p.last++
		in.Notify(wire.MethodProgress, wire.Object{{Key: "progress", Value: fmt.Append(nil, int64(p.last))}, {Key: "message", Value: wire.String(message)}}.JSON())
	}
}

func (p *progress) relay(method string, params json.RawMessage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if method == wire.MethodProgress {
		fields, _ := wire.ParseObject(params)
		value, err := strconv.ParseFloat(string(fields.Get("progress")), 64)
		if err != nil || value <= p.last {
			return
		}
		p.last, p.relayed = value, true
	}
	if in := p.peer.Request; in != nil {
		in.Notify(method, relateTo("", params))
	}
}

// questions puts a task's requests for input to a client, each one once.
type questions struct {
	peer   *peer.Peer
	open   map[string]context.CancelFunc
	asking sync.WaitGroup
}

// ask puts the new requests, as those of the task with the given id, and withdraws
// the ones that are no longer listed. It does not wait for the answers.
func (q *questions) ask(ctx context.Context, requests wire.Object, id string, answered func(key string, result json.RawMessage, err error)) {
	for key, withdraw := range q.open {
		if requests.Get(key) == nil {
			withdraw()
			delete(q.open, key)
		}
	}
	for _, member := range requests[:min(len(requests), maxInputs)] {
		if q.open[member.Key] != nil {
			continue
		}
		if q.open == nil {
			q.open = map[string]context.CancelFunc{}
		}
		ctx, withdraw := context.WithCancel(ctx)
		q.open[member.Key] = withdraw
		q.asking.Go(func() {
			request, _ := wire.ParseObject(member.Value)
			result, err := ask(ctx, q.peer, request.Text("method"), relateTo(id, request.Get("params")))
			if ctx.Err() == nil {
				answered(member.Key, result, err)
			}
		})
	}
}

// wait returns once the context given to ask has ended.
func (q *questions) wait() { q.asking.Wait() }

func ask(ctx context.Context, p *peer.Peer, method string, params json.RawMessage) (json.RawMessage, error) {
	if p.Request == nil {
		return nil, errors.New("the caller cannot be asked")
	}
	result, err := p.Request.Ask(ctx, method, params)
	return relateTo("", result), err
}
