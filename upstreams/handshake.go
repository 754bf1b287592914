package upstreams

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// probeTimeout is the wait for an answer that a server may never give.
const probeTimeout = 3 * time.Second

// clientCapabilities returns what is declared to the server. A shared server is
// told only once, so it is told of every capability that any client may have.
func (c *conn) clientCapabilities() json.RawMessage {
	if c.cfg.Sole == nil {
		return json.RawMessage(`{"sampling":{},"elicitation":{"form":{},"url":{}},"roots":{},` +
			`"extensions":{"` + wire.ExtensionApps + `":` + wire.AppsSettings + `}}`)
	}
	capabilities, _ := wire.ParseObject(c.cfg.Sole.Capabilities)
	return capabilities.JSON()
}

// negotiate finds out the server's revision, trying one era and then the other.
func (c *conn) negotiate(ctx context.Context, statelessFirst bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, errTooSlow)
	defer cancel()
	if pinned := wire.Revision(c.cfg.Revision); pinned == wire.Stateless {
		return c.discover(ctx)
	} else if pinned != "" {
		return c.initialize(ctx)
	}
	if statelessFirst {
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		if err := c.discover(probe); err == nil || c.isLost() {
			return err
		}
	}
	err := c.initialize(ctx)
	if refusesEra(err) && c.discover(ctx) == nil {
		return nil
	}
	return err
}

// refusesEra reports whether an answer to initialize could be a stateless server's.
func refusesEra(err error) bool {
	if answer, ok := errors.AsType[*RPCError](err); ok {
		return slices.Contains([]int{
			wire.CodeBadRevision, wire.CodeHeaderMismatch, wire.CodeMethodNotFound, wire.CodeInvalidParams, wire.CodeInvalidRequest,
		}, answer.Code)
	}
	return statusOf(err) == 400
}

func (c *conn) initialize(ctx context.Context) error {
	raw, err := c.request(ctx, wire.MethodInitialize, wire.Object{
		{Key: "protocolVersion", Value: wire.String(cmp.Or(c.cfg.Revision, string(wire.LatestHandshake)))},
		{Key: "capabilities", Value: c.clientCapabilities()},
		{Key: "clientInfo", Value: wire.Self()},
	})
	if err != nil {
		return fmt.Errorf("initialize: %w", err)
	}
	result, err := wire.ParseObject(raw)
	if err != nil {
		return fmt.Errorf("initialize: cannot read the result: %w", err)
	}
	revision := wire.Revision(result.Text("protocolVersion"))
	if !revision.HasHandshake() {
		return fmt.Errorf("initialize: the server speaks protocol revision %.32q, and mcpgate speaks %s",
			revision, strings.Join(wire.Supported(), ", "))
	}
	c.setServerInfo(revision, result)
	if err := c.transport.open(ctx, revision, c.recheck); err != nil {
		return fmt.Errorf("initialize: %w", err)
	}
	return nil
}

func (c *conn) discover(ctx context.Context) error {
	raw, err := c.exchange(ctx, c.compose(wire.String("discover"), wire.Stateless, c.ownRequest(wire.MethodDiscover, nil)))
	if err != nil {
		return fmt.Errorf("%s: %w", wire.MethodDiscover, err)
	}
	result, _ := wire.ParseObject(raw)
	var revisions []wire.Revision
	if json.Unmarshal(result.Get("supportedVersions"), &revisions) != nil || !slices.Contains(revisions, wire.Stateless) {
		return fmt.Errorf("%s: the server does not offer protocol revision %s", wire.MethodDiscover, wire.Stateless)
	}
	c.setServerInfo(wire.Stateless, result)
	var filter wire.Object
	for _, change := range c.announced() {
		filter = filter.With(change.Filter, json.RawMessage("true"))
	}
	if filter != nil {
		c.workers.start(func() {
			if err := c.listen(c.workers.ctx, filter, func(wire.Object) { c.recheck() }); c.workers.ctx.Err() == nil {
				c.log.Warn("the server refuses to announce changes of its lists", "error", c.redactor.Error(err))
			}
		})
	}
	return nil
}

func (c *conn) setServerInfo(revision wire.Revision, result wire.Object) {
	c.revision, c.capabilities, c.instructions = revision, result.Object("capabilities"), result.Text("instructions")
	c.serverInfo = result.Object("serverInfo")
	if !revision.HasHandshake() {
		c.serverInfo = result.Object("_meta").Object(wire.MetaServer)
	}
}

// announced returns the changes that the server says it announces.
func (c *conn) announced() []wire.ListChange {
	return slices.DeleteFunc(wire.ListChanges(), func(change wire.ListChange) bool {
		return string(c.capabilities.Object(change.Capability).Get("listChanged")) != "true"
	})
}

// recheck has the lists read again after a stream has opened, since a change made
// while none was open was never received.
func (c *conn) recheck() {
	for _, change := range c.announced() {
		c.changes.note(change.Method, false)
	}
}
