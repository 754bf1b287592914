package upstreams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	// maxRounds ends a server that asks for input for ever.
	maxRounds = 32
	// roundPause is the wait when a server only says to come back.
	roundPause = 100 * time.Millisecond
)

// A Request is one that a client wants the server to answer.
type Request struct {
	Method string
	// Params is a JSON object that lacks the members below.
	Params json.RawMessage
	// Meta is what the client put in _meta for the server, or nil.
	Meta json.RawMessage
	// InputResponses and RequestState continue a request that had an interim result.
	InputResponses, RequestState json.RawMessage
	Caller                       Caller
	// Vet, if set, has the last word before the request is sent. It gets the
	// definitions of tools, by name, as that very connection last listed them:
	// while a request waits, the server may come back as another. The map must
	// not be changed. An error from Vet is returned, matching [ErrNotSent] too.
	Vet func(tools map[string]json.RawMessage) error
}

// A Caller is the way back to the client that made a request. The zero value
// is one that hears nothing and can be asked nothing.
type Caller struct {
	// Session is the same for all requests of one client. Empty means that the
	// request stands alone.
	Session string
	// Capabilities is the client's object of that name, or nil.
	Capabilities json.RawMessage
	// LogLevel is the least severe that the client wants to hear of, or "".
	LogLevel string
	// Progress asks the server for notes of progress.
	Progress bool
	// Interim says that the client takes a result of type input_required.
	// Otherwise the requests in such a result go to Ask.
	Interim bool
	// Notify must not block.
	Notify func(method string, params json.RawMessage)
	// Ask returns the client's result, or an error, which the server gets as it
	// is if it is an [*RPCError]. It must return when ctx ends.
	Ask func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error)
}

// Do sends a request and returns its result, as the server's revision has it.
// If ctx ends or the time runs out first, the server is told to cancel. A
// request is sent again only if it provably did not reach the server.
//
// An error is an [*RPCError], or matches [ErrNotSent] or [ErrOutcomeUnknown].
func (s *Server) Do(ctx context.Context, r Request) (json.RawMessage, error) {
	var result json.RawMessage
	err := s.withConn(ctx, &s.calls, func(ctx context.Context, c *conn, clock *clock) (err error) {
		if r.Vet != nil {
			if err := r.Vet(*c.tools.Load()); err != nil {
				return fmt.Errorf("%w: %w", ErrNotSent, err)
			}
		}
		result, err = c.relay(ctx, r, clock)
		if err == nil && len(result) > s.cfg.MaxResultBytes {
			result, err = nil, outcomeUnknown(tooLarge(s.cfg.MaxResultBytes))
		}
		return err
	})
	return result, err
}

// withConn gives use a connection, a place among the requests that may run at
// once, and a time limit.
func (s *Server) withConn(ctx context.Context, g *gate, use func(context.Context, *conn, *clock) error) error {
	ctx, clock := startClock(ctx, s.cfg.Timeout, s.cfg.MaxTimeout)
	defer clock.stop()
	err := g.enter(ctx)
	if err == nil {
		defer g.leave()
		for range 3 {
			var c *conn
			if c, err = s.connection(ctx); err != nil {
				break
			}
			if err = use(ctx, c, clock); !errors.Is(err, ErrNotSent) || !c.isLost() {
				break
			}
		}
	}
	if failed, ok := errors.AsType[*failure](err); ok {
		return fmt.Errorf("%w: %w", failed.outcome, s.redactor.Error(failed.cause))
	}
	return err
}

// relay carries a request through as many rounds of input as its caller cannot
// take itself.
func (c *conn) relay(ctx context.Context, r Request, clock *clock) (json.RawMessage, error) {
	if c.revision != wire.Stateless {
		if !wire.Absent(r.RequestState) {
			return nil, &RPCError{Code: wire.CodeInvalidParams, Message: "the requestState is not one that was given out"}
		}
		if r.Caller.LogLevel != "" {
			c.startLogging(ctx)
		}
		return c.call(ctx, r, clock)
	}
	result, err := c.call(ctx, r, clock)
	for round := 1; err == nil && !r.Caller.Interim && wire.IsInterim(result); round++ {
		if round > maxRounds {
			return nil, outcomeUnknown(fmt.Errorf("the server asked for input more than %d times", maxRounds))
		}
		interim, _ := wire.ParseObject(result)
		r.RequestState = interim.Get("requestState")
		if r.InputResponses, err = gather(ctx, r.Caller, interim.Object("inputRequests"), clock); err != nil {
			return nil, outcomeUnknown(fmt.Errorf("the server needs input to go on: %w", err))
		}
		result, err = c.call(ctx, r, clock)
		if failed, ok := errors.AsType[*failure](err); ok {
			err = outcomeUnknown(errors.New(failed.Error())) // Whatever became of this round, the first was sent.
		}
	}
	return result, err
}

// gather asks a caller all of the requests at once.
func gather(ctx context.Context, caller Caller, requests wire.Object, clock *clock) (json.RawMessage, error) {
	switch {
	case len(requests) == 0:
		return nil, sleep(ctx, roundPause)
	case len(requests) > maxQuestions:
		return nil, fmt.Errorf("it asks more than %d things at once", maxQuestions)
	case caller.Ask == nil:
		return nil, errors.New("the caller cannot be asked")
	}
	defer clock.pause()()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	responses := make(wire.Object, len(requests))
	var asking sync.WaitGroup
	for i, member := range requests {
		asking.Go(func() {
			request, _ := wire.ParseObject(member.Value)
			response, err := caller.Ask(ctx, request.Text("method"), request.Get("params"))
			if err != nil {
				fail(errors.New(err.Error())) // A client's error must not pass for the server's.
			}
			responses[i] = wire.Member{Key: member.Key, Value: response}
		})
	}
	asking.Wait()
	return responses.JSON(), context.Cause(ctx)
}

// startLogging has a server of the handshake era log everything, once a caller
// wants a level. The server has one level for all of its callers, so anything
// higher would silence the others. Each one's own is applied nearer to it.
func (c *conn) startLogging(ctx context.Context) {
	if c.logging.Load() || wire.Absent(c.capabilities.Get("logging")) {
		return
	}
	patience, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if _, err := c.request(patience, wire.MethodSetLevel, wire.Object{{Key: "level", Value: wire.String("debug")}}); err != nil {
		c.log.Debug("cannot set the log level", "error", c.redactor.Error(err))
	}
	if ctx.Err() == nil {
		c.logging.Store(true)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
