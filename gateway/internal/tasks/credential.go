package tasks

import (
	"context"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/credential"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
)

// Where callers have credentials of their own, a task and its upstream session
// belong to the one that made it. To its caller's other credentials it does not exist.

// credentialAt returns a caller's own credential for an upstream, or nil if they have none.
func credentialAt(ctx context.Context, u *catalog.Upstream, p *peer.Peer) (*credential.Credential, error) {
	if u == nil || u.Backend.Credentials() == nil {
		return nil, nil
	}
	own, err := u.Backend.Credentials().For(ctx, p, nil)
	if credential.IsRefusal(err) {
		return nil, nil
	}
	return own, err
}

func idOf(own *credential.Credential) string {
	if own == nil {
		return ""
	}
	return own.ID
}

// hasCredentialOf reports whether a request comes with the credential that a task was made with.
func (m *Manager) hasCredentialOf(ctx context.Context, p *peer.Peer, t *task) (bool, error) {
	if t.Credential == "" {
		return true, nil
	}
	own, err := credentialAt(ctx, m.Registry.Current().Upstream(t.Call.Upstream), p)
	return idOf(own) == t.Credential, err
}
