package authz

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/policy"
)

// An Enforcer holds what rate limits have counted, across reloads.
type Enforcer struct {
	// Ledger keeps a confirmation between a stateless client's rounds. It may be nil.
	Ledger *ledger.Ledger
	Log    *slog.Logger

	meter policy.Meter
}

// Enforce is the last step before a request is sent, and waits for a person's
// answer if a rule asks for one. The first of a decision's requests enforces it for all.
func (e *Enforcer) Enforce(ctx context.Context, p *peer.Peer, d *Decision) error {
	_, err := e.enforce(ctx, p, d, false)
	return err
}

// EnforceCall is [Enforcer.Enforce] for the very call that the client made. A
// stateless client is asked through an input_required result, which is returned.
// The call is then not to be sent: the client makes it again, with the answer.
func (e *Enforcer) EnforceCall(ctx context.Context, p *peer.Peer, d *Decision) (inputRequired json.RawMessage, err error) {
	return e.enforce(ctx, p, d, p.Stateless())
}

func (e *Enforcer) enforce(ctx context.Context, p *peer.Peer, d *Decision, inRounds bool) (inputRequired json.RawMessage, err error) {
	if d == nil || d.enforced {
		return nil, nil
	}
	if inRounds {
		d.enforced, err = e.resume(ctx, p, d)
		if d.enforced || err != nil {
			return nil, err
		}
	}
	question, err := d.question(p)
	if err != nil {
		return nil, err
	}
	// This comes before the question, so that a limit also bounds how often a person is asked.
	if err := e.count(d); err != nil {
		return nil, err
	}
	if question != nil && inRounds {
		if result := e.inputRequired(ctx, p, d, question); result != nil {
			return result, nil
		}
	}
	if question != nil {
		err = d.ask(ctx, p, question)
	}
	d.enforced = err == nil
	return nil, err
}

// count takes the requests from the rate limits, or returns a denial.
func (e *Enforcer) count(d *Decision) error {
	targets := make([]policy.Target, len(d.requests))
	for i, r := range d.requests {
		targets[i] = r.Target
	}
	limit, wait := e.meter.Take(time.Now(), d.view, targets...)
	if wait <= 0 {
		return nil
	}
	wait = (wait + time.Second - 1).Truncate(time.Second) // Rounded up, so that waiting this long is enough.
	message := fmt.Sprintf("the rate limit %q is used up for the next %s", limit, wait)
	return &outcome.Denial{Reason: "rate_limited", Rule: limit, Message: message, RetryAfter: wait}
}
