package endpoint

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	storedVersion = 1
	// resaveInterval is how often a session in use is checked against the store and
	// has its expiry there extended.
	resaveInterval = time.Minute
)

// A Store shares what clients said at initialize among processes, so that any
// of them can serve a session's lists and calls. Keys are hashes of the ids.
type Store interface {
	// SaveSession adds or replaces a record, which may be dropped after expires.
	SaveSession(ctx context.Context, key string, record []byte, expires time.Time) error
	// LoadSession returns nil for a key that is unknown or has expired.
	LoadSession(ctx context.Context, key string) ([]byte, error)
	DeleteSession(ctx context.Context, key string) error
}

type storedSession struct {
	Version      int             `json:"version"`
	Owner        string          `json:"owner"`
	Scope        string          `json:"scope"`
	Name         string          `json:"name"`
	Revision     wire.Revision   `json:"revision"`
	Capabilities json.RawMessage `json:"capabilities"`
	Query        url.Values      `json:"query"`
	Header       http.Header     `json:"header"`
}

func storeKey(id string) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:])
}

// saveSession only logs a failure, since this process can still serve the
// session.
func (s *Server) saveSession(ctx context.Context, session *Session) {
	if s.cfg.Store == nil {
		return
	}
	client := session.currentClient()
	record, err := json.Marshal(storedSession{
		storedVersion, session.owner, client.Scope, client.Name, client.Revision, client.Capabilities.JSON(), client.Query, client.Header,
	})
	if err == nil {
		err = s.cfg.Store.SaveSession(ctx, storeKey(session.id), record, time.Now().Add(s.cfg.SessionTimeout+resaveInterval+keepAliveInterval))
	}
	if err != nil {
		s.cfg.Log.Warn("cannot share a session with other replicas", "error", err)
	}
}

// findSession acquires a session from memory or from the store. It returns nil
// if neither has it.
func (s *Server) findSession(ctx context.Context, id string, transport transportInfo) (*Session, error) {
	session := s.acquireSession(id, transport)
	if s.cfg.Store == nil || session != nil && !s.dueForSaving(session) {
		return session, nil
	}
	record, err := s.cfg.Store.LoadSession(ctx, storeKey(id))
	switch {
	case session != nil && err != nil:
		return session, nil //nolint:nilerr // The session in memory is used while the store is unavailable.
	case err != nil:
		s.cfg.Log.Warn("cannot look up a session", "error", err)
		return nil, errors.New("the store of sessions is out of reach; try again later")
	case record == nil && session != nil:
		s.endSession(session, errClientGone) // It was ended on another replica.
		return nil, nil
	case session == nil:
		var stored storedSession
		if json.Unmarshal(record, &stored) != nil || stored.Version != storedVersion || stored.Owner != transport.owner.ID || stored.Scope != transport.scope {
			return nil, nil //nolint:nilerr // A record that cannot be read is an unknown session, and its client opens another.
		}
		session = s.newSession(id, transport)
		capabilities, _ := wire.ParseObject(stored.Capabilities)
		session.client = Client{stored.Name, stored.Revision, capabilities, stored.Scope, stored.Query, stored.Header}
		if session, err = s.addSession(session); err != nil {
			return nil, err
		}
	}
	s.saveSession(ctx, session)
	return session, nil
}

// refreshSession keeps a session in the store while its client only listens.
func (s *Server) refreshSession(r *http.Request, session *Session) {
	if found, _ := s.findSession(r.Context(), session.id, transportInfoOf(r)); found != nil {
		s.releaseSession(found)
	}
}

func (s *Server) dueForSaving(session *Session) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	due := time.Since(session.lastSaved) > resaveInterval
	if due {
		session.lastSaved = time.Now()
	}
	return due
}

func (s *Server) deleteStoredSession(ctx context.Context, session *Session) {
	if s.cfg.Store == nil {
		return
	}
	if err := s.cfg.Store.DeleteSession(ctx, storeKey(session.id)); err != nil {
		s.cfg.Log.Warn("cannot end a session on other replicas", "error", err)
	}
}
