package gateway

import (
	"context"
	"time"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// sharedSessions keeps MCP sessions in the ledger, so that a client that shook
// hands with one replica is known to the next.
type sharedSessions struct{ ledger *ledger.Ledger }

// sessionStore returns nil unless there can be replicas.
func (g *Gateway) sessionStore(cfg LedgerConfig) endpoint.Store {
	if cfg.URL == "" {
		return nil
	}
	return sharedSessions{g.ledger}
}

func sessionNote(key string) ledger.Note { return ledger.Note{Kind: "session", ID: key} }

func (s sharedSessions) SaveSession(ctx context.Context, key string, record []byte, expires time.Time) error {
	return s.ledger.PutNote(ctx, sessionNote(key), record, expires)
}

func (s sharedSessions) LoadSession(ctx context.Context, key string) ([]byte, error) {
	return s.ledger.ReadNote(ctx, sessionNote(key))
}

func (s sharedSessions) DeleteSession(ctx context.Context, key string) error {
	_, err := s.ledger.TakeNote(ctx, sessionNote(key))
	return err
}
