package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
)

// An unconfirmedError stops an edit, before any write, at a permit that a person
// has yet to confirm.
type unconfirmedError struct{ permit *permit }

func (unconfirmedError) Error() string { return "the edit needs a confirmation" }

// performAsking is [Gateway.perform], but lets no edit keep its turn while a
// person thinks, which would hold up everyone's. The edit then starts again, so
// it is asked about anew if the files have changed meanwhile.
func (g *Gateway) performAsking(ctx context.Context, call admitted) (json.RawMessage, error) {
	for {
		result, err := g.perform(ctx, call)
		pending, ok := errors.AsType[unconfirmedError](err)
		if !ok {
			return result, err
		}
		if _, err := g.redeem(ctx, pending.permit, false); err != nil {
			return nil, err
		}
		call.edit.confirmed = append(call.edit.confirmed, pending.permit)
	}
}

// checkConfirmed passes a permit that asks nothing, or only what was confirmed.
func (e *edit) checkConfirmed(p *permit) error {
	if p == nil || p.asked() == nil {
		return nil
	}
	same := func(a, b use) bool { return a.target == b.target && bytes.Equal(a.arguments, b.arguments) }
	p.redeemed = slices.ContainsFunc(e.confirmed, func(earlier *permit) bool { return slices.EqualFunc(earlier.uses, p.uses, same) })
	if !p.redeemed {
		return unconfirmedError{p}
	}
	return nil
}
