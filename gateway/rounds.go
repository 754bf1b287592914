package gateway

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// A stateless client answers a question by making its call again, perhaps to
// another replica. Between such rounds, a note in the ledger says how far the
// call's permit had got. A note is for one caller and one exact call, and is
// gone once read, so a confirmation can be neither moved nor used twice.

const (
	confirmState = "mcpgate-confirm:" // starts a requestState that is not an upstream's
	confirmKey   = "mcpgate_confirm"  // of the question, among inputRequests
)

// What a note says.
const (
	stageAsked    = "asked"
	stageRedeemed = "redeemed"
)

func isConfirmation(in *endpoint.Request) bool {
	return strings.HasPrefix(in.Params.Text("requestState"), confirmState)
}

func (p *permit) note(ctx context.Context, state string) ledger.Note {
	in, u := endpoint.RequestOf(ctx), p.uses[0]
	owner := fmt.Sprintf("%q %q %q %s", in.Owner.ID, u.target.Upstream, u.target.Name, ledger.Digest(u.arguments))
	return ledger.Note{Kind: "permit", Owner: owner, ID: state}
}

func (g *Gateway) leaveNote(ctx context.Context, p *permit, state, stage string) bool {
	if g.ledger == nil {
		return false
	}
	err := g.ledger.PutNote(ctx, p.note(ctx, state), []byte(stage), time.Now().Add(confirmWait))
	if err != nil {
		g.log.Warn("cannot keep a call's permit for its next round", "error", err)
	}
	return err == nil
}

// adjourn returns the result that puts a question to the client, or nil if
// there is nowhere to leave a note, and the call must wait here for its answer.
func (g *Gateway) adjourn(ctx context.Context, p *permit, question json.RawMessage) json.RawMessage {
	state := confirmState + rand.Text()
	if !g.leaveNote(ctx, p, state, stageAsked) {
		return nil
	}
	request := wire.Object{{Key: "method", Value: wire.String(wire.MethodElicit)}, {Key: "params", Value: question}}
	return wire.Interim(wire.Object{{Key: confirmKey, Value: request.JSON()}}, state)
}

// carryOver keeps a call whose upstream asks for input from being counted and
// confirmed again in its next round.
func (g *Gateway) carryOver(ctx context.Context, call admitted, result json.RawMessage) {
	if call.permit != nil && call.isDirect(ctx) && wire.IsInterim(result) {
		interim, _ := wire.ParseObject(result)
		g.leaveNote(ctx, call.permit, interim.Text("requestState"), stageRedeemed)
	}
}

// resume reports whether an earlier round, with this one's answer, has redeemed
// the permit. Without a note, for whatever reason, the call starts afresh.
func (g *Gateway) resume(ctx context.Context, p *permit) (bool, error) {
	params := endpoint.RequestOf(ctx).Params
	if g.ledger == nil || wire.Absent(params.Get("requestState")) && wire.Absent(params.Get("inputResponses")) {
		return false, nil
	}
	stage, err := g.ledger.TakeNote(ctx, p.note(ctx, params.Text("requestState")))
	if err != nil {
		g.log.Warn("cannot look up a call's earlier round", "error", err)
	}
	// A reload may have done away with the rule that asked.
	if string(stage) == stageAsked && p.asked() != nil {
		err = p.hear(params.Object("inputResponses").Get(confirmKey))
		return err == nil, err
	}
	return stage != nil, nil
}
