package gateway

import (
	"context"
	"time"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// sharedSessions keeps MCP sessions in the ledger, so that a client that began
// its session with one replica is known to the next.
type sharedSessions struct{ sessions *ledger.Sessions }

// sessionStore returns nil unless there can be replicas.
func (g *Gateway) sessionStore(cfg LedgerConfig) endpoint.Store {
	if cfg.URL == "" {
		return nil
	}
	return sharedSessions{g.audit.Ledger.Sessions}
}

func sessionKey(key string) ledger.SessionKey { return ledger.SessionKey{Kind: "session", ID: key} }

func (s sharedSessions) SaveSession(ctx context.Context, key string, record []byte, expires time.Time) error {
	return s.sessions.Put(ctx, sessionKey(key), record, expires)
}

func (s sharedSessions) LoadSession(ctx context.Context, key string) ([]byte, error) {
	return s.sessions.Get(ctx, sessionKey(key))
}

func (s sharedSessions) DeleteSession(ctx context.Context, key string) error {
	_, err := s.sessions.Take(ctx, sessionKey(key))
	return err
}
