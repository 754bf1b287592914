package peer

import (
	"encoding/json"
	"strings"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// A stateless client that is asked for input sends its request again, with the
// requestState that it was given. That state is either the gateway's or an upstream's.
const (
	// ConfirmationState starts the state of a question that the policy asks.
	ConfirmationState = "mcpgate-confirm:"
	// LoginState is the state of an invitation to sign in to an upstream.
	LoginState = "mcpgate-login"
	// escapedState goes before an upstream's state that could pass for the
	// gateway's, as it does when the upstream is another mcpgate.
	escapedState = "mcpgate-upstream:"
)

// UpstreamInput returns the answers and the state in the request that are for an upstream.
func (p *Peer) UpstreamInput() (responses, state json.RawMessage) {
	params := p.Request.Params
	text := params.Text("requestState")
	if strings.HasPrefix(text, ConfirmationState) || text == LoginState {
		return nil, nil
	}
	if text, ok := strings.CutPrefix(text, escapedState); ok {
		return params.Get("inputResponses"), wire.String(text)
	}
	return params.Get("inputResponses"), params.Get("requestState")
}

// EscapeState makes the state in an upstream's result safe to hand to a client.
func EscapeState(result json.RawMessage) json.RawMessage {
	if wire.IsInterim(result) {
		fields, _ := wire.ParseObject(result)
		if state := fields.Text("requestState"); strings.HasPrefix(state, "mcpgate") {
			return fields.With("requestState", wire.String(escapedState+state)).JSON()
		}
	}
	return result
}
