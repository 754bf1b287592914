package upstreams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	// maxRounds ends a server that asks for input for ever.
	maxRounds = 32
	// roundPause is the wait before a retry when an interim result asks for no input.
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
	// Vet, if set, is called just before the request is sent. It gets the
	// definitions of tools, by name, as that connection last listed them, since
	// the server may restart with other tools while a request waits. The map must
	// not be changed. An error from Vet is returned, matching [ErrNotSent] too.
	//
	// Deprecated: It is for the gateway package alone.
	Vet func(tools map[string]json.RawMessage) error
	// Task, if set, is the task that the request is about, or that it may make.
	//
	// Deprecated: It is for the gateway package alone.
	Task *Task
}

// A Caller is the way back to the client that made a request. The zero value
// gets no notifications and no requests.
type Caller struct {
	// Session is the same for all requests of one client. Empty means that the
	// request stands alone.
	Session string
	// Capabilities is the client's object of that name, or nil.
	Capabilities json.RawMessage
	// LogLevel is the least severe that the client wants to hear of, or "".
	LogLevel string
	// Progress asks the server for progress notifications.
	Progress bool
	// Interim says that the client takes a result of type input_required.
	// Otherwise the requests in such a result go to Ask.
	//
	// Deprecated: It is for the gateway package alone.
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
	err := s.withConn(ctx, &s.calls, func(ctx context.Context, c *conn, timer *requestTimer) (err error) {
		c.refresh(ctx)
		if r.Vet != nil {
			if err := r.Vet(*c.tools.Load()); err != nil {
				return fmt.Errorf("%w: %w", ErrNotSent, err)
			}
		}
		if r.Task != nil {
			result, err = s.relayForTask(ctx, c, r, timer)
		} else {
			result, err = c.relay(ctx, r, timer)
		}
		if err == nil && len(result) > s.cfg.MaxResultBytes {
			result, err = nil, outcomeUnknown(tooLarge(s.cfg.MaxResultBytes))
		}
		return err
	})
	return s.cfg.Sandbox.explainAnswer(result, err)
}

// withConn calls use with a connection, within the limits on concurrency and time.
// It calls use again if the connection was lost before the request was sent.
func (s *Server) withConn(ctx context.Context, limit *limiter, use func(context.Context, *conn, *requestTimer) error) error {
	ctx, timer := startTimer(ctx, s.cfg.Timeout, s.cfg.MaxTimeout)
	defer timer.stop()
	err := limit.acquire(ctx)
	if err == nil {
		defer limit.release()
		for range 3 {
			var c *conn
			if c, err = s.connection(ctx); err != nil {
				break
			}
			// A 400 that was not about the session stands, even if the session has ended since.
			if err = use(ctx, c, timer); !errors.Is(err, ErrNotSent) || !c.isLost() || statusOf(err) == http.StatusBadRequest {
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
func (c *conn) relay(ctx context.Context, r Request, timer *requestTimer) (json.RawMessage, error) {
	if c.revision != wire.Stateless {
		if !wire.Absent(r.RequestState) {
			return nil, &RPCError{Code: wire.CodeInvalidParams, Message: "the requestState is not one that was given out"}
		}
		if r.Caller.LogLevel != "" {
			c.startLogging(ctx)
		}
		return c.call(ctx, r, timer)
	}
	result, err := c.call(ctx, r, timer)
	for round := 1; err == nil && !r.Caller.Interim && wire.IsInterim(result); round++ {
		if round > maxRounds {
			return nil, outcomeUnknown(fmt.Errorf("the server asked for input more than %d times", maxRounds))
		}
		interim, _ := wire.ParseObject(result)
		r.RequestState = interim.Get("requestState")
		if r.InputResponses, err = askAll(ctx, r.Caller, interim.Object("inputRequests"), timer); err != nil {
			return nil, outcomeUnknown(fmt.Errorf("the server needs input to go on: %w", err))
		}
		result, err = c.call(ctx, r, timer)
		if failed, ok := errors.AsType[*failure](err); ok {
			err = outcomeUnknown(errors.New(failed.Error())) // Whatever became of this round, the first was sent.
		}
	}
	return result, err
}

// askAll sends a caller all of the requests for input at once.
func askAll(ctx context.Context, caller Caller, requests wire.Object, timer *requestTimer) (json.RawMessage, error) {
	switch {
	case len(requests) == 0:
		return nil, sleep(ctx, roundPause)
	case len(requests) > maxServerRequests:
		return nil, fmt.Errorf("it asks more than %d things at once", maxServerRequests)
	case caller.Ask == nil:
		return nil, errors.New("the caller cannot be asked")
	}
	defer timer.pause()()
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
// higher would silence the others. The endpoint applies each client's own level.
func (c *conn) startLogging(ctx context.Context) {
	if c.logging.Load() || wire.Absent(c.capabilities.Get("logging")) {
		return
	}
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if _, err := c.request(limited, wire.MethodSetLevel, wire.Object{{Key: "level", Value: wire.String("debug")}}); err != nil {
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
