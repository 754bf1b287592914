package gateway

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
)

// The reasons of a [Denial].
const (
	reasonDenied       = "denied"
	reasonRateLimited  = "rate_limited"
	reasonNotConfirmed = "not_confirmed"
)

// A Denial is the policy's refusal of a request.
type Denial struct { //nolint:errname // It is named as seal.Rejection is.
	// Reason is the rejection's, such as "denied" or "rate_limited".
	Reason string
	// Rule is the name of the rule or the limit.
	Rule string
	// Message says why, and may quote an argument.
	Message string
	// retryAfter is how long until a rate limit has room, and otherwise zero.
	retryAfter time.Duration
}

func (d *Denial) Error() string { return d.Message }

func denialOf(decision policy.Decision) *Denial {
	message := fmt.Sprintf("the policy's rule %q denies it", decision.Rule)
	switch {
	case decision.Err != nil:
		message = fmt.Sprintf("the policy's rule %q denies what it cannot judge (%.200s)", decision.Rule, decision.Err)
	case decision.Rule == policy.DefaultRule:
		message = "no rule of the policy allows it"
	}
	if decision.Message != "" {
		message += ": " + decision.Message
	}
	return &Denial{Reason: reasonDenied, Rule: decision.Rule, Message: message}
}

// rateLimited rounds the wait up, so that waiting that long is enough.
func rateLimited(limit string, wait time.Duration) *Denial {
	wait = (wait + time.Second - 1).Truncate(time.Second)
	message := fmt.Sprintf("the rate limit %q is used up for the next %s", limit, wait)
	return &Denial{Reason: reasonRateLimited, Rule: limit, Message: message, retryAfter: wait}
}

// A concealed error reads as if the thing asked for did not exist. Only the
// ledger and the operator learn of the denial behind it.
type concealed struct {
	error
	denial *Denial
}

func (c concealed) Unwrap() []error { return []error{c.error, c.denial} }

// details are a denial in the form of every other rejection.
func (d *Denial) details(id string) wire.Object {
	violation := wire.Object{
		{Key: "path", Value: wire.String("")},
		{Key: "rule", Value: wire.String(d.Rule)},
		{Key: "message", Value: wire.String(d.Message)},
	}
	details := wire.Object{
		{Key: "id", Value: wire.String(id)},
		{Key: "reason", Value: wire.String(d.Reason)},
		{Key: "violations", Value: wire.Array(violation.JSON())},
	}
	if d.retryAfter > 0 {
		details = details.With("retry_after_ms", json.RawMessage(strconv.FormatInt(d.retryAfter.Milliseconds(), 10)))
	}
	return details
}

// result words a denial so that a model neither tries again in vain nor looks
// for a way round.
func (d *Denial) result(id, name string) json.RawMessage {
	advice := "Do not repeat the call or work around this; tell the user."
	if d.retryAfter > 0 {
		advice = fmt.Sprintf("Wait %s, then call the tool again.", d.retryAfter)
	}
	text := fmt.Sprintf("Not executed: this call of `%s` was refused, since %s\n%s (rejection %s)", name, d.Message, advice, id)
	return errorResult(text, "mcpgate/rejection", d.details(id))
}
