package endpoint

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// handleEliciting is handle for a stateless request, whose revision lacks error
// -32042. By that error a server says that it cannot take the request until a
// person has visited some URLs. The client is asked for those instead, and when it
// repeats the request with their consent, that goes to the server.
func (s *Server) handleEliciting(ctx context.Context, r Request) (json.RawMessage, error) {
	for {
		result, err := s.handle(ctx, r)
		elicitations := wire.RequiredElicitations(err)
		if len(elicitations) == 0 {
			return result, err
		}
		for _, params := range elicitations {
			response, failed := r.Ask(ctx, wire.MethodElicit, params)
			if errors.Is(failed, ErrCannotAsk) {
				return nil, err
			} else if failed != nil {
				return nil, failed
			}
			if answer, _ := wire.ParseObject(response); answer.Text("action") != "accept" {
				return nil, wire.Errorf(wire.CodeInternal, "the user did not agree to open the link that the server requires: %v", err)
			}
		}
		r.Params = r.Params.Without("requestState").Without("inputResponses") // They were for the first attempt.
	}
}
