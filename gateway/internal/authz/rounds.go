package authz

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// A stateless client answers a question by making its call again, perhaps to
// another replica. Between such rounds, a row in the ledger says how far the
// enforcement had got. That row is for one caller and one exact call, and is
// gone once read, so a confirmation can be neither moved nor used twice.

// confirmKey names the question among a result's inputRequests.
const confirmKey = "mcpgate_confirm"

// How far the enforcement had got. These values are stored.
const (
	stageAsked    = "asked"
	stageEnforced = "redeemed"
)

func (d *Decision) roundKey(p *peer.Peer, state string) ledger.SessionKey {
	r := d.requests[0]
	owner := fmt.Sprintf("%q %q %q %s", p.Request.Owner.ID, r.Target.Upstream, r.Target.Name, ledger.Digest(r.Arguments))
	return ledger.SessionKey{Kind: "permit", Owner: owner, ID: state}
}

func (e *Enforcer) saveRound(ctx context.Context, p *peer.Peer, d *Decision, state, stage string) bool {
	if e.Ledger == nil {
		return false
	}
	err := e.Ledger.Sessions.Put(ctx, d.roundKey(p, state), []byte(stage), time.Now().Add(confirmTimeout))
	if err != nil {
		e.Log.Warn("cannot keep the policy's decision for a call's next round", "error", err)
	}
	return err == nil
}

// inputRequired returns the result that puts a question to the client. It returns
// nil if the round cannot be saved, and the call must wait here for its answer.
func (e *Enforcer) inputRequired(ctx context.Context, p *peer.Peer, d *Decision, question json.RawMessage) json.RawMessage {
	state := peer.ConfirmationState + rand.Text()
	if !e.saveRound(ctx, p, d, state, stageAsked) {
		return nil
	}
	request := wire.Object{{Key: "method", Value: wire.String(wire.MethodElicit)}, {Key: "params", Value: question}}
	return wire.Interim(wire.Object{{Key: confirmKey, Value: request.JSON()}}, state)
}

// CarryOver keeps a call whose upstream asks for input from being counted and
// confirmed again in its next round.
func (e *Enforcer) CarryOver(ctx context.Context, p *peer.Peer, d *Decision, o outcome.Outcome) {
	if d != nil && p.Stateless() && o.Err == nil && o.NoEffect {
		result, _ := wire.ParseObject(o.Result)
		e.saveRound(ctx, p, d, result.Text("requestState"), stageEnforced)
	}
}

// resume reports whether an earlier round, with this one's answer, has enforced
// the decision. If none was saved, for whatever reason, the call starts afresh.
func (e *Enforcer) resume(ctx context.Context, p *peer.Peer, d *Decision) (bool, error) {
	params := p.Request.Params
	if e.Ledger == nil || wire.Absent(params.Get("requestState")) && wire.Absent(params.Get("inputResponses")) {
		return false, nil
	}
	stage, err := e.Ledger.Sessions.Take(ctx, d.roundKey(p, params.Text("requestState")))
	if err != nil {
		e.Log.Warn("cannot look up a call's earlier round", "error", err)
	}
	// A reload may have done away with the rule that asked.
	if string(stage) == stageAsked && d.toConfirm() != nil {
		err = d.checkAnswer(params.Object("inputResponses").Get(confirmKey))
		return err == nil, err
	}
	return stage != nil, nil
}
