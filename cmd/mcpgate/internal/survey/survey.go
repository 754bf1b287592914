// Package survey starts servers only to read their lists. It calls no tool.
package survey

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A Result is what one upstream listed, with its secrets redacted.
type Result struct {
	Upstream gateway.Upstream
	Revision string // of MCP
	Found    lock.Pin
	Err      error
}

// Run starts the upstreams side by side, reads their lists, and stops them. One
// that fails has the reason in its result; Run itself fails only if ctx ends.
func Run(ctx context.Context, all []gateway.Upstream, timeout time.Duration, log *slog.Logger) ([]Result, error) {
	limited, cancel := context.WithTimeoutCause(ctx, timeout,
		fmt.Errorf("no answer within %s; check that it is an MCP server, or raise --timeout", timeout))
	defer cancel()
	results := make([]Result, len(all))
	var listing sync.WaitGroup
	for i, u := range all {
		results[i] = Result{Upstream: u, Err: u.Err}
		if u.Err != nil {
			continue
		}
		listing.Go(func() {
			listed, err := upstreams.List(limited, u.Config, log)
			results[i] = Result{u, listed.Revision, lock.NewPin(listed.Tools, listed.Prompts, listed.Instructions, u.Redactor()), err}
			results[i].Found.Server = lock.NewServer(listed.ServerName, listed.ServerVersion, u.Redactor())
		})
	}
	listing.Wait()
	return results, context.Cause(ctx)
}

// Server starts one server, and returns its lists unredacted, ready for review.
func Server(ctx context.Context, server upstreams.Config, timeout time.Duration, log *slog.Logger) (out toollist.Server, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	listed, err := upstreams.List(ctx, server, log)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return out, fmt.Errorf("%s listed no tools within %s; check that it is an MCP server, or raise --timeout\n%w", server.Name, timeout, err)
	}
	if err != nil {
		return out, fmt.Errorf("cannot list the tools of %s: %w", server.Name, err)
	}
	out.Tools, out.Instructions = toollist.Of(listed.Tools), listed.Instructions
	for _, prompt := range listed.Prompts {
		out.Prompts = append(out.Prompts, lock.Item(prompt))
	}
	return out, nil
}
