package upstreams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/version"
	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	maxMessageBytes = 64 << 20
	// courtesyTimeout bounds a message that nobody waits for: a cancellation,
	// or the end of a session.
	courtesyTimeout = time.Second
)

var errTooLarge = fmt.Errorf("the answer is larger than the limit of %d MiB", maxMessageBytes>>20)

// A transport carries messages to one server. What the server sends of its own
// accord goes to the transport's [receiver].
type transport interface {
	// roundTrip returns the response to a request, or a [*failure].
	roundTrip(ctx context.Context, request wire.Message) (wire.Message, error)
	// send delivers a message that has no response.
	send(ctx context.Context, message wire.Message) error
	// open completes the handshake, given the server's half of it.
	open(ctx context.Context, revision wire.Revision, announcesChanges bool) error
	// alive ends, with a cause, when the transport can carry no more.
	alive() context.Context
	// close waits for all that the transport started, and returns the tail of
	// the server's stderr, if it has one.
	close() (stderr string)
}

// A receiver takes a request or a notification from the server, and returns the
// response to a request. It must not block.
type receiver func(wire.Message) wire.Message

// A conn speaks MCP, as a client, over a transport.
type conn struct {
	transport    transport
	log          *slog.Logger
	secrets      secrets
	lastID       atomic.Int64
	toolsChanged chan struct{}

	// What the server said in the handshake.
	revision     wire.Revision
	capabilities wire.Object
	instructions string
}

func dial(cfg Config, log *slog.Logger, secrets secrets) (*conn, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	c := &conn{log: log, secrets: secrets, toolsChanged: make(chan struct{}, 1)}
	if cfg.URL != "" {
		c.transport = newHTTP(cfg, log, secrets, c.receive)
		return c, nil
	}
	var err error
	c.transport, err = newStdio(cfg, log, secrets, c.receive)
	return c, err
}

func (c *conn) initialize(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, errTooSlow)
	defer cancel()
	params := fmt.Appendf(nil, `{"protocolVersion":%s,"capabilities":{},"clientInfo":{"name":"mcpgate","version":%s}}`,
		wire.String(string(wire.LatestHandshake)), wire.String(version.String()))
	raw, err := c.request(ctx, wire.MethodInitialize, params)
	if err != nil {
		return err
	}
	result, err := wire.ParseObject(raw)
	if err != nil {
		return fmt.Errorf("cannot read the result: %w", err)
	}
	revision := wire.Revision(result.Text("protocolVersion"))
	if !revision.HasHandshake() {
		return fmt.Errorf("the server speaks protocol revision %.32q, and mcpgate speaks %s",
			revision, strings.Join(wire.Supported()[1:], ", "))
	}
	c.revision, c.capabilities, c.instructions = revision, result.Object("capabilities"), result.Text("instructions")
	announcesChanges := string(result.Object("capabilities").Object("tools").Get("listChanged")) == "true"
	return c.transport.open(ctx, revision, announcesChanges)
}

// request returns a result, which is an object, an [*RPCError] or a [*failure].
func (c *conn) request(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if ctx.Err() != nil {
		return nil, notSent(context.Cause(ctx))
	}
	id := strconv.AppendInt(nil, c.lastID.Add(1), 10)
	response, err := c.transport.roundTrip(ctx, wire.Message{ID: id, Method: method, Params: params})
	switch {
	case err != nil:
		if ctx.Err() != nil && errors.Is(err, ErrOutcomeUnknown) && method != wire.MethodInitialize {
			c.cancel(ctx, id)
		}
		return nil, err
	case response.Error != nil:
		answer := RPCError(wire.ReadError(response.Error))
		return nil, &answer
	case response.Result[0] != '{':
		return nil, outcomeUnknown(errors.New("the server's result is not a JSON object"))
	}
	return response.Result, nil
}

func (c *conn) cancel(ctx context.Context, id json.RawMessage) {
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), courtesyTimeout)
	defer done()
	params := wire.Object{{Key: "requestId", Value: id}}.JSON()
	if err := c.transport.send(ctx, wire.Message{Method: wire.MethodCancelled, Params: params}); err != nil {
		c.log.Debug("cannot pass on a cancellation", "error", c.secrets.hideIn(err))
	}
}

func (c *conn) receive(m wire.Message) wire.Message {
	switch m.Method {
	case wire.MethodPing:
		return wire.Response(m.ID, json.RawMessage("{}"), nil)
	case wire.MethodToolsChanged, "notifications/prompts/list_changed":
		select {
		case c.toolsChanged <- struct{}{}:
		default: // One reading of the list covers any number of changes.
		}
	}
	return wire.Response(m.ID, nil, wire.MethodNotFound(m.Method))
}
